//! The log on Apache Kafka.

mod admin;
mod consumer;
mod headers;
mod member;
mod producer;
mod settings;
mod succession;
mod transactor;

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_schemas::Millis;
use futures_util::{FutureExt, future::BoxFuture};
use rdkafka::error::RDKafkaErrorCode;

pub use self::settings::KafkaSettings;
use self::{admin::Admin, consumer::Streams, member::KafkaMember, producer::Appender};
use super::{
    Away, Bell, Isolation, Log, Member, Outgoing, Prefetch, Reader, Record, Topic, TopicSpec,
    Unread,
};

/// For one request to a broker.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct KafkaLog {
    settings: Arc<KafkaSettings>,
    admin: Admin,
    appender: Appender,
}

impl KafkaLog {
    pub fn new(settings: &KafkaSettings) -> Result<Self> {
        let settings = Arc::new(settings.clone());
        let admin = Admin::new(&settings).context("kafka.properties")?;
        Ok(Self { admin, appender: Appender::new(&settings, None)?, settings })
    }

    /// How many brokers there are, if any answers.
    pub fn brokers(&self) -> Result<usize> {
        Ok(self.admin.metadata()?.brokers().len())
    }
}

impl Log for KafkaLog {
    fn create(&self, topics: &[TopicSpec]) -> Result<Vec<u32>> {
        self.admin.create(topics)
    }

    fn append(&self, records: Vec<Outgoing>) -> BoxFuture<'static, Result<Vec<u64>>> {
        let delivery = self.appender.send(&records);
        async move {
            delivery?.await?.map_err(|error| match error.rdkafka_error_code() {
                Some(RDKafkaErrorCode::MessageTimedOut) => Away(error.to_string()).into(),
                _ => error.into(),
            })
        }
        .boxed()
    }

    /// A leader that has been cut off still answers for its end offset, but cannot take a write.
    fn barrier(&self, topic: &Topic, partition: u32) -> BoxFuture<'static, Result<u64>> {
        let record = Record::new(Some(Vec::new()), Some(Vec::new()));
        let written = self.append(vec![Outgoing { topic: topic.clone(), partition, record }]);
        async move { Ok(written.await?[0]) }.boxed()
    }

    fn bounds(&self, topic: &Topic, partition: u32) -> Result<Range<u64>> {
        self.admin.bounds(topic, partition)
    }

    fn offset_at(&self, topic: &Topic, partition: u32, since: Millis) -> Result<u64> {
        self.admin.offset_at(topic, partition, since)
    }

    fn unread(&self, group: &str, topics: &[Topic], partitions: u32) -> Result<Vec<Unread>> {
        self.admin.unread(group, topics, partitions)
    }

    fn reader(&self, manner: (Isolation, Prefetch), bell: Bell) -> Result<Box<dyn Reader>> {
        Ok(Box::new(Streams::new(&self.settings, "reader", manner, bell)?))
    }

    fn join(
        &self,
        group: &str,
        inputs: &[Topic],
        prefetch: Prefetch,
        bell: Bell,
    ) -> Result<Box<dyn Member>> {
        Ok(Box::new(KafkaMember::join(&self.settings, group, inputs, prefetch, bell)?))
    }
}
