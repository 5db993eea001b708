//! A Web Push service (RFC 8030, with VAPID from RFC 8292), and the browsers behind it.

mod browser;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use foldhash::HashMap;
use http::{Method, Response, StatusCode};
use openssl::pkey::PKey;
use parking_lot::Mutex;
use ring::{hmac, signature::ECDSA_P256_SHA256_FIXED};
use serde::{Deserialize, Serialize};
use serde_json::json;

use self::browser::{Browser, Record};
use crate::{
    Answer, Credentials, WebpushAccount,
    credentials::Folder,
    jwt::{self, PublicKey},
    provider::{Findings, Request, Session, StandIn, Verdict, ensure, json_reply, set_header},
};

const PATH: &str = "/push/";
const MAX_BYTES: usize = 4096;
const MAX_TOKEN_LIFETIME_S: i64 = 24 * 3600;
const MAX_VERIFIED_TOKENS: usize = 1000;

/// As a browser's `PushSubscription` gives it in JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subscription {
    pub endpoint: String,
    pub keys: SubscriptionKeys,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SubscriptionKeys {
    pub p256dh: String,
    pub auth: String,
}

pub(crate) struct Webpush {
    origin: String,
    vapid_key: PublicKey,
    /// As the `k` parameter gives it.
    encoded_vapid_key: String,
    /// Each token's `exp`. Senders reuse a token, and verifying it costs more than the rest of a request.
    verified: Mutex<HashMap<String, i64>>,
    browser: Browser,
    /// Derives each subscription's `auth` from its name, so that none need be stored.
    auth_key: hmac::Key,
    decrypts: bool,
}

#[derive(Deserialize)]
struct Claims {
    aud: String,
    exp: i64,
    sub: String,
}

fn refusal(status: u16, message: &str) -> impl FnOnce() -> Answer {
    move || Answer::worded(status, message)
}

impl Webpush {
    pub fn new(account: &WebpushAccount, folder: &Folder, decrypts: bool) -> anyhow::Result<Self> {
        let vapid_key = PKey::private_key_from_pem(&std::fs::read(&account.key_file)?)?;
        let vapid_key = browser::public_point(&vapid_key)?;
        let browser_key =
            PKey::private_key_from_der(folder.p256("browser.key")?.1.serialized_der())?;
        Ok(Self {
            origin: account.endpoint.clone(),
            encoded_vapid_key: BASE64_URL_SAFE_NO_PAD.encode(&vapid_key),
            vapid_key: PublicKey::new(&ECDSA_P256_SHA256_FIXED, vapid_key),
            verified: Mutex::default(),
            browser: Browser::new(browser_key)?,
            auth_key: hmac::Key::new(hmac::HMAC_SHA256, &folder.secret("webpush")?),
            decrypts,
        })
    }

    pub fn subscription(&self, name: &str) -> Subscription {
        let [p256dh, auth] =
            [&self.browser.public, &self.auth(name)].map(|key| BASE64_URL_SAFE_NO_PAD.encode(key));
        Subscription {
            endpoint: format!("{}{PATH}{name}", self.origin),
            keys: SubscriptionKeys { p256dh, auth },
        }
    }

    fn auth(&self, name: &str) -> Vec<u8> {
        hmac::sign(&self.auth_key, name.as_bytes()).as_ref()[..16].into()
    }

    fn authenticate(&self, request: &Request, now: i64) -> Verdict {
        let parameters = request.authorization("vapid").unwrap_or_default().split(',');
        let parameter = |name| parameters.clone().find_map(|part| part.trim().strip_prefix(name));
        let (token, key) = parameter("t=")
            .zip(parameter("k="))
            .ok_or_else(refusal(401, "Missing VAPID authorization"))?;
        ensure(key == self.encoded_vapid_key, || self.bad_credentials(Credentials::Revoked))?;
        let known = self.verified.lock().get(token).copied();
        let expires_at = known.map_or_else(|| self.verify(token), Ok)?;
        ensure(now < expires_at, || self.bad_credentials(Credentials::Expired))?;
        ensure(
            expires_at.saturating_sub(now) <= MAX_TOKEN_LIFETIME_S,
            refusal(401, "The VAPID token expires more than 24 hours from now"),
        )
    }

