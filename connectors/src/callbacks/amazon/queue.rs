//! An SQS queue. A message that is received and not deleted comes back.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use aws_sdk_sqs::{
    Client, Config,
    config::{BehaviorVersion, Credentials, Region, retry::RetryConfig, timeout::TimeoutConfig},
    error::{ProvideErrorMetadata, SdkError},
    types::{DeleteMessageBatchRequestEntry, QueueAttributeName},
};
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore, rustls_provider::CryptoMode};
use tokio::sync::OnceCell;
use url::Url;

use crate::{
    callbacks::EventSettings,
    providers::{
        http::check_url,
        http1::root_cause,
        sns::{default_chain, static_keys},
    },
};

/// The most that SQS allows of each.
const LONG_POLL_SECONDS: i32 = 20;
const BATCH: i32 = 10;
/// Longer than verifying and storing a batch can take.
const HIDDEN_SECONDS: i32 = 60;
const USUAL_READERS: usize = 16;

pub struct Queue {
    pub url: Url,
    /// Each has one batch in hand at a time.
    pub readers: usize,
    config: Config,
    keys: Option<Credentials>,
    client: OnceCell<Client>,
}

pub struct Letter {
    pub body: String,
    receipt: String,
}

impl Queue {
    pub(super) fn new(url: &Url, topic_region: &str, settings: &EventSettings) -> Result<Self> {
        check_url("queues", url, &["https", "http"])?;
        let readers = settings.readers.map_or(USUAL_READERS, |it| it.get().into());
        ensure!(readers <= 256, "`readers` is at most 256");
        let named = url.domain().and_then(|host| host.strip_prefix("sqs.")?.split_once('.'));
        let region = named.map_or(topic_region, |(region, _)| region);

        let mut roots = TrustStore::default();
        if let Some(path) = &settings.ca_file {
            // The SDK would panic at a file that this refuses.
            crate::tls::extra_roots(Some(path))?;
            roots.add_pem_certificate(std::fs::read(path)?);
        }
        let http = aws_smithy_http_client::Builder::new()
            .tls_provider(Provider::Rustls(CryptoMode::Ring))
            .tls_context(TlsContext::builder().with_trust_store(roots).build()?)
            .build_https();
        let patience = Duration::from_secs(LONG_POLL_SECONDS as u64 + 10);
        let config = Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new(region.to_owned()))
            .endpoint_url(url.origin().ascii_serialization())
            .http_client(http)
            .retry_config(RetryConfig::disabled())
            .timeout_config(TimeoutConfig::builder().operation_timeout(patience).build())
            .build();
        let keys = static_keys(&settings.access_key_id, &settings.secret_access_key)?;
        Ok(Self { url: url.clone(), readers, config, keys, client: OnceCell::new() })
    }

    async fn client(&self) -> &Client {
        let connect = async || {
            let config = self.config.to_builder();
            let config = match self.keys.clone() {
                Some(keys) => config.credentials_provider(keys),
                None => config.credentials_provider(default_chain(self.config.region()).await),
            };
            Client::from_conf(config.build())
        };
        self.client.get_or_init(connect).await
    }

    /// Waits a while for the first, and may give none.
    pub async fn receive(&self) -> Result<Vec<Letter>> {
        let call = (self.client().await.receive_message().queue_url(self.url.as_str()))
            .max_number_of_messages(BATCH)
            .wait_time_seconds(LONG_POLL_SECONDS)
            .visibility_timeout(HIDDEN_SECONDS);
        let messages = call.send().await.map_err(in_words)?.messages.into_iter().flatten();
        Ok(messages
            .filter_map(|it| Some(Letter { body: it.body?, receipt: it.receipt_handle? }))
            .collect())
    }

    /// Takes some or all of one batch.
    pub async fn delete(&self, letters: Vec<Letter>) -> Result<()> {
        if letters.is_empty() {
            return Ok(());
        }
        let entries = letters.into_iter().enumerate().map(|(place, letter)| {
            let entry = DeleteMessageBatchRequestEntry::builder().id(place.to_string());
            entry.receipt_handle(letter.receipt).build()
        });
        let call = (self.client().await.delete_message_batch().queue_url(self.url.as_str()))
            .set_entries(Some(entries.collect::<Result<_, _>>()?));
        let failed = call.send().await.map_err(in_words)?.failed;
        failed.first().map_or(Ok(()), |it| Err(anyhow!("cannot delete a message: {}", it.code)))
    }

    /// Roughly how many messages wait. It changes nothing.
    pub async fn depth(&self) -> Result<String> {
        let name = QueueAttributeName::ApproximateNumberOfMessages;
        let call = self.client().await.get_queue_attributes().queue_url(self.url.as_str());
        let reply = call.attribute_names(name.clone()).send().await.map_err(in_words)?;
        reply.attributes.and_then(|mut all| all.remove(&name)).context("it gives no count")
    }
}

fn in_words<E: ProvideErrorMetadata + std::error::Error + 'static>(
    error: SdkError<E>,
) -> anyhow::Error {
    anyhow!(error.code().map_or_else(|| root_cause(&error).to_string(), str::to_owned))
}
