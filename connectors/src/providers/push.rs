//! What providers make of a message alike. FCM and SNS pass Apple's fields on to iPhones.

use a2::{DefaultNotificationBuilder, NotificationBuilder, request::payload::APS};
use bellwire_schemas::{Content, Digest, Fault, Lane, Message, Reason};
use serde::Serialize;
use serde_json::{Map, Value};

pub type Fields = Map<String, Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Alert,
    Silent,
}

impl Style {
    pub fn of(content: &Content, has_raw_fields: bool) -> Result<Self, Fault> {
        let Content { title, body, badge, sound, .. } = content;
        let shows = title.is_some() || body.is_some() || badge.is_some() || sound.is_some();
        match (content.silent, shows || has_raw_fields) {
            (false, true) => Ok(Self::Alert),
            (false, false) if content.data.is_empty() => {
                Err(bad_payload("the content has no title, body, badge, sound or data"))
            }
            _ => Ok(Self::Silent),
        }
    }

    pub fn apns_push_type(self) -> &'static str {
        match self {
            Self::Alert => "alert",
            Self::Silent => "background",
        }
    }

    /// Apple forbids 10 for a background push.
    pub fn apns_priority(self) -> &'static str {
        if self == Self::Alert { "10" } else { "5" }
    }

    /// Whether a sleeping device is woken. Even a campaign must land within seconds.
    pub fn is_pressing(self, lane: Lane) -> bool {
        self == Self::Alert || lane == Lane::Urgent
    }

    pub fn aps(self, content: &Content) -> APS<'_> {
        let mut builder = DefaultNotificationBuilder::new();
        if self == Self::Silent {
            builder = builder.set_content_available();
        } else {
            if let Some(title) = &content.title {
                builder = builder.set_title(title);
            }
            if let Some(body) = &content.body {
                builder = builder.set_body(body);
            }
            if let Some(badge) = content.badge {
                builder = builder.set_badge(badge);
            }
            if let Some(sound) = &content.sound {
                builder = builder.set_sound(sound);
            }
        }
        // The app's service extension fetches the picture, and runs only if the content is mutable.
        let mutable_content = (self == Self::Alert && content.image.is_some()).then_some(1);
        APS { mutable_content, ..builder.build("", Default::default()).aps }
    }
}

/// A key that does not fit the header is replaced by its digest, which collapses the same messages.
pub fn apns_collapse_id(id: String) -> String {
    let fits = (1..=64).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic());
    if fits { id } else { Digest::of_parts(&[id.as_bytes()]).to_string() }
}

/// In seconds since the epoch.
pub fn apns_expiration(message: &Message) -> u32 {
    (message.expires_at.0 / 1000).max(0).try_into().unwrap_or(u32::MAX)
}

pub fn bad_payload(detail: &str) -> Fault {
    Fault::new(Reason::BadPayload, detail)
}

pub fn check_size(bytes: usize, most: usize) -> Result<(), Fault> {
    if bytes <= most {
        return Ok(());
    }
    Err(Fault::new(Reason::PayloadTooLarge, &format!("{bytes} bytes, and the limit is {most}")))
}

pub fn write_json(out: &mut Vec<u8>, value: &(impl Serialize + ?Sized)) {
    serde_json::to_writer(out, value).expect("payloads have only text for keys");
}

/// Takes the object called `name` out of a caller's raw fields. An absent one is empty.
pub fn take_object(raw: &mut Fields, name: &str) -> Result<Fields, Fault> {
    match raw.remove(name) {
        None | Some(Value::Null) => Ok(Fields::new()),
        Some(Value::Object(fields)) => Ok(fields),
        Some(_) => Err(bad_payload(&format!("the raw field `{name}` must be an object"))),
    }
}

/// Takes the text called `name` out of a caller's raw fields.
pub fn take_text(raw: &mut Fields, name: &str) -> Result<Option<String>, Fault> {
    match raw.remove(name) {
        None | Some(Value::Null) => Ok(None),
        Some(Value::String(text)) => Ok(Some(text)),
        Some(_) => Err(bad_payload(&format!("the raw field `{name}` must be text"))),
    }
}

pub fn check_nothing_left(raw: &Fields, what_is_taken: &str) -> Result<(), Fault> {
    if raw.is_empty() { Ok(()) } else { Err(bad_payload(what_is_taken)) }
}

/// `built` with `raw` on top, as in RFC 7386: objects merge, and `null` removes a field.
pub fn merged(built: &impl Serialize, raw: Fields) -> Fields {
    let mut fields = match serde_json::to_value(built) {
        Ok(Value::Object(fields)) => fields,
        _ => Fields::new(),
    };
    patch(&mut fields, raw);
    fields
}

fn patch(fields: &mut Fields, raw: Fields) {
    for (name, value) in raw {
        match (fields.get_mut(&name), value) {
            (Some(Value::Object(inner)), Value::Object(raw)) => patch(inner, raw),
            (_, Value::Null) => drop(fields.remove(&name)),
            (_, value) => drop(fields.insert(name, value)),
        }
    }
}
