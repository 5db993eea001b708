//! A group member's transactions.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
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
    producer::{Appender, Delivery},
    succession::Signature,
};
use crate::log::{Committer, Outgoing, Position};

/// Time for a transaction to time out, and then to be aborted.
const LONGEST_COMMIT: Duration = Duration::from_secs(15);

pub(super) struct Transactor {
    consumer: Arc<BaseConsumer<Deferring>>,
    pub(super) appender: Arc<Appender>,
    settings: Arc<KafkaSettings>,
    signature: Signature,
    /// The partitions that the group has asked for.
    pub(super) releasing: Mutex<Vec<u32>>,
}

impl Transactor {
    pub(super) fn new(streams: &Streams, group: &str, signature: Signature) -> Result<Self> {
        let (consumer, settings) = (streams.consumer.clone(), streams.settings.clone());
        let appender =
            signature.producer(&settings, group).context("starting transactions")?.into();
        Ok(Self { consumer, appender, settings, signature, releasing: Mutex::default() })
    }

    pub(super) fn ensure_in_group(&self) -> Result<()> {
        ensure!(!self.consumer.assignment_lost(), "the group has dropped this member");
        Ok(())
    }

    fn signed(&self, positions: &[Position]) -> Result<TopicPartitionList> {
        let next =
            positions.iter().map(|it| (&it.topic, it.partition, Offset::Offset(it.offset as i64)));
        let (list, signature) = (list(&self.settings, next)?, self.signature.text());
        let releasing = self.releasing.lock();
        for (mut entry, Position { topic, partition, .. }) in
            list.elements().into_iter().zip(positions)
        {
            // Once for each partition is enough.
            if *topic == positions[0].topic && !releasing.contains(partition) {
                entry.set_metadata(&signature);
            }
        }
        Ok(list)
    }
}

fn conclude(
    Appender { producer, .. }: &Appender,
    delivery: Delivery,
    positions: &TopicPartitionList,
    group: &ConsumerGroupMetadata,
) -> Result<Vec<u64>, KafkaError> {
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

impl Committer for Transactor {
    fn commit(&self, outputs: &[Outgoing], positions: &[Position]) -> Result<Option<Vec<u64>>> {
        ensure!(!positions.is_empty(), "only a commit with a position is fenced");
        let group = self.consumer.group_metadata().context("not in a group")?;
        // A dropped member's metadata is blank, and brokers do not fence blank metadata.
        self.ensure_in_group()?;
        let positions = self.signed(positions)?;
        let appender = self.appender.clone();
        let begun = appender.producer.begin_transaction().and_then(|()| appender.send(outputs));
        // If the group's coordinator dies now, the client may wait for ever, whatever timeout it was
        // given. A thread can be left behind, and is fenced like a frozen member if it wakes.
        let ((tell, told), span) = (mpsc::channel(), tracing::Span::current());
        thread::Builder::new().name("transaction".into()).spawn(move || {
            let concluded = begun.and_then(|sent| conclude(&appender, sent, &positions, &group));
            let ended = concluded.map(Some).or_else(|error| {
                // This fails if the commit may have gone through.
                if appender.producer.abort_transaction(PATIENCE).is_err() {
                    return Err(error).context("committing");
                }
                tracing::warn!(parent: &span, %error, "a transaction was aborted and will be tried again");
                Ok(None)
            });
            drop(tell.send(ended));
        })?;
        told.recv_timeout(LONGEST_COMMIT).context("Kafka left a transaction unanswered")?
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::mocking::{MockCluster, MockCoordinator};

    use super::*;
    use crate::log::{Bell, Isolation, Prefetch, Topic};

    #[test]
    fn a_commit_ends_although_the_groups_coordinator_is_gone() {
        let cluster = MockCluster::new(2).unwrap();
        let settings = serde_json::json!({"brokers": cluster.bootstrap_servers()});
        let settings: Arc<KafkaSettings> = Arc::new(serde_json::from_value(settings).unwrap());
        let topic = Topic::from("t");
        cluster.create_topic(&settings.full_name(&topic), 1, 1).unwrap();
        let reading = (Isolation::Committed, Prefetch::Little);
        let streams = Streams::new(&settings, "g", reading, Bell::default()).unwrap();
        let signature = Signature::random();
        let id = format!("{}.{}", settings.full_name("g"), signature.text());
        cluster.coordinator(MockCoordinator::Transaction(id), 1).unwrap();
        cluster.coordinator(MockCoordinator::Group(settings.full_name("g")), 2).unwrap();
        let transactor = Transactor::new(&streams, "g", signature).unwrap();
        let positions = [Position { topic, partition: 0, offset: 1 }];
        assert_eq!(transactor.commit(&[], &positions).unwrap(), Some(vec![]));

        cluster.broker_down(2).unwrap();
        // The client may notice the lost connection first, and abort.
        let error = (0..5).find_map(|_| transactor.commit(&[], &positions).err()).unwrap();
        assert!(format!("{error:#}").contains("unanswered"), "{error:#}");
        cluster.broker_up(2).unwrap();
    }
}