    fn verify(&self, token: &str) -> Verdict<i64> {
        let verified = jwt::verify::<Claims>(token, &self.vapid_key)
            .filter(|(header, _)| header.alg == "ES256");
        let (_, claims) = verified.ok_or_else(refusal(401, "Invalid VAPID token"))?;
        ensure(claims.aud == self.origin, refusal(401, "The VAPID audience is not this origin"))?;
        let is_contact = claims.sub.starts_with("mailto:") || claims.sub.starts_with("https://");
        ensure(is_contact, refusal(401, "The VAPID subject is not a mailto or https URL"))?;
        let mut verified = self.verified.lock();
        if verified.len() >= MAX_VERIFIED_TOKENS {
            verified.clear();
        }
        verified.insert(token.into(), claims.exp);
        Ok(claims.exp)
    }
}

impl StandIn for Webpush {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        let Request { head, body, .. } = request;
        let name = head.uri.path().strip_prefix(PATH).filter(|name| !name.is_empty());
        findings.address = name.ok_or_else(refusal(404, "No such subscription"))?.into();
        ensure(head.method == Method::POST, refusal(405, "Only POST is allowed"))?;
        self.authenticate(request, now)?;
        ensure(
            request.header("ttl").is_some_and(|ttl| ttl.parse::<u32>().is_ok()),
            refusal(400, "Missing or invalid TTL"),
        )?;
        let urgency = request.header("urgency");
        ensure(
            matches!(urgency, None | Some("very-low" | "low" | "normal" | "high")),
            refusal(400, "Invalid Urgency"),
        )?;
        let is_topic = |topic: &http::HeaderValue| {
            (1..=32).contains(&topic.len())
                && topic
                    .as_bytes()
                    .iter()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(byte))
        };
        ensure(head.headers.get("topic").is_none_or(is_topic), refusal(400, "Invalid Topic"))?;
        ensure(body.len() <= MAX_BYTES, refusal(413, "The payload is over 4096 bytes"))?;
        if body.is_empty() {
            return Ok(());
        }
        ensure(
            request.header("content-encoding") == Some("aes128gcm"),
            refusal(400, "Content-Encoding must be aes128gcm"),
        )?;
        let record = Record::parse(body).ok_or_else(refusal(400, "Invalid aes128gcm header"))?;
        if self.decrypts {
            // A real service cannot tell, and the browser then drops the message unseen.
            let text = self.browser.decrypt(&record, &self.auth(&findings.address));
            let text = text.ok_or_else(refusal(400, "The browser cannot decrypt the payload"))?;
            findings.content = Some(String::from_utf8_lossy(&text).into());
        }
        Ok(())
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        let mut reply = Response::default();
        *reply.status_mut() = StatusCode::CREATED;
        set_header(&mut reply, "location", &self.message_id(request.serial).unwrap_or_default());
        set_header(&mut reply, "ttl", request.header("ttl").unwrap_or_default());
        reply
    }

    fn refuse(&self, _: &Request, answer: &Answer) -> Response<Bytes> {
        json_reply(
            json!({"code": answer.status, "error": answer.reason, "message": answer.message}),
        )
    }

    fn message_id(&self, serial: u64) -> Option<String> {
        Some(format!("{}/message/{serial}", self.origin))
    }

    fn dead_address(&self, _: &str) -> Answer {
        Answer::worded(410, "The subscription has expired")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::worded(429, "Too many requests")
    }

    fn bad_credentials(&self, state: Credentials) -> Answer {
        match state {
            Credentials::Expired => Answer::worded(401, "The VAPID token has expired"),
            Credentials::Revoked => {
                Answer::worded(403, "The subscription was made for another VAPID key")
            }
        }
    }
}
