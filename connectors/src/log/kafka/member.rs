//! A member of a consumer group that commits in transactions.

use std::sync::Arc;

use anyhow::{Context, Result};
use rdkafka::{Offset, consumer::Consumer};

use super::{
    KafkaSettings, PATIENCE,
    consumer::{Rebalance, Streams, answer_while_closing, list},
    transactor::Transactor,
};
use crate::log::{
    Bell, Change, Committer, Isolation, Member, Position, Prefetch, Record, Source, Topic,
};

pub(super) struct KafkaMember {
    streams: Streams,
    transactor: Arc<Transactor>,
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
        // The sticky assignor would scatter the inputs' partitions, so the group shares out only
        // the first input, and the others follow it.
        let first = inputs.first().context("a group needs an input")?;
        let streams = Streams::new(settings, group, (Isolation::Committed, prefetch), bell)?;
        let transactor = Arc::new(Transactor::new(&streams, group)?);
        streams.consumer.subscribe(&[&settings.full_name(first)])?;
        Ok(Self { streams, transactor, inputs: inputs.to_vec(), unanswered: None })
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
        let list = list(&self.streams.settings, wanted.iter().copied())?;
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
                self.transactor.ensure_in_group()?;
                Ok(Some(Change::Revoking(partitions)))
            }
        }
    }

    fn release(&mut self) -> Result<()> {
        // Answering clears the flag, and with it the only sign that the rest was lost too.
        self.transactor.ensure_in_group()?;
        if let Some(Rebalance::Revoke(partitions)) = self.unanswered.take() {
            self.streams.stop(|_, partition| partitions.contains(&partition))?;
        }
        Ok(())
    }

    fn committer(&self) -> Arc<dyn Committer> {
        self.transactor.clone()
    }
}

impl Drop for KafkaMember {
    fn drop(&mut self) {
        if let Some(rebalance) = &self.unanswered {
            answer_while_closing(&self.streams.consumer, rebalance);
        }
    }
}
