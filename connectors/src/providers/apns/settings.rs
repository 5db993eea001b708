//! The settings of one app at APNs.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Secret, Span};
use serde::Deserialize;
use url::Url;

use super::{
    Apns,
    credentials::{Tokens, present_certificate},
    payload::Notification,
};
use crate::{
    providers::{
        Erased, Provider,
        http2::{Endpoint, Pool},
        limits::Limits,
        probe,
        settings::Account,
    },
    tls,
};

/// APNs allows about 1,000 streams on each.
const DEFAULT_CONNECTIONS: usize = 8;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApnsSettings {
    /// The app's bundle id.
    pub topic: String,
    /// The `.p8` signing key, which goes with `key_id` and `team_id`.
    pub key_file: Option<PathBuf>,
    pub key_id: Option<String>,
    pub team_id: Option<String>,
    /// In place of a signing key: a certificate with its private key, as PKCS #12 or PEM.
    pub certificate_file: Option<PathBuf>,
    pub certificate_password: Option<Secret>,
    #[serde(default)]
    pub environment: Environment,
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    /// For one request.
    pub timeout: Option<Span>,
    /// The most that one worker opens.
    pub connections: Option<NonZeroUsize>,
}

/// A device token is good in only one of the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Environment {
    #[default]
    Production,
    #[serde(alias = "sandbox")]
    Development,
}

impl ApnsSettings {
    fn client(&self) -> Result<Apns> {
        ensure!(
            !self.topic.is_empty() && self.topic.bytes().all(|byte| byte.is_ascii_graphic()),
            "`topic` must be the app's bundle id, such as com.example.app"
        );
        let mut tls = tls::client_config(self.ca_file.as_deref())?;
        let tokens = match (&self.key_file, &self.certificate_file) {
            (Some(path), None) => {
                let (Some(key_id), Some(team_id)) = (&self.key_id, &self.team_id) else {
                    bail!("`key_file` needs both `key_id` and `team_id`");
                };
                let tokens = Tokens::new(path, key_id, team_id);
                Some(tokens.with_context(|| format!("key_file {}", path.display()))?)
            }
            (None, Some(path)) => {
                let password = self.certificate_password.as_ref().map_or("", Secret::expose);
                present_certificate(&mut tls, path, password)
                    .with_context(|| format!("certificate_file {}", path.display()))?;
                None
            }
            _ => bail!("APNs needs one of `key_file` and `certificate_file`, and not both"),
        };
        let default = match self.environment {
            Environment::Production => "https://api.push.apple.com",
            Environment::Development => "https://api.sandbox.push.apple.com",
        };
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        let mut endpoint = Endpoint::new(self.endpoint.as_ref(), default, tls, limits)?;
        endpoint.one_stream_until_authorized = tokens.is_some();
        let pool = Pool::new(endpoint);
        Ok(Apns { pool, topic: self.topic.parse()?, tokens })
    }
}

#[async_trait]
impl Account for ApnsSettings {
    fn channel(&self) -> Channel {
        Channel::Apns
    }

    fn files(&self) -> Vec<&PathBuf> {
        [&self.key_file, &self.certificate_file, &self.ca_file].into_iter().flatten().collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?)))
    }

    async fn check(&self) -> Result<String> {
        let client = self.client()?;
        let server = format!("APNs at {}", client.pool.endpoint());
        let answer = probe(client, Notification::empty(), &"0".repeat(64)).await;
        let answer = answer.with_context(|| server.clone())?;
        Ok(format!(
            "{server} had no objection to the credentials ({answer} for an empty test request)"
        ))
    }
}
