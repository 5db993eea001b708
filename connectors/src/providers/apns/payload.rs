//! The body and headers of a notification.

use std::collections::BTreeMap;

use a2::request::payload::APS;
use bellwire_schemas::{Fault, Message};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;
use serde_json::Value;

use crate::providers::push::{
    Fields, Style, apns_collapse_id, apns_expiration, bad_payload, check_size, merged, take_object,
    write_json,
};

const LARGEST: usize = 4096;
const LARGEST_VOIP: usize = 5120;
const LONGEST_RAW_HEADER: usize = 255;

static TOPIC: HeaderName = HeaderName::from_static("apns-topic");
static PUSH_TYPE: HeaderName = HeaderName::from_static("apns-push-type");
static PRIORITY: HeaderName = HeaderName::from_static("apns-priority");
static EXPIRATION: HeaderName = HeaderName::from_static("apns-expiration");
static COLLAPSE_ID: HeaderName = HeaderName::from_static("apns-collapse-id");
static ID: HeaderName = HeaderName::from_static("apns-id");

pub struct Notification {
    pub body: Bytes,
    style: Style,
    expiration: HeaderValue,
    collapse_id: Option<HeaderValue>,
    /// The caller's own, which replace those above. One with no value is left out.
    raw_headers: Vec<(&'static HeaderName, Option<HeaderValue>)>,
}

#[derive(Serialize)]
struct Body<'a> {
    aps: APS<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    image: Option<&'a str>,
    #[serde(flatten)]
    data: &'a BTreeMap<String, String>,
}

impl Notification {
    pub fn new(message: &Message, topic: &HeaderValue) -> Result<Self, Fault> {
        let content = &message.content;
        if content.data.contains_key("aps") {
            return Err(bad_payload("APNs reserves the data key `aps`"));
        }
        let mut style = Style::of(content, content.apns.is_some())?;
        let shows_image = style == Style::Alert && !content.data.contains_key("image");
        let image = content.image.as_deref().filter(|_| shows_image);
        let built = Body { aps: style.aps(content), image, data: &content.data };

        let mut body = Vec::with_capacity(content.size() + 128);
        let mut raw_headers = Vec::new();
        if let Some(raw) = &content.apns {
            let mut raw = raw.fields();
            let fields = merged(&built, take_object(&mut raw, "payload")?);
            raw_headers = read_raw_headers(take_object(&mut raw, "headers")?, topic)?;
            if !raw.is_empty() {
                return Err(bad_payload("`content.apns` takes only `headers` and `payload`"));
            }
            if only_wakes_the_app(&fields) {
                style = Style::Silent;
            }
            write_json(&mut body, &fields);
        } else {
            write_json(&mut body, &built);
        }

        let mut collapse_id = HeaderValue::try_from(apns_collapse_id(message.collapse_id())).ok();
        if let Some(id) = &mut collapse_id {
            // Keeps a value that is sent once from pushing the others out of HPACK's table.
            id.set_sensitive(message.recipients.len() < 2);
        }
        let notification = Self {
            body: body.into(),
            style,
            expiration: apns_expiration(message).into(),
            collapse_id,
            raw_headers,
        };
        let is_voip = notification.raw_header(&PUSH_TYPE).is_some_and(|kind| kind == "voip");
        check_size(notification.body.len(), if is_voip { LARGEST_VOIP } else { LARGEST })?;
        Ok(notification)
    }

    /// APNs delivers nothing that has no body.
    pub fn empty() -> Self {
        Self {
            body: Bytes::new(),
            style: Style::Alert,
            expiration: 0.into(),
            collapse_id: None,
            raw_headers: Vec::new(),
        }
    }

    /// There is no `apns-id`: APNs makes one, and does not use it to drop repeats.
    pub fn headers(&self, topic: &HeaderValue) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(6);
        headers.insert(&TOPIC, topic.clone());
        headers.insert(&PUSH_TYPE, HeaderValue::from_static(self.style.apns_push_type()));
        headers.insert(&PRIORITY, HeaderValue::from_static(self.style.apns_priority()));
        headers.insert(&EXPIRATION, self.expiration.clone());
        if let Some(id) = &self.collapse_id {
            headers.insert(&COLLAPSE_ID, id.clone());
        }
        for (name, value) in &self.raw_headers {
            match value {
                Some(value) => headers.insert(*name, value.clone()),
                None => headers.remove(*name),
            };
        }
        headers
    }

    /// A push type counts, since each needs its own suffix on the topic.
    pub fn has_callers_topic(&self) -> bool {
        let is_plain = |kind: &HeaderValue| kind == "alert" || kind == "background";
        self.raw_header(&TOPIC).is_some() || !self.raw_header(&PUSH_TYPE).is_none_or(is_plain)
    }

    fn raw_header(&self, wanted: &HeaderName) -> Option<&HeaderValue> {
        self.raw_headers.iter().rfind(|(name, _)| *name == wanted)?.1.as_ref()
    }
}

fn only_wakes_the_app(body: &Fields) -> bool {
    let has = |name| body.get("aps").is_some_and(|aps| aps.get(name).is_some());
    has("content-available") && !["alert", "badge", "sound"].into_iter().any(has)
}

fn read_raw_headers(
    fields: Fields,
    topic: &HeaderValue,
) -> Result<Vec<(&'static HeaderName, Option<HeaderValue>)>, Fault> {
    let mut headers = Vec::new();
    for (name, value) in fields {
        let name = [&TOPIC, &PUSH_TYPE, &PRIORITY, &EXPIRATION, &COLLAPSE_ID, &ID]
            .into_iter()
            .find(|known| name.eq_ignore_ascii_case(known.as_str()))
            .ok_or_else(|| {
                bad_payload(
                    "the raw headers are apns-topic, -push-type, -priority, -expiration, \
                     -collapse-id and -id",
                )
            })?;
        let value = read_raw_value(value)
            .ok_or_else(|| bad_payload(&format!("`{name}` must be a short line or a number")))?;
        if name == TOPIC {
            // Apple's suffixes, such as `.voip`, address other parts of the same app.
            match value.as_ref().and_then(|it| it.as_bytes().strip_prefix(topic.as_bytes())) {
                Some([]) => continue,
                Some([b'.', ..]) => {}
                _ => return Err(bad_payload("`apns-topic` may only add a suffix to `topic`")),
            }
        }
        headers.push((name, value));
    }
    Ok(headers)
}

/// The outer `None` is a value that no header can hold.
fn read_raw_value(value: Value) -> Option<Option<HeaderValue>> {
    let text = match value {
        Value::Null => return Some(None),
        Value::String(text) => text,
        Value::Number(number) => number.to_string(),
        _ => return None,
    };
    HeaderValue::from_str(text.trim()).ok().filter(|it| it.len() <= LONGEST_RAW_HEADER).map(Some)
}
