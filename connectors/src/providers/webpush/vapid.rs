//! The tokens by which push services know the sender (RFC 8292).

use std::{
    path::Path,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use anyhow::Result;
use bellwire_schemas::{Millis, Verdict};
use foldhash::HashMap;
use http::HeaderValue;
use serde_json::json;
use url::Origin;

use crate::providers::{
    bearer::{Bearer, secret_header},
    es256::Es256,
    misconfigured,
    renewal::TRIAL,
};

/// Half of what is allowed, and twice what is used, so clocks may be hours apart.
const LIFE: Duration = Duration::from_hours(12);
/// Subscriptions can name any number of hosts under a service's domain.
const MOST_ORIGINS: usize = 1024;

pub struct Vapid {
    key: Es256,
    /// What a page passes to `subscribe` as `applicationServerKey`.
    pub public_key: String,
    subject: String,
    tokens: HashMap<Origin, Arc<Bearer<Token>>>,
}

pub struct Token {
    pub header: HeaderValue,
    /// Its push service has accepted a message with it.
    pub proven: AtomicBool,
}

impl Vapid {
    pub fn new(key_file: &Path, subject: &str) -> Result<Self> {
        let key = Es256::read(key_file)?;
        let public_key = key.public_key()?;
        Ok(Self { key, public_key, subject: subject.into(), tokens: HashMap::default() })
    }

    pub fn token(&mut self, origin: Origin, now: Millis) -> Result<Arc<Bearer<Token>>, Verdict> {
        let held = self.tokens.get(&origin);
        if let Some(token) =
            held.filter(|it| now.since(it.issued_at) < LIFE / 2 && !it.was_refused())
        {
            return Ok(token.clone());
        }
        let header =
            self.sign(&origin, now).map_err(|_| misconfigured("the key could not sign a token"))?;
        let token = Token { header, proven: false.into() };
        let token = Bearer::succeeding(held.map(Arc::as_ref), token, now, TRIAL);
        if self.tokens.len() >= MOST_ORIGINS {
            self.tokens.clear();
        }
        self.tokens.insert(origin, token.clone());
        Ok(token)
    }

    fn sign(&self, origin: &Origin, now: Millis) -> Result<HeaderValue> {
        let (audience, expiry) = (origin.ascii_serialization(), (now + LIFE).0 / 1000);
        let claims = json!({"aud": audience, "exp": expiry, "sub": self.subject});
        let token = self.key.token(json!({"typ": "JWT", "alg": "ES256"}), claims)?;
        Ok(secret_header(format!("vapid t={token}, k={}", self.public_key))?)
    }
}
