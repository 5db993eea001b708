//! A folder of templates, compiled: `NAME/[LOCALE/][CHANNEL.]PART`. Files directly in the folder
//! are there to be included or extended.

use std::{collections::BTreeMap, io};

use bellwire_schemas::{Channel, ChannelChoice, Name, Reason, Rejection};
use minijinja::{Environment, ErrorKind, UndefinedBehavior, Value};

use crate::admit::LARGEST_CONTENT;

/// Instructions for one part: enough for a loop over some thousand items.
const FUEL: u64 = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Title,
    Body,
    Html,
}

impl Part {
    pub const ALL: [Self; 3] = [Self::Title, Self::Body, Self::Html];

    /// The ending decides whether variables are escaped.
    pub const fn file(self) -> &'static str {
        match self {
            Self::Title => "title.txt",
            Self::Body => "body.txt",
            Self::Html => "body.html",
        }
    }
}

#[derive(Clone, Debug)]
struct Variant {
    path: String,
    locale: Option<String>,
    channel: Option<ChannelChoice>,
    part: Part,
}

impl Variant {
    /// With the template's name.
    fn parse(path: &str) -> Option<(Name, Self)> {
        let (name, locale, file) = match path.split('/').collect::<Vec<_>>()[..] {
            [name, file] => (name, None, file),
            [name, locale, file] => (name, Some(locale.to_owned()), file),
            _ => return None,
        };
        let (part, channel) =
            Part::ALL.into_iter().find_map(|part| Some((part, file.strip_suffix(part.file())?)))?;
        let channel =
            if channel.is_empty() { None } else { Some(channel.strip_suffix('.')?.parse().ok()?) };
        Some((name.into(), Self { path: path.to_owned(), locale, channel, part }))
    }

    /// The best has the highest rank. Language comes before channel: the right words in a longer
    /// form beat the right form in words that the person cannot read.
    fn rank(&self, channel: Channel, locale: &str) -> Option<(usize, u8)> {
        let language = self
            .locale
            .as_ref()
            .map_or(Some(0), |own| is_within(locale, own).then_some(own.len()))?;
        let form = match self.channel {
            None => 0,
            Some(choice) if !choice.covers(channel) => return None,
            Some(ChannelChoice::Push) => 1,
            Some(ChannelChoice::Only(_)) => 2,
        };
        Some((language, form))
    }
}

/// `pt_BR` is within `pt-br` and within `pt`.
fn is_within(locale: &str, broader: &str) -> bool {
    let mut own = locale.split(['-', '_']);
    broader.split(['-', '_']).all(|tag| own.next().is_some_and(|it| it.eq_ignore_ascii_case(tag)))
}

#[derive(Debug, thiserror::Error)]
#[error("template {path}: {problem}")]
pub struct BadTemplate {
    path: String,
    problem: String,
}

#[derive(Clone, Debug)]
pub struct Templates {
    engine: Environment<'static>,
    variants: BTreeMap<Name, Vec<Variant>>,
}

impl Default for Templates {
    fn default() -> Self {
        let mut engine = Environment::new();
        // A missing variable may be tested for, and never printed.
        engine.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        // It is what names the variable in the error.
        engine.set_debug(true);
        engine.set_fuel(Some(FUEL));
        Self { engine, variants: BTreeMap::new() }
    }
}

impl Templates {
    /// From each file's path within the folder, and its text.
    pub fn new(files: impl IntoIterator<Item = (String, String)>) -> Result<Self, BadTemplate> {
        let mut templates = Self::default();
        for (path, text) in files {
            let bad = |problem: String| BadTemplate { path: path.clone(), problem };
            if path.contains('/') {
                let expected =
                    "expected NAME/[LOCALE/][CHANNEL.] and then title.txt, body.txt or body.html";
                let (name, variant) = Variant::parse(&path).ok_or_else(|| bad(expected.into()))?;
                templates.variants.entry(name).or_default().push(variant);
            }
            let added =
                templates.engine.add_template_owned(path.clone(), text.replace("\r\n", "\n"));
            added.map_err(|error| {
                bad(format!("line {}: {}", error.line().unwrap_or(1), describe(&error)))
            })?;
        }
        match templates.variants.iter().find(|(_, all)| all.iter().all(|it| it.locale.is_some())) {
            Some((name, _)) => {
                let problem =
                    "it needs a file outside the locales' folders, for everyone else".into();
                Err(BadTemplate { path: name.to_string(), problem })
            }
            None => Ok(templates),
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.variants.keys()
    }

    pub fn require(&self, name: &str) -> Result<(), Rejection> {
        let problem = || {
            Rejection::new(
                Reason::UnknownTemplate,
                "template",
                format_args!("there is no template `{name}`"),
            )
        };
        self.variants.get(name).map(drop).ok_or_else(problem)
    }

    /// `None` if the template has no such part for this channel.
    pub fn render(
        &self,
        name: &str,
        part: Part,
        (channel, locale): (Channel, &str),
        vars: &Value,
    ) -> Result<Option<String>, Rejection> {
        let variants = self.variants.get(name).into_iter().flatten().filter(|it| it.part == part);
        let ranked = variants.filter_map(|variant| Some((variant.rank(channel, locale)?, variant)));
        let Some((_, variant)) = ranked.max_by_key(|(rank, _)| *rank) else { return Ok(None) };
        let mut text = Bounded(Vec::new());
        let rendered = self
            .engine
            .get_template(&variant.path)
            .and_then(|it| it.render_captured_to(vars.clone(), &mut text).map(drop));
        rendered.map_err(|error| reject(&error))?;
        Ok(Some(String::from_utf8_lossy(&text.0).trim().to_owned()))
    }
}

struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST_CONTENT {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn describe(error: &minijinja::Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), str::to_owned)
}

/// The field goes into the receipt, so it is a variable's or a file's name and never any text.
fn reject(error: &minijinja::Error) -> Rejection {
    let mut causes =
        std::iter::successors(Some(error), |it| std::error::Error::source(*it)?.downcast_ref());
    let undefined =
        causes.find_map(|it| it.detail()?.split_once("` is undefined")?.0.rsplit('`').next());
    match undefined {
        Some(name) => {
            Rejection::new(Reason::MissingVariable, format!("vars.{name}"), "the template needs it")
        }
        None if error.kind() == ErrorKind::WriteFailure => {
            Rejection::new(Reason::PayloadTooLarge, "template", "it comes to more than 512 KiB")
        }
        None => {
            let place =
                format!("{}:{}", error.name().unwrap_or("template"), error.line().unwrap_or(1));
            let problem = match error.kind() {
                ErrorKind::OutOfFuel => format!("it takes more than {FUEL} instructions"),
                kind => kind.to_string(),
            };
            Rejection::new(Reason::TemplateError, place, problem)
        }
    }
}
