//! Google's OAuth token endpoint, for service accounts.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bytes::Bytes;
use foldhash::HashMap;
use http::Response;
use parking_lot::Mutex;
use ring::rand::SystemRandom;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{CLIENT_EMAIL, KEY_ID, json_reply};
use crate::{
    Answer, OAuth,
    jwt::{self, CLOCK_SKEW_S, PublicKey},
};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const SCOPES: [&str; 2] = [
    "https://www.googleapis.com/auth/firebase.messaging",
    "https://www.googleapis.com/auth/cloud-platform",
];
const MAX_ASSERTION_LIFETIME_S: i64 = 3600;
const MAX_LEASES: usize = 10_000;

pub(crate) struct Authority {
    key: PublicKey,
    token_uri: String,
    leases: Mutex<HashMap<String, Lease>>,
    pub granted: AtomicU64,
}

#[derive(Clone, Copy)]
pub(super) struct Lease {
    pub issued_at: i64,
    pub expires_at: i64,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TokenRequest {
    grant_type: String,
    assertion: String,
}

#[derive(Serialize)]
pub(crate) struct Grant {
    pub access_token: String,
    expires_in: u32,
    token_type: &'static str,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    aud: String,
    #[serde(default)]
    scope: String,
    iat: i64,
    exp: i64,
}

impl Authority {
    pub fn new(key: PublicKey, token_uri: String) -> Self {
        Self { key, token_uri, leases: Mutex::default(), granted: AtomicU64::default() }
    }

    pub fn exchange(
        &self,
        request: &TokenRequest,
        script: &OAuth,
        now: i64,
    ) -> anyhow::Result<Response<Bytes>> {
        if let Some(answer) = script.answer.clone().or_else(|| self.objection(request, now)) {
            let mut reply = json_reply(
                json!({"error": answer.reason, "error_description": answer.message}).to_string(),
            );
            answer.apply(&mut reply);
            return Ok(reply);
        }
        let grant = self.issue(now, script.expires_in_s)?;
        self.granted.fetch_add(1, Relaxed);
        Ok(json_reply(serde_json::to_string(&grant)?))
    }

    pub fn issue(&self, now: i64, expires_in_s: Option<u32>) -> anyhow::Result<Grant> {
        let secret: [u8; 48] = ring::rand::generate(&SystemRandom::new())
            .map_err(|_| anyhow!("no source of randomness"))?
            .expose();
        let access_token = format!("ya29.{}", BASE64_URL_SAFE_NO_PAD.encode(secret));
        let expires_in = expires_in_s.unwrap_or(3599);
        let mut leases = self.leases.lock();
        if leases.len() >= MAX_LEASES
            && let Some((oldest, _)) = leases.iter().min_by_key(|(_, lease)| lease.issued_at)
        {
            let oldest = oldest.clone();
            leases.remove(&oldest);
        }
        leases.insert(
            access_token.clone(),
            Lease { issued_at: now, expires_at: now.saturating_add(expires_in.into()) },
        );
        Ok(Grant { access_token, expires_in, token_type: "Bearer" })
    }

    pub fn revoke_all(&self) {
        self.leases.lock().clear();
    }

    pub(super) fn lease(&self, access_token: &str) -> Option<Lease> {
        self.leases.lock().get(access_token).copied()
    }

    fn objection(&self, request: &TokenRequest, now: i64) -> Option<Answer> {
        let refuse = |error, description| Some(Answer::new(400, error).message(description));
        if request.grant_type != GRANT_TYPE {
            return refuse("unsupported_grant_type", "Invalid grant_type");
        }
        let verified = jwt::verify::<Claims>(&request.assertion, &self.key);
        let verified = verified.filter(|(header, _)| {
            header.alg == "RS256" && header.kid.as_ref().is_none_or(|kid| kid == KEY_ID)
        });
        let Some((_, claims)) = verified else {
            return refuse("invalid_grant", "Invalid JWT Signature.");
        };
        if claims.iss != CLIENT_EMAIL {
            return refuse("invalid_grant", "Invalid grant: account not found");
        }
        if claims.aud != self.token_uri {
            return refuse("invalid_grant", "Invalid JWT: Failed audience check.");
        }
        let short_lived =
            (0..=MAX_ASSERTION_LIFETIME_S).contains(&claims.exp.saturating_sub(claims.iat));
        if !short_lived || claims.exp <= now || claims.iat > now.saturating_add(CLOCK_SKEW_S) {
            return refuse(
                "invalid_grant",
                "Invalid JWT: Token must be a short-lived token (60 minutes) and in a reasonable timeframe.",
            );
        }
        if !claims.scope.split(' ').any(|scope| SCOPES.contains(&scope)) {
            return refuse("invalid_scope", "Invalid OAuth scope or ID token audience provided.");
        }
        None
    }
}
