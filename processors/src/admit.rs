//! Checks a request against the rules, and works out its lane, lifetime and owner.

use std::time::Duration;

use bellwire_schemas::{
    ChannelChoice, Content, Digest, JsonObject, Message, Millis, Name, Origin, Person, Reason,
    Rejection, SendRequest, Subject, campaign::LocalTime, check_name,
};
use serde::{Deserialize, Serialize};

use crate::{Category, Gathering, Rules, Wording, Writer};

pub const LARGEST_CONTENT: usize = 512 << 10;
pub const LARGEST_REQUEST: usize = 1_000_000;
const FURTHEST_SEND_AT: Duration = Duration::from_secs(366 * 24 * 3600);

/// What to send and by which channels, to whomever.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// With no recipients.
    pub message: Message,
    pub channels: Vec<ChannelChoice>,
    pub app: Option<Name>,
    pub wording: Wording,
    pub vars: Option<JsonObject>,
    pub local_time: Option<LocalTime>,
    /// An earlier channel has been tried.
    pub falling_back: bool,
    /// It replays a failure, which frequency caps have counted already.
    pub counted: bool,
}

impl Plan {
    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        192 + self.vars.as_ref().map_or(0, JsonObject::size) + self.message.content.size()
    }
}

/// A request that the rules allow.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Admitted {
    pub plan: Plan,
    pub person: Person,
    pub send_at: Option<Millis>,
    pub dedupe_for: Duration,
}

impl Admitted {
    pub fn subject(&self) -> &Subject {
        &self.plan.message.subject
    }

    /// Roughly, in bytes.
    pub fn size(&self) -> usize {
        self.plan.size() + self.person.size()
    }

    /// Fails if its template could not be rendered for the person.
    pub fn try_wording(&self, rules: &Rules) -> Result<(), Rejection> {
        let gathered =
            Gathering::of(&self.plan, (&self.person, &[]), rules, self.subject().taken_at)?;
        if gathered.is_some() || self.plan.wording == Wording::Literal {
            return Ok(());
        }
        Writer::new(&self.plan, rules)?
            .map_or(Ok(()), |writer| writer.try_for(&self.plan, &self.person, &[]))
    }

    pub fn dedupe_key(&self) -> Digest {
        let Subject { service, id, category, .. } = self.subject();
        let parts = [service, id, category, self.person.key()];
        Digest::of_parts(&parts.map(str::as_bytes))
    }
}

/// Where and when a request came in.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub origin: Origin,
    pub at: Millis,
    pub partitions: u32,
}

pub fn admit(request: SendRequest, rules: &Rules, arrival: Arrival) -> Result<Admitted, Rejection> {
    let SendRequest {
        id,
        service,
        category: category_name,
        to,
        content,
        channels,
        ttl,
        send_at,
        app,
        template,
        vars,
    } = request;
    check_name("id", &id)?;
    check_name("service", &service)?;
    let category = rules.permit(&service, &category_name)?;
    let wording = check_wording(template, &content, vars.is_some(), (category, rules))?;
    let channels = narrow_channels(category, channels)?;
    let person = Person::new(to)?;

    let lifetime = category.lifetime_with(ttl)?;
    app.as_deref().map_or(Ok(()), |app| check_name("app", app))?;
    if send_at.is_some_and(|send_at| send_at > arrival.at + FURTHEST_SEND_AT) {
        return Err(Rejection::invalid("send_at", "at most a year ahead"));
    }

    let subject = Subject {
        service,
        id,
        category: category_name,
        lane: category.lane,
        taken_at: arrival.at,
        origin: arrival.origin,
        home: person.partition(arrival.partitions),
        generation: 0,
    };
    let message = category.message(subject, content, send_at.unwrap_or(arrival.at) + lifetime);
    Ok(Admitted {
        plan: Plan { message, channels, app, wording, vars, ..Plan::default() },
        person,
        send_at,
        dedupe_for: category.dedupe.0,
    })
}

