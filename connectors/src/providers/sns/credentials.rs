//! AWS credentials, and signing with them. They are fetched ahead of a request, so that nothing
//! waits after the last check.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::bail;
use aws_config::{
    default_provider::credentials::DefaultCredentialsChain, provider_config::ProviderConfig,
};
use aws_sdk_sns::config::{BehaviorVersion, Credentials, ProvideCredentials, Region};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_runtime_api::client::identity::Identity;
use bellwire_schemas::{Fault, Millis, Reason, Secret};
use http::{HeaderMap, header::CONTENT_TYPE};
use url::Url;

use crate::providers::{bearer::secret_header, http1::FORM, renewal::Issuer};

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

/// The headers of a form that is posted to SNS.
pub fn signed_headers(
    identity: &Identity,
    region: &str,
    url: &Url,
    body: &[u8],
) -> anyhow::Result<HeaderMap> {
    let (kind, mut headers) = (FORM, HeaderMap::with_capacity(8));
    let params = SigningParams::builder()
        .identity(identity)
        .region(region)
        .name("sns")
        .time(SystemTime::now())
        .settings(SigningSettings::default())
        .build()?;
    let signed = [("content-type", kind.to_str()?)].into_iter();
    let request = SignableRequest::new("POST", url.as_str(), signed, SignableBody::Bytes(body))?;
    let (added, _) = sign(request, &params.into())?.into_parts().0.into_parts();
    for header in added {
        headers.insert(header.name(), secret_header(header.value().into())?);
    }
    headers.insert(CONTENT_TYPE, kind);
    Ok(headers)
}

pub struct Keys {
    pub region: Region,
    /// Absent: wherever the SDK looks by default.
    pub keys: Option<Credentials>,
}

impl Keys {
    /// A chain keeps what it has read from files, so each is used once.
    async fn ask_default_chain(&self) -> Result<Credentials, Fault> {
        let chain = default_chain(Some(&self.region)).await;
        chain.provide_credentials().await.map_err(|error| {
            Fault::new(Reason::ProviderMisconfigured, &format!("{}: {error}", Self::NAME))
        })
    }
}

impl Issuer for Keys {
    type Credential = Identity;

    const NAME: &str = "AWS credentials";
    const LONGEST_LIFE: Duration = Duration::from_hours(1);

    async fn issue(&self) -> Result<(Identity, Option<Millis>), Fault> {
        let credentials = match &self.keys {
            Some(keys) => keys.clone(),
            None => self.ask_default_chain().await?,
        };
        let expiry = credentials.expiry().and_then(|at| at.duration_since(UNIX_EPOCH).ok());
        Ok((credentials.into(), expiry.map(|since_epoch| Millis(0) + since_epoch)))
    }
}
