//! What a service worker receives, and the headers that go with it.

use bellwire_schemas::{Digest, Fault, Message};
use http::{
    HeaderMap, HeaderName, HeaderValue,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use serde_json::{Value, json};

use super::encryption::LARGEST_PLAINTEXT;
use crate::providers::{
    push::{Style, check_nothing_left, check_size, merged, take_object, write_json},
    raw_headers::RawHeaders,
};

static TTL: HeaderName = HeaderName::from_static("ttl");
static URGENCY: HeaderName = HeaderName::from_static("urgency");
static TOPIC: HeaderName = HeaderName::from_static("topic");

pub struct Notification {
    /// JSON whose names are those of `showNotification`'s arguments.
    pub plaintext: Vec<u8>,
    headers: HeaderMap,
    /// The caller's own, if it gave one.
    ttl: Option<HeaderValue>,
}

impl Notification {
    pub fn new(message: &Message) -> Result<Self, Fault> {
        let content = &message.content;
        let mut raw = content.webpush.as_ref().map(|raw| raw.fields()).unwrap_or_default();
        let raw_payload = take_object(&mut raw, "payload")?;
        let raw_headers = take_object(&mut raw, "headers")?;
        check_nothing_left(&raw, "`content.webpush` takes only `headers` and `payload`")?;

        let (style, tag) = (Style::of(content, !raw_payload.is_empty())?, message.collapse_id());
        let built = match style {
            Style::Silent => json!({"data": content.data}),
            Style::Alert => json!({"title": content.title, "body": content.body,
                "image": content.image, "tag": tag, "data": content.data}),
        };
        let mut fields = merged(&built, raw_payload);
        fields.retain(|_, value| *value != Value::Null);
        let mut plaintext = Vec::new();
        write_json(&mut plaintext, &fields);
        check_size(plaintext.len(), LARGEST_PLAINTEXT)?;

        let urgency = if style.is_pressing(message.subject.lane) { "high" } else { "normal" };
        let fixed = [
            (CONTENT_TYPE, "application/octet-stream"),
            (CONTENT_ENCODING, "aes128gcm"),
            (URGENCY.clone(), urgency),
        ];
        let mut headers: HeaderMap =
            fixed.into_iter().map(|(name, text)| (name, HeaderValue::from_static(text))).collect();
        // A topic is at most 32 characters, and the push service can read it.
        let topic = Digest::of_parts(&[tag.as_bytes()]).to_string();
        headers.insert(&TOPIC, topic.try_into().expect("a digest is hexadecimal"));
        RawHeaders::read(raw_headers, &[&TTL, &URGENCY, &TOPIC])?.apply(&mut headers);
        Ok(Self { plaintext, ttl: headers.remove(&TTL), headers })
    }

    pub fn headers(&self, seconds_left: u64) -> HeaderMap {
        let mut headers = self.headers.clone();
        headers.insert(&TTL, self.ttl.clone().unwrap_or_else(|| seconds_left.into()));
        headers
    }
}
