//! The body and headers of a notification.

use std::collections::BTreeMap;

use a2::request::payload::APS;
use bellwire_schemas::{Fault, Message};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use serde::Serialize;

use crate::providers::{
    push::{
        Fields, Style, apns_collapse_id, apns_expiration, bad_payload, check_nothing_left,
        check_size, merged, take_object, write_json,
    },
    raw_headers::RawHeaders,
};

const LARGEST: usize = 4096;
const LARGEST_VOIP: usize = 5120;

pub static TOPIC: HeaderName = HeaderName::from_static("apns-topic");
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
    raw_headers: RawHeaders,
    extends_topic: bool,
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
    /// There is no `topic` where SNS holds the app's credentials.
    pub fn new(message: &Message, topic: Option<&HeaderValue>) -> Result<Self, Fault> {
        let content = &message.content;
        if content.data.contains_key("aps") {
            return Err(bad_payload("APNs reserves the data key `aps`"));
        }
        let mut style = Style::of(content, content.apns.is_some())?;
        let shows_image = style == Style::Alert && !content.data.contains_key("image");
        let image = content.image.as_deref().filter(|_| shows_image);
        let built = Body { aps: style.aps(content), image, data: &content.data };

        let mut body = Vec::with_capacity(content.size() + 128);
        let mut raw_headers = RawHeaders::default();
        if let Some(raw) = &content.apns {
            let mut raw = raw.fields();
            let fields = merged(&built, take_object(&mut raw, "payload")?);
            let allowed = [&TOPIC, &PUSH_TYPE, &PRIORITY, &EXPIRATION, &COLLAPSE_ID, &ID];
            raw_headers = RawHeaders::read(take_object(&mut raw, "headers")?, &allowed)?;
            check_nothing_left(&raw, "`content.apns` takes only `headers` and `payload`")?;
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
            extends_topic: extends_topic(&raw_headers, topic)?,
            raw_headers,
        };
        let is_voip = notification.raw_push_type().is_some_and(|kind| kind == "voip");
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
            raw_headers: RawHeaders::default(),
            extends_topic: false,
        }
    }

    /// There is no `apns-id`: APNs makes one, and does not use it to drop repeats.
    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(6);
        headers.insert(&PUSH_TYPE, HeaderValue::from_static(self.style.apns_push_type()));
        headers.insert(&PRIORITY, HeaderValue::from_static(self.style.apns_priority()));
        headers.insert(&EXPIRATION, self.expiration.clone());
        if let Some(id) = &self.collapse_id {
            headers.insert(&COLLAPSE_ID, id.clone());
        }
        self.raw_headers.apply(&mut headers);
        headers
    }

    /// A push type counts, since each needs its own suffix on the topic.
    pub fn has_callers_topic(&self) -> bool {
        let is_plain = |kind: &HeaderValue| kind == "alert" || kind == "background";
        self.extends_topic || !self.raw_push_type().is_none_or(is_plain)
    }

    fn raw_push_type(&self) -> Option<&HeaderValue> {
        self.raw_headers.get(&PUSH_TYPE)?
    }
}

fn only_wakes_the_app(body: &Fields) -> bool {
    let has = |name| body.get("aps").is_some_and(|aps| aps.get(name).is_some());
    has("content-available") && !["alert", "badge", "sound"].into_iter().any(has)
}

/// Whether the raw headers name a topic other than the configured one.
fn extends_topic(raw: &RawHeaders, topic: Option<&HeaderValue>) -> Result<bool, Fault> {
    let Some(asked) = raw.get(&TOPIC) else { return Ok(false) };
    // Apple's suffixes, such as `.voip`, address other parts of the same app.
    match asked.zip(topic).and_then(|(it, topic)| it.as_bytes().strip_prefix(topic.as_bytes())) {
        Some([]) => Ok(false),
        Some([b'.', ..]) => Ok(true),
        _ => Err(bad_payload("`apns-topic` may only add a suffix to `topic`")),
    }
}
