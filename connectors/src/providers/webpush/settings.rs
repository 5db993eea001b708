//! The settings of one VAPID key.

use std::{iter, num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Span};
use serde::Deserialize;
use url::Url;

use super::{Webpush, vapid::Vapid};
use crate::providers::{
    Erased, Provider, http::check_url, http1::Http1, limits::Limits, settings::Account,
    slots::Slots,
};

const DEFAULT_CONNECTIONS: usize = 512;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebpushSettings {
    /// A P-256 private key in PEM.
    pub key_file: PathBuf,
    /// How a push service can reach the sender: a `mailto:` or `https:` URL.
    pub subject: String,
    /// An origin that subscriptions may name, besides the known push services.
    pub endpoint: Option<Url>,
    /// More such origins.
    #[serde(default)]
    pub origins: Vec<Url>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<Span>,
    pub connections: Option<NonZeroUsize>,
}

impl WebpushSettings {
    fn client(&self) -> Result<Webpush> {
        let is_contact = |url: Url| matches!(url.scheme(), "mailto" | "https");
        ensure!(
            self.subject.parse().is_ok_and(is_contact) && !self.subject.contains(' '),
            "`subject` must be a mailto: or https: URL, such as mailto:push@example.com"
        );
        let mut extra_origins = Vec::new();
        for (key, urls) in [("endpoint", self.endpoint.as_slice()), ("origins", &self.origins)] {
            for url in urls {
                check_url(key, url, &["https"])?;
                extra_origins.push(url.origin());
            }
        }
        let vapid = Vapid::new(&self.key_file, &self.subject)
            .with_context(|| format!("key_file {}", self.key_file.display()))?;
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        let http = Http1::new(self.ca_file.as_deref(), limits)?;
        Ok(Webpush { http, slots: Slots::new(limits.connections), vapid, extra_origins })
    }
}

#[async_trait]
impl Account for WebpushSettings {
    fn channel(&self) -> Channel {
        Channel::Webpush
    }

    fn files(&self) -> Vec<&PathBuf> {
        iter::once(&self.key_file).chain(&self.ca_file).collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?)))
    }

    /// A push service answers only for a subscription, so no request is made.
    async fn check(&self) -> Result<String> {
        let key = self.client()?.vapid.public_key;
        Ok(format!("the key is usable; pages subscribe with the applicationServerKey {key}"))
    }
}
