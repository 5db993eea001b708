//! Events of SNS and SES, which SNS posts to us or puts on an SQS queue.

mod envelope;
mod events;
mod queue;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, ensure};
use envelope::Envelope;
pub(super) use events::{events, events_in_envelope};
use openssl::{
    pkey::{PKey, Public},
    x509::X509,
};
use parking_lot::Mutex;
pub use queue::{Letter, Queue};
use reqwest::Method;
use url::Url;

use super::{EventSettings, Format, Refusal, source::BAD_SIGNATURE};
use crate::providers::{http::check_url, http1::Http1, limits::Limits};

/// SNS waits 15 seconds for our answer.
const PATIENCE: Duration = Duration::from_secs(10);
const CERTIFICATES_KEPT: usize = 16;

pub struct Amazon {
    /// By ARN, the only server that may be asked for the topic's certificates and confirmations.
    topics: BTreeMap<String, Url>,
    pub queues: Vec<Queue>,
    raw: bool,
    http: Http1,
    /// By the certificate's URL.
    keys: Mutex<BTreeMap<String, PKey<Public>>>,
    /// Anybody can name a certificate, so only one is fetched at a time.
    fetching: tokio::sync::Mutex<()>,
}

/// A topic's region, and SNS's server there.
fn home(topic: &str) -> Option<(&str, Url)> {
    let ["arn", partition, "sns", region, _account, _name] = *topic.split(':').collect::<Vec<_>>()
    else {
        return None;
    };
    let china = if partition == "aws-cn" { ".cn" } else { "" };
    let plain = !region.is_empty() && region.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let server = format!("https://sns.{region}.amazonaws.com{china}").parse().ok()?;
    plain.then_some((region, server))
}

impl Amazon {
    pub(super) fn new(settings: EventSettings) -> Result<Self> {
        ensure!(!settings.topics.is_empty(), "`topics` must name at least one");
        if let Some(endpoint) = &settings.endpoint {
            check_url("endpoint", endpoint, &["https", "http"])?;
        }
        let (mut topics, mut region) = (BTreeMap::new(), "");
        for topic in &settings.topics {
            let server;
            (region, server) = home(topic).with_context(|| {
                format!("`topics`: `{topic}` is not like arn:aws:sns:us-east-1:123456789012:events")
            })?;
            topics.insert(topic.clone(), settings.endpoint.clone().unwrap_or(server));
        }
        let queues = settings.queues.iter().map(|url| Queue::new(url, region, &settings));
        let limits = Limits { timeout: PATIENCE / 2, connections: 1 };
        Ok(Self {
            topics,
            queues: queues.collect::<Result<_>>()?,
            raw: settings.raw,
            http: Http1::new(settings.ca_file.as_deref(), limits)?,
            keys: Mutex::default(),
            fetching: tokio::sync::Mutex::default(),
        })
    }

    /// Confirms a subscription, if that is what the envelope asks.
    pub(super) async fn verify(&self, body: &[u8]) -> Result<Option<Format>, Refusal> {
        let envelope = Envelope::read(body).ok_or(Refusal::Unproven("it is no signed envelope"))?;
        let server = (self.topics.get(envelope.topic_arn))
            .ok_or(Refusal::Unproven("the topic is not among the provider's events.topics"))?;
        if !envelope.is_signed_by(&self.key(server, &envelope.certificate_url).await?) {
            return Err(BAD_SIGNATURE);
        }
        if envelope.kind == "SubscriptionConfirmation" {
            self.fetch(pinned(server, envelope.subscribe_url.as_deref().unwrap_or_default())?)
                .await?;
            tracing::info!(topic = envelope.topic_arn, "confirmed a subscription");
        }
        Ok((envelope.kind == "Notification").then_some(Format::Sns))
    }

    pub async fn verify_queued(&self, body: &[u8]) -> Result<Option<Format>, Refusal> {
        if self.raw && Envelope::read(body).is_none() {
            return Ok(Some(Format::SnsRaw));
        }
        self.verify(body).await
    }

