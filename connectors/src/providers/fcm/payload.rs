//! The body of a request, written once with gaps for what differs between sends.

use std::collections::BTreeMap;

use a2::request::payload::APS;
use bellwire_schemas::{Fault, Message, Millis};
use bytes::Bytes;
use fcm_v1::{
    android::{AndroidConfig, AndroidMessagePriority, AndroidNotification},
    apns::ApnsFcmOptions,
    message::Notification,
};
use serde::Serialize;
use serde_json::Value;

use crate::providers::push::{
    Fields, Style, apns_collapse_id, apns_expiration, bad_payload, check_size, merged, take_object,
    write_json,
};

/// Of the notification's text, and the keys and values of the data.
const LARGEST_PAYLOAD: usize = 4096;
/// Raw fields can fill each platform's section as well.
const LARGEST_RAW_REQUEST: usize = 32 * 1024;
const LONGEST_TTL_SECONDS: u64 = 28 * 24 * 3600;

/// A request up to its `token`, which comes last.
#[derive(Default)]
pub struct Template {
    text: Vec<u8>,
    /// Where the seconds that remain of the lifetime go, for Android and for browsers.
    ttl_gaps: [Option<usize>; 2],
    expires_at: Millis,
}

/// The fields with no gap in them. fcm_v1's `Message` would copy the data into maps of JSON values.
#[derive(Serialize)]
struct Common<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    notification: Option<Notification>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    data: &'a BTreeMap<String, String>,
    apns: Apple<'a>,
}

#[derive(Serialize)]
struct Apple<'a> {
    headers: AppleHeaders,
    payload: ApplePayload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    fcm_options: Option<ApnsFcmOptions>,
}

#[derive(Serialize)]
#[serde(rename_all = "kebab-case")]
struct AppleHeaders {
    apns_push_type: &'static str,
    apns_priority: &'static str,
    apns_expiration: String,
    apns_collapse_id: String,
}

#[derive(Serialize)]
struct ApplePayload<'a> {
    aps: APS<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "PascalCase")]
struct WebHeaders {
    urgency: &'static str,
}

struct Sections<'a> {
    common: Common<'a>,
    android: AndroidConfig,
    web_headers: WebHeaders,
}

impl Template {
    pub fn new(message: &Message) -> Result<Self, Fault> {
        let content = &message.content;
        let raw = content.fcm.as_ref().map(|raw| raw.fields());
        let Sections { common, android, web_headers } = Sections::new(message, raw.as_ref())?;
        let mut template = Self {
            text: Vec::with_capacity(content.size() + 512),
            ttl_gaps: [None; 2],
            expires_at: message.expires_at,
        };
        let Some(mut raw) = raw else {
            let texts = common.notification.iter().flat_map(|it| [&it.title, &it.body, &it.image]);
            let data = content.data.iter().map(|(key, value)| (&**key, &**value));
            check_payload(texts.flatten().map(String::as_str), data)?;
            template.write(&common, (&android, true), &Fields::new(), (&web_headers, true));
            return Ok(template);
        };

        if ["token", "fid", "topic", "condition"].iter().any(|target| raw.contains_key(*target)) {
            return Err(bad_payload("`content.fcm` may not set token, fid, topic or condition"));
        }
        let raw_android = take_object(&mut raw, "android")?;
        let mut web = take_object(&mut raw, "webpush")?;
        let raw_web_headers = take_object(&mut web, "headers")?;
        let lacks_ttl = |raw: &Fields| !raw.keys().any(|name| name.eq_ignore_ascii_case("ttl"));
        let (android_ttl, web_ttl) = (lacks_ttl(&raw_android), lacks_ttl(&raw_web_headers));
        let common = merged(&common, raw);
        let texts = texts_in(common.get("notification")).map(|(_, text)| text);
        check_payload(texts, texts_in(common.get("data")))?;
        let (android, web_headers) =
            (merged(&android, raw_android), merged(&web_headers, raw_web_headers));
        template.write(&common, (&android, android_ttl), &web, (&web_headers, web_ttl));
        check_size(template.text.len(), LARGEST_RAW_REQUEST)?;
        Ok(template)
    }

