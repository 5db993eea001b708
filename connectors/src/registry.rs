//! A schema registry with Confluent's API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use schema_registry_converter::{
    async_impl::schema_registry::{SrSettings, get_all_subjects, get_schema_by_id, post_schema},
    error::SRCError,
    schema_registry_common::{SchemaType, SuppliedSchema},
};
use url::Url;

/// The registry's code for an id that it does not have. Any other 404 may be a wrong URL.
const SCHEMA_NOT_FOUND: &str = "40403";

#[derive(Clone)]
pub struct Registry(SrSettings);

impl Registry {
    /// A user and password in the URL are sent as basic authentication.
    pub fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).context("kafka.schema_registry is not a URL")?;
        let client =
            reqwest::Client::builder().tls_backend_preconfigured(crate::tls::client_config(None)?);
        let settings = SrSettings::new_builder(url.as_str().trim_end_matches('/').to_owned())
            .set_timeout(Duration::from_secs(5))
            .build_with(client);
        Ok(Self(settings.map_err(describe)?))
    }

    /// `None` only if the registry itself says that there is no such schema.
    pub async fn schema(&self, id: u32) -> Result<Option<String>> {
        // Ids are signed, and a registry answers a larger one as it would a wrong URL.
        if i32::try_from(id).is_err() {
            return Ok(None);
        }
        match get_schema_by_id(id, &self.0).await {
            Ok(registered) => Ok(Some(registered.schema)),
            Err(error) if is_unknown_schema(&error) => Ok(None),
            Err(error) => Err(describe(error)),
        }
    }

    pub async fn register(&self, subject: String, avro_schema: &str) -> Result<u32> {
        let schema = SuppliedSchema::new(None, SchemaType::Avro, avro_schema.to_owned());
        Ok(post_schema(&self.0, subject, schema).await.map_err(describe)?.id)
    }

    pub async fn subjects(&self) -> Result<usize> {
        Ok(get_all_subjects(&self.0).await.map_err(describe)?.len())
    }
}

fn is_unknown_schema(error: &SRCError) -> bool {
    error.error.contains("status 404")
        && error.cause.as_ref().is_some_and(|cause| cause.contains(SCHEMA_NOT_FOUND))
}

fn describe(error: SRCError) -> anyhow::Error {
    anyhow!("schema registry: {}: {}", error.error, error.cause.unwrap_or_default())
}
