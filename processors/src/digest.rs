//! Gathers one person's events of a category into one message.

use bellwire_schemas::{
    Channel, Content, Digest, JsonObject, Millis, Name, Person, Rejection, Source, Span, Subject,
    campaign::Member,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Plan, Rules, Wording, Writer};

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
    /// The digest is a notification in its own right, named after its first event.
    pub plan: Plan,
    pub closes_at: Millis,
    person: Person,
    events: Vec<JsonObject>,
    count: u64,
}

impl Gathering {
    /// The digest of one event, if the plan is one that its category gathers. It is rendered once
    /// here, so that an event which lacks a variable fails alone.
    pub fn of(
        event: &Plan,
        (person, vars): (&Person, &[(Name, String)]),
        rules: &Rules,
        now: Millis,
    ) -> Result<Option<Self>, Rejection> {
        let subject = &event.message.subject;
        let category = rules
            .categories()
            .get(&subject.category)
            .filter(|_| subject.origin.source != Source::Digest);
        let Some((category, rule)) = category.and_then(|it| Some((it, it.digest.as_ref()?))) else {
            return Ok(None);
        };

        // It stays open through quiet hours, or a night's digests would all come at dawn.
        let window_ends = now + rule.window.0;
        let channels = event.channels.iter().take(1).flat_map(|choice| choice.channels());
        let quiet_ends = channels.filter_map(|it| {
            category.quiet_hours().filter(|hours| !hours.expire)?.end(
                it,
                person.time_zone.as_deref(),
                window_ends,
            )
        });
        let closes_at = quiet_ends.max().unwrap_or(window_ends);

        let name = Digest::of_parts(&[
            subject.id.as_bytes(),
            person.key().as_bytes(),
            &now.0.to_le_bytes(),
        ]);
        let mut own = Subject {
            id: format!("digest-{:.16}", name.to_string()).into(),
            taken_at: now,
            ..subject.clone()
        };
        own.origin.source = Source::Digest;
        let plan = Plan {
            message: category.message(own, Content::default(), closes_at + category.lifetime()),
            channels: event.channels.clone(),
            app: event.app.clone(),
            wording: Wording::Named(rule.template.clone()),
            ..Plan::default()
        };

        let worded = Writer::new(event, rules)?
            .map(|writer| writer.render(Channel::Email, person, vars))
            .transpose()?;
        let Content { title, body, data, .. } = worded.as_ref().unwrap_or(&event.message.content);
        let known = [
            ("id", json!(subject.id)),
            ("title", json!(title)),
            ("body", json!(body)),
            ("data", json!(data)),
        ];
        let mut fields: Map<_, _> =
            known.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        fields.extend(event.vars.iter().flat_map(JsonObject::fields));
        fields.extend(vars.iter().map(|(name, value)| (name.to_string(), value.as_str().into())));

        let alone =
            Self { plan, closes_at, person: person.clone(), events: vec![fields.into()], count: 1 };
        let (trial, _) = alone.clone().close();
        Writer::new(&trial, rules)?.map_or(Ok(()), |writer| writer.try_for(&trial, person, &[]))?;
        Ok(Some(alone))
    }

    pub fn subject(&self) -> &Subject {
        &self.plan.message.subject
    }

    /// The later one's addresses hold.
    pub fn join(mut self, later: Self) -> Self {
        let Person { locale, time_zone, .. } = std::mem::replace(&mut self.person, later.person);
        self.person.absorb(Person { locale, time_zone, ..Person::default() });
        self.count += later.count;
        if self.events.len() < MOST_LISTED
            && self.events.iter().map(JsonObject::size).sum::<usize>() < MOST_BYTES
        {
            self.events.extend(later.events);
        }
        self
    }

    pub fn close(self) -> (Plan, Member) {
        let events: Vec<_> =
            self.events.iter().map(|event| Value::Object(event.fields())).collect();
        let vars = [("count".to_owned(), self.count.into()), ("events".to_owned(), events.into())];
        let vars = Some(Map::from_iter(vars).into());
        (Plan { vars, ..self.plan }, Member { person: self.person, ..Member::default() })
    }
}
