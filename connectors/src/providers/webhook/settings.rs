//! The settings of one webhook.

use std::{collections::BTreeMap, num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Secret, Span};
use bytes::Bytes;
use http::{
    HeaderMap, HeaderName, Method,
    header::{CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING},
};
use serde::Deserialize;
use url::Url;

use super::{Format, Webhook, signature::Signer, template::Template};
use crate::providers::{
    Erased, Provider, bearer::secret_header, http1::Http1, in_words, limits::Limits,
    settings::Account, slots::Slots,
};

/// A gateway may be a small server.
const DEFAULT_CONNECTIONS: usize = 64;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WebhookSettings {
    /// A chat's URL is often its credential.
    pub endpoint: Secret,
    /// `whsec_`, then the signing key in base64.
    pub secret: Secret,
    pub channel: Channel,
    #[serde(default)]
    pub format: Format,
    pub template: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, Secret>,
    /// The status by which the service says that an address is gone.
    pub dead_status: Option<u16>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<Span>,
    pub connections: Option<NonZeroUsize>,
}

impl WebhookSettings {
    fn client(&self) -> Result<Webhook> {
        let url = (self.endpoint.expose().parse::<Url>().ok())
            .filter(|url| matches!(url.scheme(), "http" | "https"))
            .context("`endpoint` must be an http:// or https:// URL")?;
        ensure!(
            !url.authority().contains('@'),
            "`endpoint` takes no user name; put `authorization` in `headers`"
        );
        ensure!(
            self.dead_status.is_none_or(|status| (400..500).contains(&status)),
            "`dead_status` is from 400 to 499"
        );
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        Ok(Webhook {
            http: Http1::new(self.ca_file.as_deref(), limits)?,
            slots: Slots::new(limits.connections),
            url,
            channel: self.channel,
            headers: self.headers()?,
            template: Template::new(self.template.as_deref(), self.format)?,
            dead_status: self.dead_status,
            signer: Signer::new(&self.secret)?,
        })
    }

    fn headers(&self) -> Result<HeaderMap> {
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, self.format.content_type())]);
        for (name, value) in &self.headers {
            let header = (name.parse::<HeaderName>().ok())
                .zip(secret_header(value.expose().into()).ok())
                .with_context(|| {
                    format!("`headers`: `{name}` is not a name with one line of text")
                })?;
            let (name, value) = header;
            ensure!(
                ![CONTENT_LENGTH, TRANSFER_ENCODING].contains(&name)
                    && !name.as_str().starts_with("webhook-"),
                "`headers`: Bellwire sets `{name}` itself"
            );
            headers.insert(name, value);
        }
        Ok(headers)
    }
}

#[async_trait]
impl Account for WebhookSettings {
    fn channel(&self) -> Channel {
        self.channel
    }

    fn files(&self) -> Vec<&PathBuf> {
        self.ca_file.iter().collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?)))
    }

    /// Any POST might notify somebody.
    async fn check(&self) -> Result<String> {
        let Webhook { http, url, .. } = self.client()?;
        let server = url.authority().to_owned();
        let reply = http.exchange(Method::OPTIONS, url, HeaderMap::new(), Bytes::new()).await;
        let answer = reply.map_err(in_words).with_context(|| server.clone())?.status_in_words();
        Ok(format!("the template renders, and {server} answers ({answer} for OPTIONS)"))
    }
}
