//! Each person's own content: templates, variables, labels, and cutting to fit.

mod inline;
mod templates;
#[cfg(test)]
mod tests;

use std::borrow::Cow;

use bellwire_schemas::{
    Channel, ChannelChoice, Content, JsonObject, Name, Person, Reason, Rejection,
};
use minijinja::{Value, value::Serde};
use serde::{Deserialize, Serialize};

use self::templates::Part;
pub use self::templates::{BadTemplate, Templates};
use crate::{Plan, Rules};

/// Together they leave room for data and the platform's own fields in a push's 4,096 bytes.
const PUSH_TITLE_BYTES: usize = 256;
const PUSH_BODY_BYTES: usize = 2048;
const INLINE: &str = "content";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Wording {
    /// The content is sent as it is, whatever braces it holds.
    #[default]
    Literal,
    /// The content's own texts are templates.
    Inline,
    Named(Name),
}

impl Wording {
    /// `has_vars` says that variables come with the content, which is what makes it a template.
    pub fn of(
        template: Option<Name>,
        content: &Content,
        has_vars: bool,
        rules: &Rules,
    ) -> Result<Self, Rejection> {
        let has_tags =
            has_vars && texts(content).any(|(_, text)| text.contains("{{") || text.contains("{%"));
        match template {
            Some(_) if has_tags => {
                let problem =
                    "it is not rendered beside a template: move its tags into the template";
                return Err(Rejection::invalid("content", problem));
            }
            Some(name) => return rules.templates().require(&name).map(|()| Self::Named(name)),
            None if has_tags => return compile(content).map(|_| Self::Inline),
            None => {}
        }
        Ok(Self::Literal)
    }
}

fn texts(content: &Content) -> impl Iterator<Item = (&'static str, &String)> {
    let Content { title, body, html, sms, .. } = content;
    let all = [
        (Part::Title.file(), title),
        (Part::Body.file(), body),
        (Part::Html.file(), html),
        ("sms.body.txt", sms),
    ];
    all.into_iter().filter_map(|(file, text)| Some((file, text.as_ref()?)))
}

fn compile(content: &Content) -> Result<Templates, Rejection> {
    texts(content).try_for_each(|(_, text)| inline::check(text))?;
    let files = texts(content).map(|(file, text)| (format!("{INLINE}/{file}"), text.clone()));
    Templates::new(files).map_err(|why| Rejection::new(Reason::TemplateError, "content", why))
}

/// A category's `label`: words that the law wants on every advertisement.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Label {
    pub prefix: String,
    pub suffix: String,
    /// Absent: all.
    pub channels: Option<Vec<ChannelChoice>>,
}

/// Words one plan for any number of people.
pub struct Writer<'a> {
    content: &'a Content,
    template: Option<(Cow<'a, Templates>, &'a str)>,
    shared_vars: Vec<(Value, Value)>,
    label: Option<&'a Label>,
}

impl<'a> Writer<'a> {
    /// `None` if everyone gets the plan's content as it is.
    pub fn new(plan: &'a Plan, rules: &'a Rules) -> Result<Option<Self>, Rejection> {
        let content = &plan.message.content;
        let template = match &plan.wording {
            Wording::Literal => None,
            Wording::Inline => Some((Cow::Owned(compile(content)?), INLINE)),
            Wording::Named(name) => rules
                .templates()
                .require(name)
                .map(|()| Some((Cow::Borrowed(rules.templates()), name.as_str())))?,
        };
        let label =
            rules.categories().get(&plan.message.subject.category).and_then(|it| it.label.as_ref());
        if template.is_none() && label.is_none() {
            return Ok(None);
        }
        let mut given = plan.vars.as_ref().map(JsonObject::fields).unwrap_or_default();
        given.retain(|_, value| keep(value));
        let shared_vars =
            given.into_iter().map(|(name, value)| (name.into(), Serde(value).into())).collect();
        Ok(Some(Self { content, template, shared_vars, label }))
    }

    pub fn write(
        &self,
        channel: Channel,
        person: &Person,
        own_vars: &[(Name, String)],
    ) -> Result<Content, Rejection> {
        let mut content = self.render(channel, person, own_vars)?;
        let covers = |label: &&Label| {
            label.channels.as_ref().is_none_or(|all| all.iter().any(|it| it.covers(channel)))
        };
        if let Some(label) = self.label.filter(covers) {
            label.apply(channel, &mut content);
        }
        Ok(content)
    }

    /// Without the label.
    pub(crate) fn render(
        &self,
        channel: Channel,
        person: &Person,
        own_vars: &[(Name, String)],
    ) -> Result<Content, Rejection> {
        let mut content = self.content.clone();
        if let Some((templates, name)) = &self.template {
            let user = person.user.as_deref().map(|user| ("user".into(), user.into()));
            let own = own_vars.iter().map(|(name, value)| (name.as_str().into(), value.into()));
            let vars = Value::from_pairs::<_, Value, Value>(
                user.into_iter().chain(self.shared_vars.iter().cloned()).chain(own),
            );
            let render = |part| {
                templates.render(
                    name,
                    part,
                    (channel, person.locale.as_deref().unwrap_or("")),
                    &vars,
                )
            };
            // Only what the channel shows is rendered, so that an unused part rejects nobody.
            content.title =
                if channel == Channel::Sms { None } else { render(Part::Title)?.or(content.title) };
            content.html =
                if channel == Channel::Email { render(Part::Html)?.or(content.html) } else { None };
            if let Some(body) = render(Part::Body)? {
                (content.body, content.sms) = (Some(body), None);
            }
            if channel.is_push() {
                cut(&mut content.title, PUSH_TITLE_BYTES);
                cut(&mut content.body, PUSH_BODY_BYTES);
            }
        }
        Ok(content)
    }

    /// Fails as [`Self::write`] would on any channel of the plan that the person has.
    pub fn try_for(
        &self,
        plan: &Plan,
        person: &Person,
        own_vars: &[(Name, String)],
    ) -> Result<(), Rejection> {
        let has =
            |channel: &Channel| person.endpoints.iter().any(|it| it.address.channel == *channel);
        let mut channels = plan.channels.iter().flat_map(|choice| choice.channels()).filter(has);
        channels.try_for_each(|channel| self.write(channel, person, own_vars).map(drop))
    }
}

impl Label {
    fn apply(&self, channel: Channel, content: &mut Content) {
        if channel == Channel::Sms {
            let text = content.sms.take().or(content.body.take()).or(content.title.take());
            (content.title, content.body) = (None, text);
        }
        if let Some(first) = content.title.as_mut().or(content.body.as_mut()) {
            first.insert_str(0, &self.prefix);
        }
        if let Some(last) = content.body.as_mut().or(content.title.as_mut()) {
            last.push_str(&self.suffix);
        }
    }
}

/// A null would be printed as a word, so at any depth it counts as missing.
fn keep(value: &mut serde_json::Value) -> bool {
    match value {
        serde_json::Value::Object(fields) => fields.retain(|_, inner| keep(inner)),
        serde_json::Value::Array(items) => items.retain_mut(keep),
        _ => {}
    }
    !value.is_null()
}

fn cut(text: &mut Option<String>, most_bytes: usize) {
    if let Some(text) = text.as_mut().filter(|text| text.len() > most_bytes) {
        text.truncate(text.floor_char_boundary(most_bytes - '…'.len_utf8()));
        text.push('…');
    }
}
