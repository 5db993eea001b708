//! Google's OAuth token endpoint, for service accounts.

use bytes::Bytes;
use http::Response;
use serde::Deserialize;
use serde_json::json;

use super::{CLIENT_EMAIL, KEY_ID};
use crate::{
    Answer, OAuth,
    jwt::{self, CLOCK_SKEW_S, PublicKey},
    oauth::{Leases, refusal},
    provider::json_reply,
};

const GRANT_TYPE: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";
const SCOPES: [&str; 2] = [
    "https://www.googleapis.com/auth/firebase.messaging",
    "https://www.googleapis.com/auth/cloud-platform",
];
const MAX_ASSERTION_LIFETIME_S: i64 = 3600;

pub(crate) struct Authority {
    key: PublicKey,
    token_uri: String,
    pub leases: Leases,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct TokenRequest {
    grant_type: String,
    assertion: String,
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
        Self { key, token_uri, leases: Leases::new("ya29.") }
    }

    pub fn exchange(
        &self,
        request: &TokenRequest,
        script: &OAuth,
        now: i64,
    ) -> anyhow::Result<Response<Bytes>> {
        if let Some(answer) = script.answer.clone().or_else(|| self.objection(request, now)) {
            return Ok(refusal(&answer));
        }
        let expires_in = script.expires_in_s.unwrap_or(3599);
        let token = self.leases.grant(now, expires_in)?;
        Ok(json_reply(
            json!({"access_token": token, "expires_in": expires_in, "token_type": "Bearer"}),
        ))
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
