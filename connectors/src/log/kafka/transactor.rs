//! A group member's transactions.

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer, ConsumerGroupMetadata},
    error::KafkaError,
    producer::Producer,
    util::Timeout,
};

use super::{
    KafkaSettings, PATIENCE,
    consumer::{Deferring, Streams, list},
    producer::Appender,
};
use crate::log::{Committer, Outgoing, Position};

pub(super) struct Transactor {
    consumer: Arc<BaseConsumer<Deferring>>,
    appender: Appender,
    settings: Arc<KafkaSettings>,
}

impl Transactor {
    pub(super) fn new(Streams { consumer, settings, .. }: &Streams, group: &str) -> Result<Self> {
        // The group's generation does the fencing, so the id need only be unique.
        let id = format!("{}.{:016x}", settings.full_name(group), fastrand::u64(..));
        let appender = Appender::new(settings, Some(&id))?;
        appender.producer.init_transactions(3 * PATIENCE).context("starting transactions")?;
        Ok(Self { consumer: consumer.clone(), appender, settings: settings.clone() })
    }

    fn transact(
        &self,
        outputs: &[Outgoing],
        positions: &TopicPartitionList,
        group: &ConsumerGroupMetadata,
    ) -> Result<Vec<u64>, KafkaError> {
        let producer = &self.appender.producer;
        producer.begin_transaction()?;
        let delivery = self.appender.send(outputs)?;
        producer.send_offsets_to_transaction(positions, group, PATIENCE)?;
        let offsets = delivery.blocking_recv().map_err(|_| KafkaError::Canceled)??;
        // If the client still counts anything as in flight, the commit sleeps for 100 ms.
        for _ in 0..100 {
            if producer.in_flight_count() == 0 {
                break;
            }
            thread::sleep(Duration::from_micros(50));
        }
        producer.commit_transaction(Timeout::Never)?;
        Ok(offsets)
    }

    pub(super) fn ensure_in_group(&self) -> Result<()> {
        ensure!(!self.consumer.assignment_lost(), "the group has dropped this member");
        Ok(())
    }
}

impl Committer for Transactor {
    fn commit(&self, outputs: &[Outgoing], positions: &[Position]) -> Result<Option<Vec<u64>>> {
        ensure!(!positions.is_empty(), "only a commit with a position is fenced");
        let group = self.consumer.group_metadata().context("not in a group")?;
        // A dropped member's metadata is blank, and brokers do not fence blank metadata.
        self.ensure_in_group()?;
        let next =
            positions.iter().map(|it| (&it.topic, it.partition, Offset::Offset(it.offset as i64)));
        match self.transact(outputs, &list(&self.settings, next)?, &group) {
            Ok(offsets) => Ok(Some(offsets)),
            // This fails if the commit may have gone through.
            Err(error) => match self.appender.producer.abort_transaction(PATIENCE) {
                Ok(()) => {
                    tracing::warn!(%error, "a transaction was aborted and will be tried again");
                    Ok(None)
                }
                Err(_) => Err(error).context("committing"),
            },
        }
    }
}
