//! Verifies JSON Web Tokens.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use ring::signature::UnparsedPublicKey;
use serde::{Deserialize, de::DeserializeOwned};

/// How far a token's `iat` may be ahead of the provider's clock.
pub(crate) const CLOCK_SKEW_S: i64 = 300;

pub(crate) type PublicKey = UnparsedPublicKey<Vec<u8>>;

#[derive(Deserialize)]
pub(crate) struct Header {
    pub alg: String,
    pub kid: Option<String>,
}

/// The header and claims of a well-formed token that `key` signed.
pub(crate) fn verify<Claims: DeserializeOwned>(
    token: &str,
    key: &PublicKey,
) -> Option<(Header, Claims)> {
    let (signed, signature) = token.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    Some((
        serde_json::from_slice(&decode(header)?).ok()?,
        serde_json::from_slice(&decode(claims)?).ok()?,
    ))
}

/// Clients in production use send padding (yup-oauth2) and the standard alphabet (a2), so the real services take both.
fn decode(part: &str) -> Option<Vec<u8>> {
    BASE64_URL_SAFE_NO_PAD
        .decode(part.trim_end_matches('=').replace('+', "-").replace('/', "_"))
        .ok()
}
