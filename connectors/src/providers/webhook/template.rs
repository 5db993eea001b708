//! The body of a request, in which every value is escaped for the format.

use anyhow::{Context, Result, anyhow, bail};
use bellwire_schemas::{Content, Fault, Message, Millis};
use http::HeaderValue;
use minijinja::{
    AutoEscape, Environment, Value, context,
    value::{Serde, merge_maps},
};
use serde::{Deserialize, de::IgnoredAny};
use url::form_urlencoded::byte_serialize;

use crate::providers::{Addressee, http1::FORM, push::bad_payload, sms, with_nobody};

const NAME: &str = "template";
/// Steps that one rendering may take.
const FUEL: u64 = 100_000;
const DEFAULT_JSON: &str = r#"{"to":{{ to }},"user":{{ user }},"service":{{ service }},"id":{{ id }},"category":{{ category }},"title":{{ title }},"body":{{ body }},"text":{{ text }},"data":{{ data }},"ttl":{{ ttl }}}"#;
const DEFAULT_FORM: &str = "to={{ to }}&text={{ text }}";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    #[default]
    Json,
    Form,
}

impl Format {
    pub(super) fn content_type(self) -> HeaderValue {
        match self {
            Self::Json => HeaderValue::from_static("application/json"),
            Self::Form => FORM,
        }
    }
}

/// Those that are the same for all the recipients of a message.
pub struct Variables(Value);

impl Variables {
    pub fn of(Message { subject, content, transactional, .. }: &Message) -> Self {
        Self(context! {
            service => subject.service.as_str(),
            id => subject.id.as_str(),
            category => subject.category.as_str(),
            lane => subject.lane.as_str(),
            transactional => *transactional,
            title => content.title.as_deref(),
            body => content.body.as_deref(),
            html => content.html.as_deref(),
            image => content.image.as_deref(),
            text => sms::text(content),
            data => Value::from(Serde(&content.data)),
        })
    }

    fn and_those_of(&self, to: &Addressee, now: Millis, template: &Template) -> Value {
        let own = context! {
            to => to.address(),
            user => to.recipient.user.as_deref(),
            channel => to.channel.as_str(),
            ttl => to.seconds_left(now),
            unsubscribe_url => template.wants_link.then(|| to.links.unsubscribe(&to.reference())).flatten(),
            callback_url => template.wants_callback.then(|| to.links.callback(&to.reference())).flatten(),
        };
        merge_maps([own, self.0.clone()])
    }
}

pub struct Template {
    environment: Environment<'static>,
    format: Format,
    wants_link: bool,
    pub wants_callback: bool,
}

impl Template {
    pub fn new(source: Option<&str>, format: Format) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_fuel(Some(FUEL));
        let default = match format {
            Format::Json => {
                environment.set_auto_escape_callback(|_| AutoEscape::Json);
                DEFAULT_JSON
            }
            Format::Form => {
                environment.set_formatter(|out, _, value| {
                    let text = if value.is_none() { String::new() } else { value.to_string() };
                    Ok(byte_serialize(text.as_bytes()).try_for_each(|part| out.write_str(part))?)
                });
                DEFAULT_FORM
            }
        };
        let source = source.unwrap_or(default).trim().to_owned();
        environment.add_template_owned(NAME, source).context("`template`")?;
        let mut used = environment.get_template(NAME)?.undeclared_variables(false);
        used.retain(|name| environment.globals().all(|(global, _)| global != name));
        let template = Self {
            environment,
            format,
            wants_link: used.contains("unsubscribe_url"),
            wants_callback: used.contains("callback_url"),
        };
        template.rehearse(used)?;
        Ok(template)
    }

    pub fn render(&self, shared: &Variables, to: &Addressee, now: Millis) -> Result<String, Fault> {
        let variables = shared.and_those_of(to, now, self);
        let body = self.environment.get_template(NAME).and_then(|it| it.render(variables));
        // The error's own text can quote a value.
        let body = body.map_err(|error| {
            bad_payload(&format!(
                "`template`, line {}: {}",
                error.line().unwrap_or(1),
                error.kind()
            ))
        })?;
        if self.format == Format::Json && serde_json::from_str::<IgnoredAny>(&body).is_err() {
            return Err(bad_payload(
                "`template` does not give JSON; a value such as {{ to }} brings its own quotes",
            ));
        }
        Ok(body)
    }

    /// Finds at start-up the mistakes that would fail every message.
    fn rehearse(&self, used: impl IntoIterator<Item = String>) -> Result<()> {
        let text = || Some("text".to_owned());
        let content = Content {
            title: text(),
            body: text(),
            html: text(),
            image: text(),
            ..Content::default()
        };
        let message = Message { content, ..Message::default() };
        let shared = Variables::of(&message);
        with_nobody(&message, "address", |to| {
            let known = shared.and_those_of(to, Millis(0), self);
            for name in used {
                if known.get_attr(&name)?.is_undefined() {
                    bail!("`template`: there is no variable `{name}`");
                }
            }
            self.render(&shared, to, Millis(0)).map(drop).map_err(|it| anyhow!(it.detail))
        })
    }
}
