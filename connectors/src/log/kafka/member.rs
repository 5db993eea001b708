//! A member of a consumer group that commits in transactions.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use rdkafka::{Offset, TopicPartitionList, consumer::Consumer};

use super::{
    KafkaSettings, PATIENCE,
    admin::group_inspector,
    consumer::{Rebalance, Streams, answer_while_closing, list},
    succession::{Signature, fence_signers},
    transactor::Transactor,
};
use crate::log::{
    Bell, Change, Committer, Isolation, Member, Position, Prefetch, Record, Source, Topic,
};

/// Offsets that take longer to come are probably held by an open transaction.
const PROMPTLY: Duration = Duration::from_millis(250);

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
        let transactor = Arc::new(Transactor::new(&streams, group, Signature::random())?);
        streams.consumer.subscribe(&[&settings.full_name(first)])?;
        Ok(Self { streams, transactor, inputs: inputs.to_vec(), unanswered: None })
    }

    fn each_input(&self, partitions: &[u32]) -> impl Iterator<Item = (&Topic, u32)> {
        partitions.iter().flat_map(|partition| self.inputs.iter().map(|topic| (topic, *partition)))
    }

    fn list(&self, partitions: &[u32]) -> Result<TopicPartitionList> {
        let entries = self.each_input(partitions).map(|(topic, it)| (topic, it, Offset::Invalid));
        list(&self.streams.settings, entries)
    }

    /// The broker gives a member its positions only once the last owner's transaction has ended.
    fn take_over(&self, partitions: &[u32]) -> Result<Vec<Position>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let (Streams { consumer, settings, .. }, wanted) = (&self.streams, self.list(partitions)?);
        let group = &self.transactor.group;
        let found = if let Ok(found) = consumer.committed_offsets(wanted.clone(), PROMPTLY) {
            // A transaction may hold records and no offsets yet.
            fence_signers(settings, group, &found)?;
            found
        } else {
            let inspector = group_inspector(settings, group)?;
            if let Ok(earlier) = inspector.committed_offsets(wanted.clone(), PATIENCE) {
                fence_signers(settings, group, &earlier)?;
            }
            consumer.committed_offsets(wanted, 3 * PATIENCE)?
        };
        (self.each_input(partitions))
            .map(|(topic, partition)| {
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
                let positions = self.take_over(&partitions)?;
                self.streams.start(&positions)?;
                self.unanswered = None;
                Ok(Some(Change::Assigned(positions)))
            }
            Rebalance::Revoke(partitions) => {
                let partitions = partitions.clone();
                self.transactor.ensure_in_group()?;
                self.transactor.releasing.lock().clone_from(&partitions);
                Ok(Some(Change::Revoking(partitions)))
            }
        }
    }

    fn release(&mut self) -> Result<()> {
        // A commit returns before its offsets show, and the next owner must not find them signed.
        let released = std::mem::take(&mut *self.transactor.releasing.lock());
        if !released.is_empty() {
            self.streams.consumer.committed_offsets(self.list(&released)?, 3 * PATIENCE)?;
        }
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

#[cfg(test)]
mod tests {
    use rdkafka::producer::Producer;

    use super::*;
    use crate::log::{
        KafkaLog, Log, TopicSpec,
        tests::{eventually, next, outgoing},
    };

    /// Its transactions outlast the tests' patience.
    fn group_on(topic: &Topic, partitions: u32) -> (KafkaLog, impl Fn() -> KafkaMember) {
        let settings = serde_json::json!({
            "brokers": std::env::var("BELLWIRE_TEST_KAFKA").expect("run this through scripts/test"),
            "prefix": format!("log{}", fastrand::u64(..)),
            "properties": {"transaction.timeout.ms": "600000"},
        });
        let log = KafkaLog::new(&serde_json::from_value(settings).unwrap()).unwrap();
        let (name, settings) = (topic.clone(), log.settings.clone());
        let spec = TopicSpec { name, partitions, compact: false, retention: None, public: false };
        log.create(&[spec]).unwrap();
        let inputs = [topic.clone()];
        (log, move || {
            KafkaMember::join(&settings, "g", &inputs, Prefetch::Little, Bell::default()).unwrap()
        })
    }

    fn assigned(member: &mut KafkaMember) -> Option<Vec<Position>> {
        match member.poll().unwrap()? {
            Change::Assigned(positions) => Some(positions).filter(|it| !it.is_empty()),
            change => panic!("{change:?}"),
        }
    }

    #[test]
    fn a_successor_ends_the_transaction_that_was_left_open() {
        for holds_offsets in [false, true] {
            let topic = Topic::from("t");
            let (_log, join) = group_on(&topic, 1);
            let mut first = join();
            let positions = eventually(|| assigned(&mut first));
            first.transactor.commit(&[], &positions).unwrap().unwrap();
            let left = first.transactor.appender.lock().take().unwrap();
            left.producer.begin_transaction().unwrap();
            left.send(&[outgoing(&topic, "open")]).unwrap().blocking_recv().unwrap().unwrap();
            if holds_offsets {
                let moved =
                    list(&first.streams.settings, [(&topic, 0, Offset::Offset(9))]).unwrap();
                let group = first.streams.consumer.group_metadata().unwrap();
                left.producer.send_offsets_to_transaction(&moved, &group, PATIENCE).unwrap();
            }
            drop(first);

            let mut second = join();
            assert_eq!(eventually(|| assigned(&mut second)), positions);
            second.transactor.commit(&[outgoing(&topic, "next")], &positions).unwrap().unwrap();
            assert_eq!(next(&mut second, &topic).1.bytes(), b"next");
        }
    }

    #[test]
    fn a_member_that_hands_over_leaves_no_signature_to_be_fenced_by() {
        let topic = Topic::from("t");
        let (log, join) = group_on(&topic, 2);
        let mut first = join();
        let positions = eventually(|| assigned(&mut first));
        first.transactor.commit(&[], &positions).unwrap().unwrap();
        let _second = join();
        let Change::Revoking(given) = eventually(|| first.poll().unwrap()) else { panic!() };
        let inspector = group_inspector(&log.settings, "g").unwrap();
        first.transactor.commit(&[], &positions).unwrap().unwrap();
        first.release().unwrap();

        let found = inspector.committed_offsets(first.list(&[0, 1]).unwrap(), PATIENCE).unwrap();
        let unsigned = found.elements().into_iter().filter(|it| it.metadata().is_empty());
        assert_eq!(Vec::from_iter(unsigned.map(|it| it.partition() as u32)), given);
    }
}
