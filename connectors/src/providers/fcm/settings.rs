//! The settings of one Firebase project.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Result, bail};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Rate, Span};
use serde::Deserialize;
use url::Url;

use crate::providers::{Provider, settings::Account};

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FcmSettings {
    /// A service account's key, as JSON.
    pub key_file: PathBuf,
    /// Needed only if it is not the service account's own project.
    pub project_id: Option<String>,
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    /// For one request.
    pub timeout: Option<Span>,
    /// The most that one worker opens.
    pub connections: Option<NonZeroUsize>,
}

#[async_trait]
impl Account for FcmSettings {
    fn channel(&self) -> Channel {
        Channel::Fcm
    }

    fn quota(&self) -> Rate {
        Rate::per_second(600_000.0 / 60.0)
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        bail!("this build has no FCM client")
    }

    async fn check(&self) -> Result<String> {
        bail!("this build has no FCM client")
    }
}
