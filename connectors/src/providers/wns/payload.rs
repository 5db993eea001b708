//! The body and headers of a toast, a badge or a raw notification.

use std::fmt::{self, Write};

use bellwire_schemas::{Content, Fault, Lane, Message};
use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, header::CONTENT_TYPE};
use serde_json::json;

use crate::providers::{
    push::{Style, bad_payload, check_nothing_left, check_size, take_object, take_text},
    raw_headers::RawHeaders,
};

const LARGEST: usize = 5000;
const TOAST: &str = "wns/toast";
const TILE: &str = "wns/tile";
const BADGE: &str = "wns/badge";
const RAW: &str = "wns/raw";

static TYPE: HeaderName = HeaderName::from_static("x-wns-type");
static TTL: HeaderName = HeaderName::from_static("x-wns-ttl");
static CACHE_POLICY: HeaderName = HeaderName::from_static("x-wns-cache-policy");
static PRIORITY: HeaderName = HeaderName::from_static("x-wns-priority");
static TAG: HeaderName = HeaderName::from_static("x-wns-tag");
static GROUP: HeaderName = HeaderName::from_static("x-wns-group");

pub struct Notification {
    /// Always UTF-8.
    pub body: Bytes,
    kind: &'static str,
    lane: Lane,
    raw_headers: RawHeaders,
}

impl Notification {
    pub fn new(message: &Message) -> Result<Self, Fault> {
        let content = &message.content;
        let mut raw = content.wns.as_ref().map(|raw| raw.fields()).unwrap_or_default();
        let allowed = [&TTL, &CACHE_POLICY, &PRIORITY, &TAG, &GROUP];
        let raw_headers = RawHeaders::read(take_object(&mut raw, "headers")?, &allowed)?;
        let (kind, body) = (take_text(&mut raw, "type")?, take_text(&mut raw, "body")?);
        check_nothing_left(&raw, "`content.wns` takes only `type`, `body` and `headers`")?;

        let (kind, body) = match (kind, body) {
            (None, None) => build(content)?,
            (kind, Some(body)) if !body.is_empty() => {
                let kind = kind.as_deref().map_or("toast", |it| it.trim_start_matches("wns/"));
                let known = [TOAST, TILE, BADGE, RAW].into_iter().find(|it| it[4..] == *kind);
                (known.ok_or_else(|| bad_payload("`type` is toast, tile, badge or raw"))?, body)
            }
            _ => return Err(bad_payload("`content.wns` needs a `body` to go with `type`")),
        };
        check_size(body.len(), LARGEST)?;
        Ok(Self { body: body.into(), kind, lane: message.subject.lane, raw_headers })
    }

    pub fn headers(&self, seconds_left: u64) -> HeaderMap {
        let mut headers = HeaderMap::with_capacity(8);
        let mut set =
            |name: &HeaderName, text| headers.insert(name, HeaderValue::from_static(text));
        set(&TYPE, self.kind);
        if self.kind == RAW {
            set(&CONTENT_TYPE, "application/octet-stream");
            // Otherwise a raw notification is dropped when the device is offline.
            set(&CACHE_POLICY, "cache");
        } else {
            set(&CONTENT_TYPE, "text/xml");
        }
        if self.lane == Lane::Urgent {
            set(&PRIORITY, "1");
        }
        headers.insert(&TTL, seconds_left.into());
        self.raw_headers.apply(&mut headers);
        headers
    }
}

fn build(content: &Content) -> Result<(&'static str, String), Fault> {
    let has_text = content.title.is_some() || content.body.is_some();
    match (Style::of(content, false)?, content.badge) {
        (Style::Silent, _) => Ok((RAW, json!(content.data).to_string())),
        _ if has_text => Ok((TOAST, toast(content))),
        (_, Some(count)) => Ok((BADGE, format!(r#"<badge value="{count}"/>"#))),
        _ => Err(bad_payload("a toast needs a title or a body")),
    }
}

fn toast(content: &Content) -> String {
    let launch = (!content.data.is_empty())
        .then(|| format!(r#" launch="{}""#, Escaped(&json!(content.data).to_string())));
    let texts = [&content.title, &content.body].into_iter().flatten();
    let texts: String = texts.map(|text| format!("<text>{}</text>", Escaped(text))).collect();
    let image = (content.image.as_ref())
        .map(|url| format!(r#"<image placement="hero" src="{}"/>"#, Escaped(url)));
    // Any other name is that of a phone's sound.
    let audio = (content.sound.as_ref().filter(|sound| sound.starts_with("ms-")))
        .map(|sound| format!(r#"<audio src="{}"/>"#, Escaped(sound)));
    let [launch, image, audio] = [launch, image, audio].map(Option::unwrap_or_default);
    format!(
        r#"<toast{launch}><visual><binding template="ToastGeneric">{texts}{image}</binding></visual>{audio}</toast>"#
    )
}

/// Text that stays text in an element or an attribute.
struct Escaped<'a>(&'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|character| match character {
            '&' => f.write_str("&amp;"),
            '<' => f.write_str("&lt;"),
            '>' => f.write_str("&gt;"),
            '"' => f.write_str("&quot;"),
            '\t' | '\n' | '\r' => f.write_char(character),
            // XML has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => Ok(()),
            _ => f.write_char(character),
        })
    }
}
