//! Apple Push Notification service.

mod token;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method, Response, header::AUTHORIZATION};
use serde::de::IgnoredAny;
use serde_json::json;

pub(crate) use token::{Key, Login};

use crate::{
    Answer, Credentials,
    provider::{Findings, Request, Session, StandIn, Verdict, uuid},
};

pub(crate) const KEY_ID: &str = "SANDBOXKEY";
pub(crate) const TEAM_ID: &str = "SANDBOX001";
pub(crate) const TOPIC: &str = "com.example.bellwire";
pub(crate) static ID: HeaderName = HeaderName::from_static("apns-id");

/// Each push type, and what its topic must end with.
const PUSH_TYPES: [(&str, &str); 11] = [
    ("alert", ""),
    ("background", ""),
    ("complication", ".complication"),
    ("controls", ".push-type.controls"),
    ("fileprovider", ".pushkit.fileprovider"),
    ("liveactivity", ".push-type.liveactivity"),
    ("location", ".location-query"),
    ("mdm", ""),
    ("pushtotalk", ".voip-ptt"),
    ("voip", ".voip"),
    ("widgets", ".push-type.widgets"),
];

/// A status and its `reason`.
type Rejection = (u16, &'static str);

pub(crate) struct Apns {
    pub key: Key,
}

#[derive(Default)]
struct Headers<'a> {
    authorization: Option<&'a HeaderValue>,
    collapse_id: Option<&'a HeaderValue>,
    expiration: Option<&'a HeaderValue>,
    id: Option<&'a HeaderValue>,
    priority: Option<&'a HeaderValue>,
    push_type: Option<&'a HeaderValue>,
    topic: Option<&'a HeaderValue>,
}

impl StandIn for Apns {
    fn check(
        &self,
        request: &Request,
        session: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        self.examine(request, &mut session.apns, now, findings)
            .map_err(|(status, reason)| Answer::new(status, reason).into())
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        let given = request.head.headers.get(&ID).filter(|id| is_uuid(id.as_bytes()));
        let mut id = given.cloned().unwrap_or_else(|| new_id(request.serial));
        // Keeps a value that never repeats out of HPACK's table.
        id.set_sensitive(true);
        let mut reply = Response::default();
        reply.headers_mut().insert(&ID, id);
        reply
    }

    fn refuse(&self, request: &Request, answer: &Answer) -> Response<Bytes> {
        self.accept(request, &Findings::default()).map(|empty| {
            let Some(reason) = &answer.reason else { return empty };
            let mut body = json!({"reason": reason});
            let now_ms = (request.arrived_at_us / 1000) as i64;
            if let Some(timestamp) =
                answer.timestamp_ms.or((answer.status == 410).then_some(now_ms))
            {
                body["timestamp"] = timestamp.into();
            }
            body.to_string().into()
        })
    }

    fn dead_address(&self, _: &str) -> Answer {
        Answer::new(410, "Unregistered")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::new(429, "TooManyRequests")
    }

    fn bad_credentials(&self, state: Credentials) -> Answer {
        match state {
            Credentials::Expired => Answer::new(403, "ExpiredProviderToken"),
            Credentials::Revoked => Answer::new(403, "InvalidProviderToken"),
        }
    }
}

impl Apns {
    fn examine(
        &self,
        request: &Request,
        login: &mut Login,
        now: i64,
        findings: &mut Findings,
    ) -> Result<(), Rejection> {
        let Request { head, body, .. } = request;
        require(head.method == Method::POST, (405, "MethodNotAllowed"))?;
        let target = head.uri.path_and_query().map_or("", |target| target.as_str());
        let device = target.strip_prefix("/3/device/").ok_or((404, "BadPath"))?;
        findings.address = device.to_ascii_lowercase();

        let headers = Headers::read(&head.headers)?;
        login.authenticate(&self.key, headers.authorization, now, &mut findings.token_issued_at)?;
        require(!device.is_empty(), (400, "MissingDeviceToken"))?;
        require(is_device_token(device), (400, "BadDeviceToken"))?;
        headers.check_topic(login.certificate_topic.as_deref())?;
        headers.check_options()?;

        let max_bytes =
            if headers.push_type.is_some_and(|kind| kind == "voip") { 5120 } else { 4096 };
        require(body.len() <= max_bytes, (413, "PayloadTooLarge"))?;
        require(is_json_object(body), (400, "PayloadEmpty"))
    }
}

