//! Calls to the sender's own backend: a campaign's webhook and its health URL.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::Serialize;

#[derive(Clone)]
pub struct Hooks(reqwest::Client);

impl Hooks {
    pub fn new() -> Result<Self> {
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(crate::tls::client_config(None)?)
            .redirect(reqwest::redirect::Policy::none());
        Ok(Self(client.build()?))
    }

    pub async fn post(&self, url: &str, body: &impl Serialize) -> Result<()> {
        call(self.0.post(url).json(body).timeout(Duration::from_secs(5))).await
    }

    /// How long a successful answer took.
    pub async fn probe(&self, url: &str, timeout: Duration) -> Result<Duration> {
        let began = Instant::now();
        call(self.0.get(url).timeout(timeout)).await.map(|()| began.elapsed())
    }
}

pub(crate) async fn call(request: reqwest::RequestBuilder) -> Result<()> {
    // The URL may hold a token.
    let status = request.send().await.map_err(reqwest::Error::without_url)?.status();
    ensure!(status.is_success(), "it answered {status}");
    Ok(())
}

/// Only `http` and `https` with a host.
pub fn is_callable(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https") && url.has_host())
}
