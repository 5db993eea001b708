//! The settings of one app at APNs.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, bail};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Secret, Span};
use serde::Deserialize;
use url::Url;

use crate::providers::{Provider, settings::Account};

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

#[async_trait]
impl Account for ApnsSettings {
    fn channel(&self) -> Channel {
        Channel::Apns
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        bail!("this build has no APNs client")
    }

    async fn check(&self) -> Result<String> {
        bail!("this build has no APNs client")
    }
}