impl<'a> Headers<'a> {
    fn read(map: &'a HeaderMap) -> Result<Self, Rejection> {
        let mut headers = Self::default();
        for (name, value) in map {
            let slot = match name.as_str() {
                "apns-collapse-id" => &mut headers.collapse_id,
                "apns-expiration" => &mut headers.expiration,
                "apns-id" => &mut headers.id,
                "apns-priority" => &mut headers.priority,
                "apns-push-type" => &mut headers.push_type,
                "apns-topic" => &mut headers.topic,
                _ if name == AUTHORIZATION => &mut headers.authorization,
                _ => continue,
            };
            require(slot.replace(value).is_none(), (400, "DuplicateHeaders"))?;
        }
        Ok(headers)
    }

    fn check_topic(&self, certificate_topic: Option<&str>) -> Result<(), Rejection> {
        let topic = self.topic.map(HeaderValue::as_bytes).or(certificate_topic.map(str::as_bytes));
        let topic = topic.ok_or((400, "MissingTopic"))?;
        let is_bundle_id = !topic.is_empty()
            && topic.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-".contains(byte));
        require(is_bundle_id, (400, "BadTopic"))?;
        let suffix = topic.strip_prefix(certificate_topic.unwrap_or(TOPIC).as_bytes());
        require(matches!(suffix, Some([] | [b'.', ..])), (400, "TopicDisallowed"))?;

        let Some(push_type) = self.push_type else { return Ok(()) };
        let (_, ending) = PUSH_TYPES
            .iter()
            .find(|(name, _)| push_type == name)
            .ok_or((400, "InvalidPushType"))?;
        require(topic.ends_with(ending.as_bytes()), (400, "BadTopic"))
    }

    fn check_options(&self) -> Result<(), Rejection> {
        require(self.id.is_none_or(|id| is_uuid(id.as_bytes())), (400, "BadMessageId"))?;
        require(self.collapse_id.is_none_or(|id| id.len() <= 64), (400, "BadCollapseId"))?;
        // Seconds fit in 32 bits; milliseconds sent by mistake do not.
        let is_seconds =
            |value: &HeaderValue| value.to_str().is_ok_and(|text| text.parse::<u32>().is_ok());
        require(self.expiration.is_none_or(is_seconds), (400, "BadExpirationDate"))?;
        let allowed = match self.priority.map_or(b"10".as_slice(), HeaderValue::as_bytes) {
            b"10" => self.push_type.is_none_or(|kind| kind != "background"),
            b"5" | b"1" => true,
            _ => false,
        };
        require(allowed, (400, "BadPriority"))
    }
}

fn require(condition: bool, otherwise: Rejection) -> Result<(), Rejection> {
    condition.then_some(()).ok_or(otherwise)
}

/// From 32 to 100 bytes, in hex.
fn is_device_token(text: &str) -> bool {
    // `fold` has no branch to mispredict on random digits, as `all` has.
    let is_hex = text.bytes().fold(true, |is_hex, byte| is_hex & byte.is_ascii_hexdigit());
    is_hex && (64..=200).contains(&text.len()) && text.len().is_multiple_of(2)
}

fn is_uuid(text: &[u8]) -> bool {
    let fits = |(index, byte): (usize, &u8)| match index {
        8 | 13 | 18 | 23 => *byte == b'-',
        _ => matches!(byte, b'0'..=b'9' | b'a'..=b'f'),
    };
    text.len() == 36 && text.iter().enumerate().all(fits)
}

pub(crate) fn is_json_object(body: &[u8]) -> bool {
    body.trim_ascii_start().starts_with(b"{")
        && str::from_utf8(body).is_ok_and(|text| serde_json::from_str::<IgnoredAny>(text).is_ok())
}

fn new_id(serial: u64) -> HeaderValue {
    uuid(serial).try_into().expect("a UUID is a valid header")
}
