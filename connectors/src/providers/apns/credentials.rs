//! The two ways to prove who is sending: signed tokens, or a client certificate.

use std::{fs, path::Path, sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use bellwire_schemas::{Millis, Verdict};
use openssl::{
    ec::EcKey,
    ecdsa::EcdsaSig,
    nid::Nid,
    pkcs12::Pkcs12,
    pkey::{PKey, Private},
    provider::Provider,
    sha::sha256,
    x509::X509,
};
use rustls::{
    ClientConfig,
    pki_types::PrivateKeyDer,
    sign::{CertifiedKey, SingleCertAndKey},
};
use serde_json::json;

use crate::providers::{bearer::Bearer, misconfigured};

/// APNs refuses a connection's token that changes sooner than this.
const LEAST_LIFE: Duration = Duration::from_mins(20);
/// APNs refuses a token older than an hour; the rest is a margin for clocks that differ.
const MOST_LIFE: Duration = Duration::from_mins(50);

/// A connection takes up a token under 20 minutes old and keeps it to the age of 50, so it holds
/// each for at least 30. With one token for all, a connection that came to it late would be seen to
/// change it early.
pub struct Tokens {
    key: EcKey<Private>,
    key_id: String,
    team_id: String,
    newest: Option<Arc<Bearer>>,
}

impl Tokens {
    pub fn new(key_file: &Path, key_id: &str, team_id: &str) -> Result<Self> {
        // Given no passphrase at all, OpenSSL would ask for one on the terminal.
        let key = PKey::private_key_from_pem_passphrase(&fs::read(key_file)?, b"")
            .and_then(|key| key.ec_key())
            .ok()
            .filter(|key| key.group().curve_name() == Some(Nid::X9_62_PRIME256V1))
            .context("it is not a P-256 private key in PEM, like the .p8 files from Apple")?;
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
        let header = BASE64.encode(json!({"alg": "ES256", "kid": self.key_id}).to_string());
        let claims = BASE64.encode(json!({"iss": self.team_id, "iat": now.0 / 1000}).to_string());
        let signed = format!("{header}.{claims}");
        let signature = EcdsaSig::sign(&sha256(signed.as_bytes()), &self.key)?;
        let signature = [signature.r().to_vec_padded(32)?, signature.s().to_vec_padded(32)?];
        let value = format!("bearer {signed}.{}", BASE64.encode(signature.concat()));
        Ok(Bearer::succeeding(self.newest.as_deref(), value, now, LEAST_LIFE)?)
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