    /// FCM checks it and sends nothing.
    pub fn dry_run() -> Self {
        Self { text: br#"{"validate_only":true,"message":{"#.to_vec(), ..Self::default() }
    }

    pub fn fill(&self, token: &str, now: Millis) -> Bytes {
        let mut body = self.fill_gaps(now, token.len());
        body.extend_from_slice(br#""token":"#);
        write_json(&mut body, token);
        body.extend_from_slice(b"}}");
        body.into()
    }

    /// For SNS, which adds the token.
    pub fn fill_without_target(&self, now: Millis) -> Vec<u8> {
        let mut body = self.fill_gaps(now, 0);
        body.pop_if(|last| *last == b',');
        body.extend_from_slice(b"}}");
        body
    }

    fn fill_gaps(&self, now: Millis, room_after: usize) -> Vec<u8> {
        let ttl = self.expires_at.since(now).as_secs().min(LONGEST_TTL_SECONDS);
        let mut body = Vec::with_capacity(self.text.len() + room_after + 32);
        let mut copied = 0;
        for gap in self.ttl_gaps.into_iter().flatten() {
            body.extend_from_slice(&self.text[copied..gap]);
            write_json(&mut body, &ttl);
            copied = gap;
        }
        body.extend_from_slice(&self.text[copied..]);
        body
    }

    /// A section's flag says whether it gets a gap for the lifetime.
    fn write(
        &mut self,
        common: &impl Serialize,
        (android, android_ttl): (&impl Serialize, bool),
        web: &Fields,
        (web_headers, web_ttl): (&impl Serialize, bool),
    ) {
        self.open(r#"{"message":"#, common);
        self.open(r#""android":"#, android);
        self.ttl_gaps[0] = android_ttl.then(|| self.gap(r#""ttl":""#, r#"s""#));
        self.close();
        self.open(r#""webpush":"#, web);
        self.open(r#""headers":"#, web_headers);
        self.ttl_gaps[1] = web_ttl.then(|| self.gap(r#""TTL":""#, r#"""#));
        self.close();
        self.close();
    }

    /// Writes an object, and leaves it ready for another field.
    fn open(&mut self, label: &str, object: &impl Serialize) {
        self.text.extend_from_slice(label.as_bytes());
        write_json(&mut self.text, object);
        self.text.pop();
        if self.text.last() != Some(&b'{') {
            self.text.push(b',');
        }
    }

    fn gap(&mut self, before: &str, after: &str) -> usize {
        self.text.extend_from_slice(before.as_bytes());
        let gap = self.text.len();
        self.text.extend_from_slice(after.as_bytes());
        gap
    }

    /// Ends an object, and leaves the one around it ready for another field.
    fn close(&mut self) {
        self.text.pop_if(|last| *last == b',');
        self.text.extend_from_slice(b"},");
    }
}

impl<'a> Sections<'a> {
    fn new(message: &'a Message, raw: Option<&Fields>) -> Result<Self, Fault> {
        let (content, lane) = (&message.content, message.subject.lane);
        let style = Style::of(content, raw.is_some())?;
        let has_text = content.title.is_some() || content.body.is_some();
        let raw_shows = raw.and_then(|raw| raw.get("notification"));
        // Any notification section, even one with no text, makes Android show the message.
        let shows = style == Style::Alert && raw_shows.map_or(has_text, |it| !it.is_null());
        let pressing = style.is_pressing(lane);
        let image = content.image.as_ref().filter(|_| shows);
        let collapse_id = message.collapse_id();

        let android = AndroidConfig {
            collapse_key: content.collapse_key.clone(),
            priority: Some(match pressing {
                true => AndroidMessagePriority::High,
                false => AndroidMessagePriority::Normal,
            }),
            notification: shows.then(|| AndroidNotification {
                tag: Some(collapse_id.clone()),
                sound: content.sound.clone(),
                notification_count: content.badge.map(|count| count.try_into().unwrap_or(i8::MAX)),
                ..AndroidNotification::default()
            }),
            ..AndroidConfig::default()
        };
        let apns = Apple {
            headers: AppleHeaders {
                apns_push_type: style.apns_push_type(),
                apns_priority: style.apns_priority(),
                apns_expiration: apns_expiration(message).to_string(),
                apns_collapse_id: apns_collapse_id(collapse_id),
            },
            // FCM makes the alert from the notification.
            payload: ApplePayload { aps: APS { alert: None, ..style.aps(content) } },
            fcm_options: image
                .map(|url| ApnsFcmOptions { image: Some(url.clone()), analytics_label: None }),
        };
        let notification = shows.then(|| Notification {
            title: content.title.clone(),
            body: content.body.clone(),
            image: image.cloned(),
        });
        Ok(Self {
            common: Common { notification, data: &content.data, apns },
            android,
            web_headers: WebHeaders { urgency: if pressing { "high" } else { "normal" } },
        })
    }
}

fn texts_in(object: Option<&Value>) -> impl Iterator<Item = (&str, &str)> {
    let fields = object.and_then(Value::as_object).into_iter().flatten();
    fields.map(|(name, value)| (name.as_str(), value.as_str().unwrap_or_default()))
}

fn check_payload<'a>(
    texts: impl Iterator<Item = &'a str>,
    data: impl Iterator<Item = (&'a str, &'a str)>,
) -> Result<(), Fault> {
    let mut size = texts.map(str::len).sum();
    for (key, value) in data {
        let reserved = matches!(key, "from" | "message_type")
            || key.starts_with("google")
            || key.starts_with("gcm");
        if reserved {
            return Err(bad_payload(
                "FCM reserves the data keys from, message_type, google*, gcm*",
            ));
        }
        size += key.len() + value.len();
    }
    check_size(size, LARGEST_PAYLOAD)
}
