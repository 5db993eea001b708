//! The settings of one Windows app.

use std::{future::poll_fn, num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Secret, Span};
use serde::Deserialize;
use url::{Url, form_urlencoded::Serializer};

use super::{Wns, credentials::App};
use crate::providers::{
    Client, Erased, Provider, explain,
    http::{check_url, https_url},
    http1::Http1,
    limits::Limits,
    renewal::Renewal,
    settings::Account,
    slots::Slots,
};

/// At 50 ms a request, room for 18,000 bulk messages a second.
const DEFAULT_CONNECTIONS: usize = 1024;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WnsSettings {
    /// The package SID, or with `tenant` the Entra app's id.
    pub client_id: String,
    pub client_secret: Secret,
    /// Chooses the Windows App SDK's flow.
    pub tenant: Option<String>,
    pub token_endpoint: Option<Url>,
    /// Where requests go in place of each channel's own host.
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<Span>,
    pub connections: Option<NonZeroUsize>,
}

impl WnsSettings {
    fn client(&self) -> Result<Wns> {
        let (default, scope) = match &self.tenant {
            None => ("https://login.live.com/accesstoken.srf".into(), "notify.windows.com"),
            Some(tenant) => {
                let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-.".contains(c);
                ensure!(
                    !tenant.is_empty() && tenant.chars().all(is_allowed),
                    "`tenant` must be the directory's id or domain"
                );
                let url = format!("https://login.microsoftonline.com/{tenant}/oauth2/v2.0/token");
                (url, "https://wns.windows.com/.default")
            }
        };
        if let Some(url) = &self.endpoint {
            check_url("endpoint", url, &["https"])?;
        }
        let form = Serializer::new(String::new())
            .append_pair("grant_type", "client_credentials")
            .append_pair("client_id", &self.client_id)
            .append_pair("client_secret", self.client_secret.expose())
            .append_pair("scope", scope)
            .finish();
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        let http = Http1::new(self.ca_file.as_deref(), limits)?;
        let token_endpoint = https_url("token_endpoint", self.token_endpoint.as_ref(), &default)?;
        let app = App { http: http.clone(), token_endpoint, form: form.into() };
        Ok(Wns {
            http,
            slots: Slots::new(limits.connections),
            tokens: Renewal::new(app, limits.timeout),
            endpoint: self.endpoint.clone(),
        })
    }
}

#[async_trait]
impl Account for WnsSettings {
    fn channel(&self) -> Channel {
        Channel::Wns
    }

    fn files(&self) -> Vec<&PathBuf> {
        self.ca_file.iter().collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?)))
    }

    async fn check(&self) -> Result<String> {
        let mut client = self.client()?;
        poll_fn(|cx| client.poll_warm(cx)).await.or_else(|verdict| explain(verdict).map(drop))?;
        Ok("the credentials give an access token for WNS".into())
    }
}
