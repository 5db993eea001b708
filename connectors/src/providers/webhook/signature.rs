//! The three headers of Standard Webhooks.

use anyhow::{Context, Result};
use aws_lc_rs::hmac::{self, HMAC_SHA256};
use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use bellwire_schemas::{Millis, Secret};
use http::HeaderMap;

/// As the specification asks.
const SHORTEST_KEY: usize = 24;
const TOLERANCE_SECONDS: u64 = 300;
const HEADERS: [&str; 3] = ["webhook-id", "webhook-timestamp", "webhook-signature"];

pub struct Signer(hmac::Key);

impl Signer {
    pub fn new(secret: &Secret) -> Result<Self> {
        let key = BASE64.decode(secret.expose().trim_start_matches("whsec_")).ok();
        let key = key.filter(|key| key.len() >= SHORTEST_KEY).context(
            "`secret` must be whsec_ and 24 or more random bytes in base64, as from \
             `openssl rand -base64 32`",
        )?;
        Ok(Self(hmac::Key::new(HMAC_SHA256, &key)))
    }

    pub fn sign(&self, headers: &mut HeaderMap, id: &str, now: Millis, body: &str) {
        let timestamp = (now.0 / 1000).to_string();
        let tag = hmac::sign(&self.0, [id, &timestamp, body].join(".").as_bytes());
        let signature = format!("v1,{}", BASE64.encode(tag));
        for (name, value) in HEADERS.into_iter().zip([id, &timestamp, &signature]) {
            headers.insert(name, value.parse().expect("ids, numbers and base64 are ASCII"));
        }
    }

    /// While a key is being changed there are several signatures, and any one will do.
    pub fn verify(&self, headers: &HeaderMap, body: &[u8], now: Millis) -> bool {
        let [Some(id), Some(timestamp), Some(signatures)] =
            HEADERS.map(|name| headers.get(name)?.to_str().ok())
        else {
            return false;
        };
        let signed = [id.as_bytes(), timestamp.as_bytes(), body].join(&b'.');
        let mut tags = signatures.split(' ').filter_map(|it| it.strip_prefix("v1,")).take(8);
        timestamp.parse().is_ok_and(|at| (now.0 / 1000).abs_diff(at) <= TOLERANCE_SECONDS)
            && tags.any(|tag| {
                BASE64.decode(tag).is_ok_and(|tag| hmac::verify(&self.0, &signed, &tag).is_ok())
            })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_of_the_standard_webhooks_libraries_matches() {
        let signer = Signer::new(&Secret::new("whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw")).unwrap();
        let (mut headers, id) = (HeaderMap::new(), "msg_p5jXN8AQM9LWM0D4loKWxJek");
        signer.sign(&mut headers, id, Millis(1_614_265_330_999), r#"{"test": 2432232314}"#);
        assert_eq!(headers["webhook-signature"], "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=");
        assert_eq!(headers["webhook-timestamp"], "1614265330");

        let verifies = |body: &str, second: i64| {
            signer.verify(&headers, body.as_bytes(), Millis(second * 1000))
        };
        assert!(verifies(r#"{"test": 2432232314}"#, 1_614_265_630));
        assert!(!verifies(r#"{"test": 2432232314}"#, 1_614_265_631));
        assert!(!verifies(r#"{"test": 2432232315}"#, 1_614_265_330));
    }
}
