//! Access tokens for a service account.

use std::{
    fs,
    path::Path,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use anyhow::{Context as _, Result, anyhow, ensure};
use bellwire_schemas::{Fault, Millis, Reason, Verdict};
use fcm_v1::auth::{AccessToken, Authenticator, ServiceAccountKey};
use http::Uri;
use ring::signature::RsaKeyPair;
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use tokio::{net::TcpStream, task::JoinSet, time::timeout};

use crate::providers::{backoff::Backoff, bearer::Bearer, retry};

const SCOPE: &str = "https://www.googleapis.com/auth/firebase.messaging";
const USUAL_LIFE: Duration = Duration::from_hours(1);
/// Keeps a token that is born expired from being fetched again and again.
const LEAST_LIFE: Duration = Duration::from_secs(1);
/// The least time between two renewals that a 401 forces.
const TRIAL: Duration = Duration::from_mins(1);

/// Renews a token while it is still good, so that sends wait only for the first.
pub struct AccessTokens {
    account: Arc<ServiceAccount>,
    timeout: Duration,
    current: Option<Token>,
    /// Holds at most one.
    fetch: JoinSet<Result<(AccessToken, Millis), Fault>>,
    backoff: Backoff,
}

struct Token {
    bearer: Arc<Bearer>,
    renew_at: Millis,
    good_until: Millis,
}

struct ServiceAccount {
    key: ServiceAccountKey,
    token_uri: Uri,
}

impl AccessTokens {
    pub fn new(key_file: &Path, timeout: Duration) -> Result<Self> {
        let account = Arc::new(ServiceAccount::read(key_file)?);
        Ok(Self {
            account,
            timeout,
            current: None,
            fetch: JoinSet::new(),
            backoff: Backoff::default(),
        })
    }

    pub fn project_id(&self) -> Option<&str> {
        self.account.key.project_id.as_deref()
    }

    /// The token that `poll_ready` has just vouched for.
    pub fn current(&self) -> Result<Arc<Bearer>, Verdict> {
        let bearer = self.current.as_ref().map(|token| token.bearer.clone());
        bearer.ok_or_else(|| retry(Reason::ProviderUnreachable, "there is no access token yet"))
    }

    pub fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        let now = Millis::now();
        loop {
            if self.lasts(|token| now < token.renew_at) {
                return Poll::Ready(Ok(()));
            }
            let otherwise = match self.fetch.poll_join_next(cx) {
                Poll::Ready(Some(fetched)) => {
                    let fetched = fetched.unwrap_or_else(|_| Err(refused()));
                    if let Err(fault) = fetched.and_then(|(token, at)| self.adopt(&token, at)) {
                        self.backoff.fail(fault);
                    }
                    continue;
                }
                Poll::Ready(None) => match self.backoff.holding() {
                    Some(verdict) => Poll::Ready(Err(verdict)),
                    None => {
                        self.fetch.spawn(self.account.clone().fetch(self.timeout));
                        continue;
                    }
                },
                Poll::Pending => Poll::Pending,
            };
            let still_good = self.lasts(|token| now < token.good_until);
            return if still_good { Poll::Ready(Ok(())) } else { otherwise };
        }
    }

    fn lasts(&self, long_enough: impl Fn(&Token) -> bool) -> bool {
        self.current.as_ref().is_some_and(|token| long_enough(token) && !token.bearer.was_refused())
    }

    fn adopt(&mut self, fetched: &AccessToken, at: Millis) -> Result<(), Fault> {
        let expires_at = fetched.expiration_time().map(|time| Millis(time.unix_timestamp() * 1000));
        let life =
            expires_at.map_or(USUAL_LIFE, |time| time.since(at).clamp(LEAST_LIFE, USUAL_LIFE));
        let header = format!("Bearer {}", fetched.token().ok_or_else(refused)?);
        let previous = self.current.as_ref().map(|token| &*token.bearer);
        let bearer = Bearer::succeeding(previous, header, at, TRIAL).map_err(|_| refused())?;
        let (renew_at, good_until) = (at + life * 3 / 4, at + life * 59 / 60);
        self.current = Some(Token { bearer, renew_at, good_until });
        self.backoff = Backoff::default();
        Ok(())
    }
}

impl ServiceAccount {
    /// The authenticator gives no cause for a failure, and panics on a bad URI or with no root
    /// certificates, so all that can be checked is checked here.
    fn read(key_file: &Path) -> Result<Self> {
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

    async fn fetch(self: Arc<Self>, limit: Duration) -> Result<(AccessToken, Millis), Fault> {
        let fetched = timeout(limit, async {
            // An authenticator cannot be made to drop the token that it holds, so each is used once.
            let authenticator = Authenticator::service_account::<&str>(self.key.clone()).await;
            match authenticator.map_err(|_| refused())?.token(&[SCOPE]).await {
                Ok(token) => Ok((token, Millis::now())),
                Err(_) => Err(self.cause_of_failure().await),
            }
        });
        fetched.await.unwrap_or_else(|_| Err(unreachable("timed out")))
    }

    async fn cause_of_failure(&self) -> Fault {
        let uri = &self.token_uri;
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']);
        let port =
            uri.port_u16().unwrap_or(if uri.scheme_str() == Some("http") { 80 } else { 443 });
        match TcpStream::connect((host, port)).await {
            Ok(_) => refused(),
            Err(error) => unreachable(&error.to_string()),
        }
    }
}

fn refused() -> Fault {
    let detail = "token_uri gave no access token; check that the key is active and the clock right";
    Fault::new(Reason::ProviderMisconfigured, detail)
}

fn unreachable(cause: &str) -> Fault {
    Fault::new(Reason::ProviderUnreachable, &format!("token_uri: {cause}"))
}
