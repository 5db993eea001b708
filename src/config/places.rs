//! Where each key is in the file, so that an error names its line and quotes no secret.

use std::{ops::Range, path::Path};

use anyhow::{Error, Result, anyhow};
use bellwire_connectors::providers::ProviderSettings;
use bellwire_processors::Service;
use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use super::fields::keys_of;

/// Given a key and its string, returns the string to use.
type Rewrite<'a> = &'a dyn Fn(&str, &str) -> Result<String>;

pub struct Places {
    file: String,
    line_ends: Vec<usize>,
    /// A table comes before what it holds.
    places: Vec<Place>,
}

struct Place {
    /// Such as `providers.ios.topic`.
    path: String,
    key: Range<usize>,
    value: Range<usize>,
    /// A value that may be secret, and what to show in its stead.
    mask: Option<(String, String)>,
}

impl Places {
    pub(super) fn new(file: &Path, source: &str) -> Self {
        let line_ends = source.match_indices('\n').map(|(offset, _)| offset).collect();
        Self { file: file.display().to_string(), line_ends, places: Vec::new() }
    }

    /// Notes the place of every key, and rewrites every string.
    pub(super) fn visit(&mut self, document: &mut DeTable, rewrite: Rewrite) -> Result<()> {
        (document.iter_mut())
            .try_for_each(|(key, value)| self.note(key.get_ref(), key.span(), value, rewrite))
    }

    fn note(
        &mut self,
        path: &str,
        key: Range<usize>,
        value: &mut Spanned<DeValue>,
        rewrite: Rewrite,
    ) -> Result<()> {
        let mut place =
            Place { path: path.into(), key: key.clone(), value: value.span(), mask: None };
        if let DeValue::String(written) = value.get_mut() {
            let used = rewrite(path, written)
                .map_err(|error| self.at(place.value.start, format_args!("{path}: {error}")))?;
            if written.contains(['@', '?']) || written.contains("://") {
                place.mask = Some((used.clone(), "…".into()));
            } else if written.contains("${") {
                place.mask = Some((used.clone(), written.to_string()));
            }
            *written = used.into();
        }
        self.places.push(place);
        match value.get_mut() {
            DeValue::Table(table) => table.iter_mut().try_for_each(|(key, value)| {
                self.note(&format!("{path}.{key}"), key.span(), value, rewrite)
            }),
            DeValue::Array(items) => {
                items.iter_mut().try_for_each(|item| self.note(path, key.clone(), item, rewrite))
            }
            _ => Ok(()),
        }
    }

    /// Adds the file and line to an error whose text starts with a key's path.
    pub fn explain(&self, error: Error) -> Error {
        let message = format!("{error:#}");
        let is_named = |place: &&Place| {
            let rest = message.strip_prefix(&place.path);
            rest.is_some_and(|rest| rest.starts_with([':', '.', ' ']))
        };
        match self.places.iter().filter(is_named).max_by_key(|place| place.path.len()) {
            Some(place) => self.at(place.key.start, message),
            None => error,
        }
    }

    /// The error's own `Display` would quote the whole line.
    pub(super) fn explain_toml(&self, error: &toml::de::Error) -> Error {
        let (span, message) = (error.span().unwrap_or_default(), error.message());
        let found = self.places.iter().find(|place| place.key == span || place.value == span);
        let Some(Place { path, .. }) = found else { return self.at(span.start, message) };
        let mut message = reword(path, message);
        // An error in a list's item may be placed at the list, whose items share its path.
        let alike = self.places.iter().filter(|place| place.path == *path);
        for (secret, shown) in alike.filter_map(|place| place.mask.as_ref()) {
            for quoted in [format!("{secret:?}"), format!("`{secret}`")] {
                message = message.replace(&quoted, &format!("`{shown}`"));
            }
        }
        self.at(span.start, format_args!("{path}: {message}"))
    }

    fn at(&self, offset: usize, message: impl std::fmt::Display) -> Error {
        let line = self.line_ends.partition_point(|end| *end < offset) + 1;
        anyhow!("{}, line {line}: {message}", self.file)
    }
}

fn reword(path: &str, message: &str) -> String {
    // A value of the wrong type may be a key in the wrong place, or a password without quotes.
    if let Some(("invalid type", rest)) = message.split_once(':')
        && let Some((_, expected)) = rest.rsplit_once(", expected ")
    {
        let expected = match expected {
            "a sequence" => "a list in square brackets",
            "a string" => "a string in quotes",
            _ if expected == "a map" || expected.starts_with("struct ") => "a table",
            _ => expected,
        };
        return format!("expected {expected}");
    }
    if let Some(rest) = message.strip_prefix("unknown field") {
        let common = match path.split_once('.') {
            Some(("providers", _)) => keys_of::<ProviderSettings>(),
            Some(("services", _)) => keys_of::<Service>(),
            _ => &[],
        };
        let common: String = common.iter().map(|key| format!(", `{key}`")).collect();
        return format!("unknown key{rest}{common}");
    }
    message.into()
}
