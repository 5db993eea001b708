//! The two ways to prove who is sending: signed tokens, or a client certificate.

use std::{fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use bellwire_schemas::{Millis, Verdict};
use openssl::{
    pkcs12::Pkcs12,
    pkey::{PKey, Private},
    provider::Provider,
    x509::X509,
};
use rustls::{
    ClientConfig,
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};
use serde_json::json;

use crate::providers::{
    bearer::{Bearer, secret_header},
    es256::Es256,
    misconfigured,
};

/// APNs refuses a connection's token that changes sooner than this.
const LEAST_LIFE: Duration = Duration::from_mins(20);
/// APNs refuses a token older than an hour; the rest is a margin for clocks that differ.
const MOST_LIFE: Duration = Duration::from_mins(50);

/// A connection takes up a token under 20 minutes old and keeps it to the age of 50, so it holds
/// each for at least 30. With one token for all, a connection that came to it late would be seen to
/// change it early.
pub struct Tokens {
    key: Es256,
    key_id: String,
    team_id: String,
    newest: Option<Arc<Bearer>>,
}

impl Tokens {
    pub fn new(key_file: &Path, key_id: &str, team_id: &str) -> Result<Self> {
        let key = Es256::read(key_file)?;
        Ok(Self { key, key_id: key_id.into(), team_id: team_id.into(), newest: None })
    }

    /// The token for a connection that last presented `held`.
    pub fn present(
        &mut self,
        held: &mut Option<Arc<Bearer>>,
        now: Millis,
    ) -> Result<Arc<Bearer>, Verdict> {
        if let Some(token) = held.as_ref().filter(|it| now.since(it.issued_at) < MOST_LIFE) {
            return Ok(token.clone());
        }
        let token = match &self.newest {
            Some(it) if now.since(it.issued_at) < LEAST_LIFE && !it.was_refused() => it.clone(),
            _ => self.sign(now).map_err(|_| misconfigured("the key could not sign a token"))?,
        };
        self.newest = Some(token.clone());
        Ok(held.insert(token).clone())
    }

    /// HPACK sends the token in full with every request, so it holds nothing optional.
    fn sign(&self, now: Millis) -> Result<Arc<Bearer>> {
        let header = json!({"alg": "ES256", "kid": self.key_id});
        let token = self.key.token(header, json!({"iss": self.team_id, "iat": now.0 / 1000}))?;
        let value = secret_header(format!("bearer {token}"))?;
        Ok(Bearer::succeeding(self.newest.as_deref(), value, now, LEAST_LIFE))
    }
}

pub fn present_certificate(tls: &mut ClientConfig, file: &Path, password: &str) -> Result<()> {
    let bytes = fs::read(file)?;
    let (chain, key) = match X509::stack_from_pem(&bytes) {
        Ok(chain) if !chain.is_empty() => {
            (chain, PKey::private_key_from_pem_passphrase(&bytes, password.as_bytes()).ok())
        }
        _ => read_pkcs12(&bytes, password)?,
    };
    let key = key.context("it holds no private key, or none that `certificate_password` opens")?;
    let chain = chain.iter().map(|it| Ok(it.to_der()?.into())).collect::<Result<_>>()?;
    let key = PrivateKeyDer::Pkcs8(key.private_key_to_pkcs8()?.into());
    let identity = CertifiedKey::from_der(chain, key, tls.crypto_provider())
        .context("its private key does not go with its first certificate")?;
    tls.client_auth_cert_resolver = Arc::new(SingleCertAndKey::from(identity));
    Ok(())
}

fn read_pkcs12(bytes: &[u8], password: &str) -> Result<(Vec<X509>, Option<PKey<Private>>)> {
    let archive = Pkcs12::from_der(bytes)
        .map_err(|_| anyhow!("it is neither a PKCS #12 file nor a PEM certificate"))?;
    // Keychain Access encrypts with RC2, which OpenSSL 3 keeps in a module of its own.
    let _legacy = Provider::try_load(None, "legacy", true);
    let parts = archive.parse2(password).context("`certificate_password` does not open it")?;
    Ok((parts.cert.into_iter().chain(parts.ca.into_iter().flatten()).collect(), parts.pkey))
}
