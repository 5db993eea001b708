//! Gathers one person's events of a category into one message.

use bellwire_schemas::{Content, JsonObject, Millis, Name, Person, Span, campaign::Member};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{Category, Plan, Wording};

/// Events beyond these are counted and not listed.
const MOST_LISTED: usize = 100;
const MOST_BYTES: usize = 256 << 10;

/// A category's `digest`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DigestRule {
    /// From the first event.
    pub window: Span,
    pub template: Name,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gathering {
    pub plan: Plan,
    person: Person,
    /// Each as JSON.
    events: Vec<JsonObject>,
    bytes: usize,
    count: u64,
}

impl Gathering {
    /// The digest is a notification in its own right, named after its first event.
    pub fn open(first: &Plan, (category, rule): (&Category, &DigestRule), now: Millis) -> Self {
        let mut subject = first.message.subject.clone();
        let name =
            bellwire_schemas::Digest::of_parts(&[subject.id.as_bytes(), &now.0.to_le_bytes()]);
        (subject.id, subject.taken_at) = (format!("digest-{:.16}", name.to_string()).into(), now);
        subject.origin.source = bellwire_schemas::Source::Digest;
        let message = category.message(
            subject,
            Content::default(),
            now + rule.window.0 + category.lifetime(),
        );
        let (channels, app, wording) =
            (first.channels.clone(), first.app.clone(), Wording::Named(rule.template.clone()));
        let plan = Plan { message, channels, app, wording, ..Plan::default() };
        Self { plan, person: Person::default(), events: Vec::new(), bytes: 0, count: 0 }
    }

    pub fn add(&mut self, event: &Plan, Member { mut person, vars, .. }: Member) {
        // The newest addresses and locale hold.
        (person.locale, person.time_zone) = (
            person.locale.or(self.person.locale.take()),
            person.time_zone.or(self.person.time_zone.take()),
        );
        self.person = person;
        self.count += 1;
        if self.events.len() == MOST_LISTED || self.bytes > MOST_BYTES {
            return;
        }
        let Content { title, body, data, .. } = &event.message.content;
        let known = [
            ("id", json!(event.message.subject.id)),
            ("title", json!(title)),
            ("body", json!(body)),
            ("data", json!(data)),
        ];
        let mut fields: serde_json::Map<_, _> =
            known.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        fields.extend(event.vars.iter().flat_map(JsonObject::fields));
        fields.extend(vars.into_iter().map(|(name, value)| (name.into(), value.into())));
        fields.retain(|_, value| !value.is_null());
        let fields = JsonObject::from(fields);
        self.bytes += fields.size();
        self.events.push(fields);
    }

    pub fn close(self) -> (Plan, Member) {
        let events: Vec<_> =
            self.events.iter().map(|event| Value::Object(event.fields())).collect();
        let vars = [("count".to_owned(), self.count.into()), ("events".to_owned(), events.into())];
        let vars = Some(vars.into_iter().collect::<serde_json::Map<_, _>>().into());
        (Plan { vars, ..self.plan }, Member { person: self.person, ..Member::default() })
    }
}
