//! Access tokens for a service account.

use std::{fs, path::Path, time::Duration};

use anyhow::{Context, Result, anyhow, ensure};
use bellwire_schemas::{Fault, Millis, Reason};
use fcm_v1::auth::{Authenticator, ServiceAccountKey};
use http::{HeaderValue, Uri};
use ring::signature::RsaKeyPair;
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use tokio::net::TcpStream;

use crate::providers::{bearer::secret_header, renewal::Issuer};

const SCOPE: &str = "https://www.googleapis.com/auth/firebase.messaging";

pub struct ServiceAccount {
    key: ServiceAccountKey,
    token_uri: Uri,
}

impl Issuer for ServiceAccount {
    type Credential = HeaderValue;

    const NAME: &str = "token_uri";
    const LONGEST_LIFE: Duration = Duration::from_hours(1);

    async fn issue(&self) -> Result<(HeaderValue, Option<Millis>), Fault> {
        // An authenticator cannot be made to drop the token that it holds, so each is used once.
        let authenticator = Authenticator::service_account::<&str>(self.key.clone()).await;
        let Ok(token) = authenticator.map_err(|_| refused())?.token(&[SCOPE]).await else {
            return Err(self.cause_of_failure().await);
        };
        let header = secret_header(format!("Bearer {}", token.token().ok_or_else(refused)?));
        let expires_at = token.expiration_time().map(|time| Millis(time.unix_timestamp() * 1000));
        Ok((header.map_err(|_| refused())?, expires_at))
    }
}

impl ServiceAccount {
    /// The authenticator gives no cause for a failure, and panics on a bad URI or with no root
    /// certificates, so all that can be checked is checked here.
    pub fn read(key_file: &Path) -> Result<Self> {
        let key: ServiceAccountKey = serde_json::from_slice(&fs::read(key_file)?).map_err(|_| {
            anyhow!(
                "it is not a service account's key: JSON with `client_email`, `private_key` and \
                 `token_uri`"
            )
        })?;
        let private_key = PrivatePkcs8KeyDer::from_pem_slice(key.private_key.as_bytes());
        ensure!(
            private_key.is_ok_and(|key| RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()).is_ok()),
            "its `private_key` is not an RSA key in PKCS #8 PEM"
        );
        let token_uri = (key.token_uri.parse::<Uri>().ok())
            .filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
            .context("its `token_uri` is not an HTTP URL")?;
        ensure!(
            !rustls_native_certs::load_native_certs().certs.is_empty(),
            "using it needs the system's root certificates; install the ca-certificates package"
        );
        Ok(Self { key, token_uri })
    }

    pub fn project_id(&self) -> Option<&str> {
        self.key.project_id.as_deref()
    }

    async fn cause_of_failure(&self) -> Fault {
        let uri = &self.token_uri;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port =
            uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        match TcpStream::connect((host, port)).await {
            Ok(_) => refused(),
            Err(error) => Self::unreachable(&error.to_string()),
        }
    }
}

fn refused() -> Fault {
    let detail = "token_uri gave no access token; check that the key is active and the clock right";
    Fault::new(Reason::ProviderMisconfigured, detail)
}
