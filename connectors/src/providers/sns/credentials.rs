//! An SDK client for each set of credentials.
//!
//! Left to itself the SDK would fetch them inside a request, after the last check.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::bail;
use aws_config::{
    default_provider::credentials::DefaultCredentialsChain, provider_config::ProviderConfig,
};
use aws_sdk_sns::{
    Client, Config,
    config::{BehaviorVersion, Credentials, ProvideCredentials, Region},
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use bellwire_schemas::{Fault, Millis, Reason, Secret};

use crate::providers::renewal::Issuer;

pub fn static_keys(
    id: &Option<String>,
    key: &Option<Secret>,
) -> anyhow::Result<Option<Credentials>> {
    match (id, key) {
        (Some(id), Some(key)) => {
            Ok(Some(Credentials::new(id, key.expose(), None, None, "settings")))
        }
        (None, None) => Ok(None),
        _ => bail!("give both `access_key_id` and `secret_access_key`, or neither"),
    }
}

pub async fn default_chain(region: Option<&Region>) -> DefaultCredentialsChain {
    let http = aws_smithy_http_client::Builder::new()
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build_https();
    let config = ProviderConfig::without_region()
        .with_behavior_version(Some(BehaviorVersion::latest()))
        .with_http_client(http);
    let chain = DefaultCredentialsChain::builder().configure(config);
    chain.region(region.cloned()).build().await
}

pub struct Clients {
    /// All but the credentials.
    pub config: Config,
    /// Absent: wherever the SDK looks by default.
    pub keys: Option<Credentials>,
}

impl Clients {
    /// A chain keeps what it has read from files, so each is used once.
    async fn ask_default_chain(&self) -> Result<Credentials, Fault> {
        let chain = default_chain(self.config.region()).await;
        chain.provide_credentials().await.map_err(|error| {
            Fault::new(Reason::ProviderMisconfigured, &format!("{}: {error}", Self::NAME))
        })
    }
}

impl Issuer for Clients {
    type Credential = Client;

    const NAME: &str = "AWS credentials";
    const LONGEST_LIFE: Duration = Duration::from_hours(1);

    async fn issue(&self) -> Result<(Client, Option<Millis>), Fault> {
        let credentials = match &self.keys {
            Some(keys) => keys.clone(),
            None => self.ask_default_chain().await?,
        };
        let expiry = credentials.expiry().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        let config = self.config.to_builder().credentials_provider(credentials).build();
        Ok((Client::from_conf(config), expiry.map(|since_epoch| Millis(0) + since_epoch)))
    }
}
