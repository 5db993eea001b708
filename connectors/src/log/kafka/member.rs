//! A member of a consumer group that commits in transactions.

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{Consumer, ConsumerGroupMetadata},
    error::KafkaError,
    producer::Producer,
    util::Timeout,
};

use super::{
    KafkaSettings, PATIENCE,
    consumer::{Rebalance, Streams, answer_while_closing},
    producer::Appender,
};
use crate::log::{
    Bell, Change, Isolation, Member, Outgoing, Position, Prefetch, Record, Source, Topic,
};

pub(super) struct KafkaMember {
    streams: Streams,
    appender: Appender,
    inputs: Vec<Topic>,
    unanswered: Option<Rebalance>,
}

impl KafkaMember {
    pub(super) fn join(
        settings: &Arc<KafkaSettings>,
        group: &str,
        inputs: &[Topic],
        prefetch: Prefetch,
        bell: Bell,
    ) -> Result<Self> {
        // The group's generation does the fencing, so the id need only be unique.
        let id = format!("{}.{:016x}", settings.full_name(group), fastrand::u64(..));
        let appender = Appender::new(settings, Some(&id))?;
        appender.producer.init_transactions(3 * PATIENCE).context("starting transactions")?;

        // The sticky assignor would scatter the inputs' partitions, so the group shares out only
        // the first input, and the others follow it.
        let first = inputs.first().context("a group needs an input")?;
        let streams = Streams::new(settings, group, (Isolation::Committed, prefetch), bell)?;
        streams.consumer.subscribe(&[&settings.full_name(first)])?;
        Ok(Self { streams, appender, inputs: inputs.to_vec(), unanswered: None })
    }

    /// The broker answers only once the last owner's transaction has ended.
    fn committed(&self, partitions: &[u32]) -> Result<Vec<Position>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let wanted: Vec<_> = (partitions.iter())
            .flat_map(|partition| {
                self.inputs.iter().map(|topic| (topic, *partition, Offset::Invalid))
            })
            .collect();
        let list = self.streams.list(wanted.iter().copied())?;
        let found = self.streams.consumer.committed_offsets(list, 3 * PATIENCE)?;
        (wanted.into_iter())
            .map(|(topic, partition, _)| {
                let entry =
                    self.streams.find(&found, topic, partition).context("no offset came")?;
                entry.error()?;
                let offset = if let Offset::Offset(offset) = entry.offset() { offset } else { 0 };
                Ok(Position { topic: topic.clone(), partition, offset: offset as u64 })
            })
            .collect()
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

    fn ensure_in_group(&self) -> Result<()> {
        ensure!(!self.streams.consumer.assignment_lost(), "the group has dropped this member");
        Ok(())
    }
}

impl Source for KafkaMember {
    fn read(&mut self, topic: &Topic, partition: u32, most: usize) -> Result<Vec<(u64, Record)>> {
        self.streams.read(topic, partition, most)
    }
}

impl Member for KafkaMember {
    fn poll(&mut self) -> Result<Option<Change>> {
        let Some(rebalance) = self.streams.serve()? else { return Ok(None) };
        match self.unanswered.insert(rebalance) {
            Rebalance::Assign(partitions) => {
                let partitions = partitions.clone();
                let positions = self.committed(&partitions)?;
                self.streams.start(&positions)?;
                self.unanswered = None;
                Ok(Some(Change::Assigned(positions)))
            }
            Rebalance::Revoke(partitions) => {
                let partitions = partitions.clone();
                self.ensure_in_group()?;
                Ok(Some(Change::Revoking(partitions)))
            }
        }
    }

    fn release(&mut self) -> Result<()> {
        // Answering clears the flag, and with it the only sign that the rest was lost too.
        self.ensure_in_group()?;
        if let Some(Rebalance::Revoke(partitions)) = self.unanswered.take() {
            self.streams.stop(|_, partition| partitions.contains(&partition))?;
        }
        Ok(())
    }

    fn commit(&mut self, outputs: &[Outgoing], positions: &[Position]) -> Result<Option<Vec<u64>>> {
        ensure!(!positions.is_empty(), "only a commit with a position is fenced");
        let group = self.streams.consumer.group_metadata().context("not in a group")?;
        // A dropped member's metadata is blank, and brokers do not fence blank metadata.
        self.ensure_in_group()?;
        let next =
            positions.iter().map(|it| (&it.topic, it.partition, Offset::Offset(it.offset as i64)));
        match self.transact(outputs, &self.streams.list(next)?, &group) {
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

impl Drop for KafkaMember {
    fn drop(&mut self) {
        if let Some(rebalance) = &self.unanswered {
            answer_while_closing(&self.streams.consumer, rebalance);
        }
    }
}
