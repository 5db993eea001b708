//! APNs provider tokens, and how often a connection may change them.

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use http::HeaderValue;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use serde::Deserialize;
use serde_json::json;

use super::{KEY_ID, Rejection, TEAM_ID};
use crate::jwt::{self, CLOCK_SKEW_S, PublicKey};

const TOKEN_LIFETIME_S: i64 = 3600;
const MIN_UPDATE_INTERVAL_S: i64 = 20 * 60;

/// The team's signing key.
pub(crate) struct Key {
    pair: EcdsaKeyPair,
    public: PublicKey,
}

/// How one connection has authenticated.
#[derive(Default)]
pub(crate) struct Login {
    /// The topic of the client certificate, if one was shown.
    pub certificate_topic: Option<String>,
    current: Option<Token>,
    /// Requests signed just before an update may be read just after it.
    previous: Option<Token>,
    updated_at: Option<i64>,
}

struct Token {
    header: HeaderValue,
    issued_at: i64,
}

#[derive(Deserialize)]
struct Claims {
    iss: String,
    iat: i64,
}

impl Key {
    pub fn from_pkcs8(der: &[u8]) -> anyhow::Result<Self> {
        let pair =
            EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der, &SystemRandom::new())
                .map_err(|error| anyhow!("not a P-256 key: {error}"))?;
        let public = PublicKey::new(&ECDSA_P256_SHA256_FIXED, pair.public_key().as_ref().to_vec());
        Ok(Self { pair, public })
    }

    pub fn sign(&self, issued_at: i64) -> anyhow::Result<String> {
        let parts =
            [json!({"alg": "ES256", "kid": KEY_ID}), json!({"iss": TEAM_ID, "iat": issued_at})];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature = self
            .pair
            .sign(&SystemRandom::new(), signed.as_bytes())
            .map_err(|_| anyhow!("cannot sign a token"))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }

    /// The `iat` of a genuine token.
    fn verify(&self, header: &HeaderValue) -> Option<i64> {
        let (scheme, token) = header.to_str().ok()?.split_once(' ')?;
        let (header, claims) = jwt::verify::<Claims>(token, &self.public)?;
        let genuine = scheme.eq_ignore_ascii_case("bearer")
            && header.alg == "ES256"
            && header.kid.as_deref() == Some(KEY_ID)
            && claims.iss == TEAM_ID;
        genuine.then_some(claims.iat)
    }
}

impl Login {
    pub fn is_authenticated(&self) -> bool {
        self.current.is_some() || self.certificate_topic.is_some()
    }

    /// Sets `token_issued_at` for any genuine token, even one that is then refused.
    pub(super) fn authenticate(
        &mut self,
        key: &Key,
        header: Option<&HeaderValue>,
        now: i64,
        token_issued_at: &mut Option<i64>,
    ) -> Result<(), Rejection> {
        const INVALID: Rejection = (403, "InvalidProviderToken");
        let Some(header) = header else {
            return if self.certificate_topic.is_some() {
                Ok(())
            } else {
                Err((403, "MissingProviderToken"))
            };
        };
        let mut verified = self.current.iter().chain(&self.previous);
        let known = verified.find(|token| token.header == header).map(|token| token.issued_at);
        let issued_at = known.or_else(|| key.verify(header)).ok_or(INVALID)?;
        *token_issued_at = Some(issued_at);
        match now.saturating_sub(issued_at) {
            age if age > TOKEN_LIFETIME_S => Err((403, "ExpiredProviderToken")),
            age if age < -CLOCK_SKEW_S => Err(INVALID),
            _ if known.is_some() => Ok(()),
            _ => self.adopt(Token { header: header.clone(), issued_at }, now),
        }
    }

    fn adopt(&mut self, token: Token, now: i64) -> Result<(), Rejection> {
        if self
            .updated_at
            .is_some_and(|updated_at| now.saturating_sub(updated_at) < MIN_UPDATE_INTERVAL_S)
        {
            return Err((429, "TooManyProviderTokenUpdates"));
        }
        self.previous = self.current.replace(token);
        // A connection's first token is not an update.
        self.updated_at = self.previous.is_some().then_some(now);
        Ok(())
    }
}
