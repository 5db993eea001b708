//! The list of providers, and what each must supply.

use bytes::Bytes;
use http::{HeaderValue, Response, header::CONTENT_TYPE, request::Parts};
use serde::{Deserialize, Serialize};

use crate::{Answer, Credentials, apns};

/// An address that starts with one of these is dead, unless a rule says otherwise. No country has the code 999.
const DEAD_PREFIXES: [&str; 2] = ["dead", "+999"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Provider {
    Apns,
    Fcm,
    Sns,
    /// Its address is the operation, such as `ReceiveMessage`.
    Sqs,
    Wns,
    Smtp,
    Twilio,
    Webpush,
    Webhook,
}

impl Provider {
    pub(crate) const ALL: [Self; 9] = [
        Self::Apns,
        Self::Fcm,
        Self::Sns,
        Self::Sqs,
        Self::Wns,
        Self::Smtp,
        Self::Twilio,
        Self::Webpush,
        Self::Webhook,
    ];

    /// These report what became of a message.
    pub(crate) const WITH_CALLBACKS: [Self; 3] = [Self::Sns, Self::Smtp, Self::Twilio];

    pub(crate) fn is_dead(self, address: &str) -> bool {
        let name = match self {
            Self::Sns => address.rsplit_once('/').map_or(address, |(_, id)| id),
            _ => address,
        };
        DEAD_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
    }

    /// APNs and FCM share a port, so until its first request only the TLS server name tells whom a connection is for.
    pub(crate) fn by_server_name(name: Option<&str>) -> Self {
        match name {
            Some(name) if !name.starts_with("fcm.") => Self::Apns,
            _ => Self::Fcm,
        }
    }

    pub(crate) fn by_path(path: &str) -> Option<Self> {
        match path.as_bytes() {
            [b'/', b'3', b'/', ..] => Some(Self::Apns),
            [b'/', b'v', b'1', b'/', ..] => Some(Self::Fcm),
            _ => None,
        }
    }
}

/// A whole HTTP request, or a mail with its header fields in `head`.
#[derive(Clone)]
pub(crate) struct Request {
    pub head: Parts,
    pub body: Bytes,
    pub arrived_at_us: u64,
    /// Makes the ids in its reply unique.
    pub serial: u64,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.head.headers.get(name)?.to_str().ok()
    }

    /// Ignores parameters such as the character set.
    pub fn has_media_type(&self, expected: &str) -> bool {
        let given = self.header("content-type").and_then(|value| value.split(';').next());
        given.is_some_and(|given| given.trim().eq_ignore_ascii_case(expected))
    }

    /// What follows `scheme` in the `authorization` header.
    pub fn authorization(&self, scheme: &str) -> Option<&str> {
        let (given, credentials) = self.header("authorization")?.split_once(' ')?;
        given.eq_ignore_ascii_case(scheme).then_some(credentials)
    }
}

/// What providers remember about one connection.
#[derive(Default)]
pub(crate) struct Session {
    pub id: u64,
    pub apns: apns::Login,
}

/// What a provider learnt from a request, whether or not it was valid.
#[derive(Default)]
pub(crate) struct Findings {
    pub address: String,
    pub token_issued_at: Option<i64>,
    /// The message, where the body encodes or encrypts it.
    pub content: Option<String>,
    /// Where the sender asked to be told what becomes of the message.
    pub callback_url: Option<String>,
}

/// Whether a request passed a check, or else the provider's answer.
pub(crate) type Verdict<T = ()> = Result<T, Box<Answer>>;

/// The part of a provider that differs from the others.
pub(crate) trait StandIn: Send + Sync {
    /// Checks a request as the real service does. `now` is the provider's clock, in epoch seconds.
    fn check(
        &self,
        request: &Request,
        session: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict;

    fn accept(&self, request: &Request, findings: &Findings) -> Response<Bytes>;

    /// The provider's headers and error body for `answer`.
    fn refuse(&self, request: &Request, answer: &Answer) -> Response<Bytes>;

    /// The id that `accept` gives to the request with this serial, if callers can use it.
    fn message_id(&self, _serial: u64) -> Option<String> {
        None
    }

    fn dead_address(&self, address: &str) -> Answer;

    fn over_rate_limit(&self) -> Answer;

    fn bad_credentials(&self, state: Credentials) -> Answer;
}

pub(crate) fn ensure(condition: bool, otherwise: impl FnOnce() -> Answer) -> Verdict {
    if condition { Ok(()) } else { Err(otherwise().into()) }
}

pub(crate) fn typed_reply(media_type: &'static str, body: impl Into<Bytes>) -> Response<Bytes> {
    let mut reply = Response::new(body.into());
    reply.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
    reply
}

pub(crate) fn json_reply(body: impl ToString) -> Response<Bytes> {
    typed_reply("application/json; charset=UTF-8", body.to_string())
}

/// Scripted text that no header can hold is left out.
pub(crate) fn set_header(reply: &mut Response<Bytes>, name: &'static str, value: &str) {
    if let Ok(value) = value.parse() {
        reply.headers_mut().insert(name, value);
    }
}

pub(crate) fn uuid(serial: u64) -> String {
    format!("00000000-0000-4000-8000-{:012x}", serial & 0xffff_ffff_ffff)
}

/// E.164, with its plus sign.
pub(crate) fn is_phone_number(text: &str) -> bool {
    matches!(text.as_bytes(), [b'+', b'1'..=b'9', rest @ ..]
        if (6..=14).contains(&rest.len()) && rest.iter().all(u8::is_ascii_digit))
}
