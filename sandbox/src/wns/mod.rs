//! Windows Push Notification Services.

mod token;

use bytes::Bytes;
use http::{Method, Response};
use hyper::ext::ReasonPhrase;

use crate::{
    Answer, Credentials, WnsAccount,
    oauth::Leases,
    provider::{Findings, Request, Session, StandIn, Verdict, ensure, set_header},
};

pub(crate) const MAX_BYTES: usize = 5000;
const STATUS: &str = "x-wns-status";

type HeaderRule = (&'static str, fn(&str) -> bool);

const OPTIONAL_HEADERS: [HeaderRule; 7] = [
    ("x-wns-cache-policy", |value| matches!(value, "cache" | "no-cache")),
    ("x-wns-group", is_label),
    ("x-wns-priority", |value| matches!(value, "1" | "2" | "3" | "4")),
    ("x-wns-requestforstatus", |value| matches!(value, "true" | "false")),
    // Only Windows Phone's channels took it.
    ("x-wns-suppresspopup", |_| false),
    ("x-wns-tag", is_label),
    ("x-wns-ttl", |value| value.parse::<u32>().is_ok()),
];

pub(crate) struct Wns {
    account: WnsAccount,
    pub leases: Leases,
}

impl Wns {
    pub fn new(account: WnsAccount) -> Self {
        Self { account, leases: Leases::new("EgAa") }
    }
}

impl StandIn for Wns {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        let Request { head, body, .. } = request;
        let refusal = |status, description| move || Answer::worded(status, description);
        let mut query = head.uri.query().unwrap_or_default().split('&');
        findings.address =
            query.find_map(|pair| pair.strip_prefix("token=")).unwrap_or_default().into();
        ensure(head.method == Method::POST, refusal(405, "Method not allowed"))?;
        ensure(
            self.leases.cover(request, now, findings),
            refusal(401, "Token expired or invalid"),
        )?;
        ensure(!findings.address.is_empty(), refusal(404, "Channel URL not recognized"))?;
        ensure(
            head.headers.contains_key("content-length"),
            refusal(400, "Content-Length is required"),
        )?;
        ensure(body.len() <= MAX_BYTES, refusal(413, "Payload too large"))?;

        for (name, is_valid) in OPTIONAL_HEADERS {
            let value = head.headers.get(name);
            ensure(value.is_none_or(|value| value.to_str().is_ok_and(is_valid)), || {
                Answer::worded(400, format!("Invalid {name}"))
            })?;
        }
        let conflict = refusal(400, "Content-Type does not match X-WNS-Type");
        match request.header("x-wns-type") {
            Some("wns/raw") => ensure(request.has_media_type("application/octet-stream"), conflict),
            Some(kind @ ("wns/toast" | "wns/tile" | "wns/badge")) => {
                ensure(request.has_media_type("text/xml"), conflict)?;
                ensure(is_xml_for(kind, body), refusal(400, "Invalid XML payload"))
            }
            _ => Err(refusal(400, "Invalid X-WNS-Type")().into()),
        }
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        let mut reply = reply(request, "received");
        if request.header("x-wns-requestforstatus") == Some("true") {
            set_header(&mut reply, "x-wns-deviceconnectionstatus", "connected");
        }
        reply
    }

    fn refuse(&self, request: &Request, answer: &Answer) -> Response<Bytes> {
        let reason = answer.reason.as_deref();
        if answer.status == 200 {
            return reply(request, reason.unwrap_or("received"));
        }
        let mut reply = reply(request, "dropped");
        if let Some(description) = answer.message.as_deref().or(reason) {
            set_header(&mut reply, "x-wns-error-description", description);
        }
        if let Some(phrase) =
            reason.and_then(|reason| ReasonPhrase::try_from(reason.as_bytes()).ok())
        {
            reply.extensions_mut().insert(phrase);
        }
        reply
    }

    fn message_id(&self, serial: u64) -> Option<String> {
        Some(message_id(serial))
    }

    fn dead_address(&self, _: &str) -> Answer {
        Answer::worded(410, "The channel expired")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::worded(406, "Throttle limit exceeded")
    }

    fn bad_credentials(&self, _: Credentials) -> Answer {
        Answer::worded(401, "Token expired or invalid")
    }
}

fn reply(request: &Request, status: &str) -> Response<Bytes> {
    let mut reply = Response::default();
    set_header(&mut reply, STATUS, status);
    set_header(&mut reply, "x-wns-msg-id", &message_id(request.serial));
    set_header(&mut reply, "x-wns-debug-trace", "SANDBOX");
    reply
}

fn message_id(serial: u64) -> String {
    format!("{serial:016X}")
}

/// WNS may answer 200 and still drop the notification.
pub(crate) fn is_dropped(reply: &Response<Bytes>) -> bool {
    reply.headers().get(STATUS).is_some_and(|status| status != "received")
}

/// Whether the payload is well-formed, with the root that a type such as `wns/toast` calls for.
pub(crate) fn is_xml_for(kind: &str, payload: &[u8]) -> bool {
    let document =
        str::from_utf8(payload).ok().and_then(|text| roxmltree::Document::parse(text).ok());
    document.is_some_and(|document| {
        kind.strip_prefix("wns/") == Some(document.root_element().tag_name().name())
    })
}

fn is_label(text: &str) -> bool {
    (1..=16).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}
