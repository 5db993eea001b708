//! The settings of one Firebase project.

use std::{iter, num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Rate, Span};
use serde::Deserialize;
use url::Url;

use super::{Fcm, credentials::ServiceAccount, payload::Template};
use crate::{
    providers::{
        Erased, Provider,
        http2::{Endpoint, Pool},
        limits::Limits,
        probe,
        renewal::Renewal,
        settings::Account,
    },
    tls,
};

/// FCM allows 100 streams on each.
const DEFAULT_CONNECTIONS: usize = 64;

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

impl FcmSettings {
    /// The client, and the project that it sends for.
    fn client(&self) -> Result<(Fcm, String)> {
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        let account = ServiceAccount::read(&self.key_file)
            .with_context(|| format!("key_file {}", self.key_file.display()))?;
        let project = (self.project_id.as_deref().or(account.project_id()))
            .context("the key file names no project, so set `project_id`")?
            .to_owned();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.:".contains(c);
        ensure!(
            !project.is_empty() && project.chars().all(is_allowed),
            "`{project}` is not a Firebase project id"
        );
        let tls = tls::client_config(self.ca_file.as_deref())?;
        let endpoint =
            Endpoint::new(self.endpoint.as_ref(), "https://fcm.googleapis.com", tls, limits)?;
        let path = format!("{}/v1/projects/{project}/messages:send", endpoint.base_path).parse()?;
        let tokens = Renewal::new(account, limits.timeout);
        Ok((Fcm { pool: Pool::new(endpoint), path, tokens }, project))
    }
}

#[async_trait]
impl Account for FcmSettings {
    fn channel(&self) -> Channel {
        Channel::Fcm
    }

    fn quota(&self) -> Rate {
        Rate::per_minute(600_000.0)
    }

    fn files(&self) -> Vec<&PathBuf> {
        iter::once(&self.key_file).chain(&self.ca_file).collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?.0)))
    }

    async fn check(&self) -> Result<String> {
        let (client, project) = self.client()?;
        let server = format!("FCM at {}", client.pool.endpoint());
        let answer = probe(client, Template::dry_run(), "bellwire-check").await;
        let answer = answer.with_context(|| server.clone())?;
        Ok(format!(
            "{server} lets the service account send for {project} ({answer} for a dry run to no device)"
        ))
    }
}
