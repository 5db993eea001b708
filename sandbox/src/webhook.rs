//! A customer's own gateway, which checks Standard Webhooks signatures.

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{Method, Response};
use ring::hmac;
use serde_json::{Value, json};

use crate::{
    Answer, Credentials,
    form::Form,
    provider::{Findings, Request, Session, StandIn, Verdict, ensure, json_reply, uuid},
};

const TOLERANCE_S: u64 = 300;
/// The body is the sender's own, so the address is whichever of these fields it has.
const ADDRESS_FIELDS: [&str; 2] = ["to", "address"];

pub(crate) struct Webhook {
    key: hmac::Key,
}

impl Webhook {
    pub fn new(secret: &str) -> anyhow::Result<Self> {
        let key = BASE64_STANDARD
            .decode(secret.strip_prefix("whsec_").context("not a webhook secret")?)?;
        Ok(Self { key: hmac::Key::new(hmac::HMAC_SHA256, &key) })
    }

    fn signature(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let signed = [id.as_bytes(), timestamp.as_bytes(), body].join(&b'.');
        format!("v1,{}", BASE64_STANDARD.encode(hmac::sign(&self.key, &signed)))
    }
}

/// Empty if the body names none. `None` if it claims to be JSON and is not.
fn address(request: &Request) -> Option<String> {
    let first = |get: &dyn Fn(&str) -> Option<String>| {
        ADDRESS_FIELDS.into_iter().find_map(get).unwrap_or_default()
    };
    if request.has_media_type("application/json") {
        let body: Value = serde_json::from_slice(&request.body).ok()?;
        return Some(first(&|name| body[name].as_str().map(String::from)));
    }
    let form = Form::of(request);
    Some(first(&|name| form.get(name).map(String::from)))
}

impl StandIn for Webhook {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        let refusal = |status, message| move || Answer::worded(status, message);
        let is_well_formed = address(request).map(|address| findings.address = address).is_some();
        ensure(request.head.method == Method::POST, refusal(405, "Only POST is allowed"))?;
        let headers = ["webhook-id", "webhook-timestamp", "webhook-signature"]
            .map(|name| request.header(name));
        let [Some(id), Some(timestamp), Some(signatures)] = headers else {
            return Err(refusal(400, "Missing required headers")().into());
        };
        let is_recent =
            timestamp.parse().is_ok_and(|timestamp| now.abs_diff(timestamp) <= TOLERANCE_S);
        ensure(is_recent, refusal(401, "Message timestamp is too old or too new"))?;
        let expected = self.signature(id, timestamp, &request.body);
        ensure(signatures.split(' ').any(|given| given == expected), || {
            self.bad_credentials(Credentials::Revoked)
        })?;
        ensure(is_well_formed, refusal(400, "The body is not JSON"))
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        json_reply(json!({"id": uuid(request.serial)}))
    }

    fn refuse(&self, _: &Request, answer: &Answer) -> Response<Bytes> {
        json_reply(json!({"error": answer.message.as_ref().or(answer.reason.as_ref())}))
    }

    fn message_id(&self, serial: u64) -> Option<String> {
        Some(uuid(serial))
    }

    fn dead_address(&self, _: &str) -> Answer {
        Answer::worded(410, "The address is gone")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::worded(429, "Too many requests")
    }

    fn bad_credentials(&self, _: Credentials) -> Answer {
        Answer::worded(401, "No matching signature found")
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_the_example_in_the_standard_webhooks_libraries() {
        let webhook =
            super::Webhook::new(concat!("whsec_", "MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")).unwrap();
        assert_eq!(
            webhook.signature(
                "msg_p5jXN8AQM9LWM0D4loKWxJek",
                "1614265330",
                br#"{"test": 2432232314}"#
            ),
            "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE="
        );
    }
}