pub(crate) fn check_wording(
    template: Option<Name>,
    content: &Content,
    has_vars: bool,
    (category, rules): (&Category, &Rules),
) -> Result<Wording, Rejection> {
    let size = content.size();
    if size > LARGEST_CONTENT {
        return Err(Rejection::new(Reason::PayloadTooLarge, "content", "at most 512 KiB"));
    }
    let gathered = category.digest.is_some();
    if gathered && template.is_some() {
        return Err(Rejection::invalid("template", "the category's digest has its own"));
    }
    if size == 0 && !content.silent && content.badge.is_none() && template.is_none() && !gathered {
        return Err(Rejection::invalid("content", "there is nothing to send"));
    }
    Wording::of(template, content, has_vars, rules)
}

/// A request may reorder or drop the category's channels, and add none: some cost money.
pub fn narrow_channels(
    category: &Category,
    asked: Vec<ChannelChoice>,
) -> Result<Vec<ChannelChoice>, Rejection> {
    if asked.is_empty() {
        return Ok(category.channels.clone());
    }
    let mut channels = Vec::new();
    for choice in asked {
        let allowed = |channel| category.channels.iter().any(|it| it.covers(channel));
        if !choice.channels().all(allowed) {
            let problem = format_args!("the category does not use `{}`", <&str>::from(choice));
            return Err(Rejection::new(Reason::NotAllowed, "channels", problem));
        }
        if !channels.contains(&choice) {
            channels.push(choice);
        }
    }
    Ok(channels)
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::Lane;
    use serde_json::{Value, json};

    use super::*;

    fn try_admit(changes: Value) -> Result<Admitted, Rejection> {
        let categories = json!({
            "code": {"lane": "urgent", "services": ["auth"], "channels": ["push", "sms"]},
        });
        let rules = Rules::new(serde_json::from_value(categories).unwrap()).unwrap();
        let mut request = json!({"id": "1", "service": "auth", "category": "code",
            "to": {"user": "u1", "apns": ["AB", "ab"]}, "content": {"body": "hi"}});
        request.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        let arrival = Arrival { origin: Origin::default(), at: Millis(1000), partitions: 12 };
        admit(serde_json::from_value(request).unwrap(), &rules, arrival)
    }

    #[test]
    fn the_category_decides_lane_and_lifetime() {
        let admitted = try_admit(json!({})).unwrap();
        assert_eq!(admitted.plan.message.subject.lane, Lane::Urgent);
        assert_eq!(admitted.plan.message.expires_at, Millis(601_000));
        assert_eq!(admitted.person.endpoints.len(), 1);
        let later = try_admit(json!({"send_at": "1970-01-01T01:00:00Z", "ttl": "1s"})).unwrap();
        assert_eq!(later.plan.message.expires_at, Millis(3_601_000));
    }

    #[test]
    fn rejections_name_the_field() {
        let cases = [
            (json!({"service": "shop"}), Reason::NotAllowed, "category"),
            (json!({"category": "other"}), Reason::UnknownCategory, "category"),
            (json!({"channels": ["email"]}), Reason::NotAllowed, "channels"),
            (json!({"id": " "}), Reason::InvalidRequest, "id"),
            (json!({"to": {}}), Reason::NoAddress, "to"),
            (json!({"to": {"sms": "0901"}}), Reason::InvalidRequest, "to.sms"),
            (
                json!({"to": {"user": "u", "time_zone": "Mars"}}),
                Reason::InvalidRequest,
                "to.time_zone",
            ),
            (json!({"content": {}}), Reason::InvalidRequest, "content"),
            (json!({"ttl": "29days"}), Reason::InvalidRequest, "ttl"),
            (json!({"send_at": "1980-01-01T00:00:00Z"}), Reason::InvalidRequest, "send_at"),
        ];
        for (changes, reason, field) in cases {
            let rejection = try_admit(changes).unwrap_err();
            assert_eq!((rejection.reason, &*rejection.field), (reason, field));
        }
    }
}
