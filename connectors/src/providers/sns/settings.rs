//! The settings of one AWS account in one region.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use aws_sdk_sns::config::{
    Region,
    endpoint::{DefaultResolver, Params, ResolveEndpoint},
};
use bellwire_schemas::{Channel, Secret, Span};
use futures_util::FutureExt;
use serde::Deserialize;
use url::Url;

use super::{Payload, Sns, credentials::Keys, static_keys};
use crate::providers::{
    Erased, Provider, http::check_url, http1::Http1, limits::Limits, probe, renewal::Renewal,
    settings::Account, slots::Slots,
};

/// At 50 ms a request, room for 18,000 bulk messages a second.
const DEFAULT_CONNECTIONS: usize = 1024;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SnsSettings {
    pub region: String,
    #[serde(default)]
    pub channel: SnsChannel,
    /// With neither key, the SDK's default chain is asked.
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<Secret>,
    /// For SMS.
    pub sender_id: Option<String>,
    /// For SMS.
    pub origination_number: Option<String>,
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<Span>,
    pub connections: Option<NonZeroUsize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SnsChannel {
    /// Platform endpoints.
    #[default]
    Sns,
    Sms,
}

impl SnsSettings {
    fn url(&self) -> Result<Url> {
        if let Some(url) = &self.endpoint {
            // A signed request gives no key away, and emulators have no TLS.
            check_url("endpoint", url, &["https", "http"])?;
            return Ok(url.clone());
        }
        let (rules, params) =
            (DefaultResolver::new(), Params::builder().region(&self.region).build()?);
        let found = rules.resolve_endpoint(&params).now_or_never().and_then(Result::ok);
        Ok(found.context("SNS has no endpoint in `region`")?.url().parse()?)
    }

    fn client(&self) -> Result<Sns> {
        let is_allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-');
        ensure!(
            self.region.contains('-') && self.region.chars().all(is_allowed),
            "`region` must be an AWS region, such as us-east-1"
        );
        let keys = static_keys(&self.access_key_id, &self.secret_access_key)?;
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        let region = Region::new(self.region.clone());
        Ok(Sns {
            http: Http1::new(self.ca_file.as_deref(), limits)?,
            url: self.url()?,
            credentials: Renewal::new(Keys { region, keys }, limits.timeout),
            slots: Slots::new(limits.connections),
            settings: self.clone(),
        })
    }
}

#[async_trait]
impl Account for SnsSettings {
    fn channel(&self) -> Channel {
        match self.channel {
            SnsChannel::Sns => Channel::Sns,
            SnsChannel::Sms => Channel::Sms,
        }
    }

    fn files(&self) -> Vec<&PathBuf> {
        self.ca_file.iter().collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?)))
    }

    async fn check(&self) -> Result<String> {
        let server = format!("SNS in {}", self.region);
        let answer = probe(self.client()?, Payload::Probe, "").await;
        let answer = answer.with_context(|| server.clone())?;
        Ok(format!("{server} takes the credentials ({answer} for a message with no destination)"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_has_its_partitions_host() {
        for (region, url) in [
            ("eu-west-1", "https://sns.eu-west-1.amazonaws.com/"),
            ("cn-north-1", "https://sns.cn-north-1.amazonaws.com.cn/"),
        ] {
            let settings: SnsSettings = toml::from_str(&format!("region = '{region}'")).unwrap();
            assert_eq!(settings.url().unwrap().as_str(), url);
        }
    }
}