    async fn key(&self, server: &Url, certificate: &str) -> Result<PKey<Public>, Refusal> {
        let url = certificate_at(server, certificate)?;
        let known = || self.keys.lock().get(url.as_str()).cloned();
        if let Some(key) = known() {
            return Ok(key);
        }
        let busy = |_| Refusal::Unavailable("other certificates are being fetched".into());
        let _turn = tokio::time::timeout(PATIENCE / 2, self.fetching.lock()).await.map_err(busy)?;
        if let Some(key) = known() {
            return Ok(key);
        }
        let key = X509::from_pem(&self.fetch(url.clone()).await?).and_then(|it| it.public_key());
        let key = key.map_err(|_| Refusal::Unproven("the certificate cannot be read"))?;
        let mut keys = self.keys.lock();
        if keys.len() == CERTIFICATES_KEPT {
            keys.clear();
        }
        keys.insert(url.into(), key.clone());
        Ok(key)
    }

    /// The client follows no redirect.
    async fn fetch(&self, url: Url) -> Result<bytes::Bytes, Refusal> {
        let away = |why| Refusal::Unavailable(format!("SNS does not answer: {why}"));
        let reply = self.http.exchange(Method::GET, url, Default::default(), Default::default());
        let reply = reply.await.map_err(|fault| away(fault.detail.into()))?;
        match reply.status.as_u16() {
            200 => Ok(reply.body),
            429 | 500.. => Err(away(reply.status_in_words())),
            _ => Err(Refusal::Unproven("SNS does not serve a URL that the envelope names")),
        }
    }
}

fn pinned(server: &Url, url: &str) -> Result<Url, Refusal> {
    let url = Url::parse(url).ok();
    url.filter(|url| url.scheme() == server.scheme() && url.authority() == server.authority())
        .ok_or(Refusal::Unproven("the envelope names a URL that is not at its topic's SNS server"))
}

/// With a query, the server would take it for a call to its API and might echo a forger's text.
fn certificate_at(server: &Url, url: &str) -> Result<Url, Refusal> {
    let url = pinned(server, url)?;
    let name = url[url::Position::BeforePath..].strip_prefix("/SimpleNotificationService-");
    let plain = name.and_then(|it| it.strip_suffix(".pem")).is_some_and(|serial| {
        serial.len() <= 128 && serial.bytes().all(|byte| byte.is_ascii_alphanumeric())
    });
    plain.then_some(url).ok_or(Refusal::Unproven("the certificate's URL is not one that SNS uses"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_must_be_at_the_server_of_the_topics_own_region() {
        let (_, server) = home("arn:aws:sns:eu-west-1:123456789012:events").unwrap();
        let file = "SimpleNotificationService-0a1b.pem";
        let allowed = |url: &str| certificate_at(&server, &url.replace("FILE", file)).is_ok();
        assert!(allowed("https://sns.eu-west-1.amazonaws.com/FILE"));
        for url in [
            "http://sns.eu-west-1.amazonaws.com/FILE",
            "https://sns.us-east-1.amazonaws.com/FILE",
            "https://sns.s3-eu-west-1.amazonaws.com/FILE",
            "https://sns.eu-west-1.amazonaws.com.example.test/FILE",
            "https://sns.eu-west-1.amazonaws.com@example.test/FILE",
            "https://sns.eu-west-1.amazonaws.com:8443/FILE",
            "https://sns.eu-west-1.amazonaws.com/?Action=FILE",
            "https://sns.eu-west-1.amazonaws.com/FILE?Action=a.pem",
            "FILE",
        ] {
            assert!(!allowed(url), "{url}");
        }
        let (_, china) = home("arn:aws-cn:sns:cn-north-1:123456789012:events").unwrap();
        assert_eq!(china.as_str(), "https://sns.cn-north-1.amazonaws.com.cn/");
        assert_eq!(home("arn:aws:sns:example.test/:123456789012:events"), None);
    }
}
