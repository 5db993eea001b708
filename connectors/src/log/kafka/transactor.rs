//! A group member's transactions.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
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
/// A commit that takes longer may have made a request twice.
const PROMPT_COMMIT: Duration = Duration::from_secs(4);

pub(super) struct Transactor {
    consumer: Arc<BaseConsumer<Deferring>>,
    /// Kept only after a prompt commit, and a new one has a new epoch. After an abort the client
    /// uses sequence numbers again, and the broker would drop the next records as repeats of those
    /// aborted. And a request that arrives late would end the next transaction halfway.
    pub(super) appender: Mutex<Option<Appender>>,
    aborted_since: Mutex<Option<Instant>>,
    pub(super) group: String,
    settings: Arc<KafkaSettings>,
    signature: Signature,
    /// The partitions that the group has asked for.
    pub(super) releasing: Mutex<Vec<u32>>,
}

impl Transactor {
    pub(super) fn new(streams: &Streams, group: &str, signature: Signature) -> Result<Self> {
        let (consumer, settings) = (streams.consumer.clone(), streams.settings.clone());
        let appender = Mutex::new(Some(signature.producer(&settings, group)?));
        let (aborted_since, releasing) = Default::default();
        let group = group.to_owned();
        Ok(Self { consumer, appender, aborted_since, group, settings, signature, releasing })
    }

    /// A member that is dropped while it hands partitions over is not told so, and only aborts.
    fn note_abort(&self) -> Result<()> {
        let since = *self.aborted_since.lock().get_or_insert_with(Instant::now);
        ensure!(since.elapsed() < LONGEST_COMMIT, "Kafka keeps refusing a transaction");
        Ok(())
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
    let deadline = Instant::now() + Duration::from_millis(100);
    while producer.in_flight_count() > 0 && Instant::now() < deadline {
        thread::sleep(Duration::from_micros(50));
    }
    producer.commit_transaction(Timeout::Never)?;
    Ok(offsets)
}

impl Committer for Transactor {
    fn commit(&self, outputs: &[Outgoing], positions: &[Position]) -> Result<Option<Vec<u64>>> {
        ensure!(!positions.is_empty(), "only a commit with a position is fenced");
        let kept = self.appender.lock().take();
        let appender =
            kept.map_or_else(|| self.signature.producer(&self.settings, &self.group), Ok)?;
        let began = Instant::now();
        let group = self.consumer.group_metadata().context("not in a group")?;
        // A dropped member's metadata is blank, and brokers do not fence blank metadata.
        self.ensure_in_group()?;
        let positions = self.signed(positions)?;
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
            // One that is not kept is closed here, where that holds nothing up.
            if matches!(ended, Ok(Some(_))) && began.elapsed() < PROMPT_COMMIT {
                drop(tell.send((ended, Some(appender))));
            } else {
                drop(tell.send((ended, None)));
            }
        })?;
        let (ended, kept) =
            told.recv_timeout(LONGEST_COMMIT).context("Kafka left a transaction unanswered")?;
        *self.appender.lock() = kept;
        let stored = ended?;
        match stored {
            Some(_) => *self.aborted_since.lock() = None,
            None => self.note_abort()?,
        }
        Ok(stored)
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::{
        mocking::{MockCluster, MockCoordinator},
        producer::DefaultProducerContext,
        types::{RDKafkaApiKey, RDKafkaRespErr},
    };

    use super::*;
    use crate::log::{
        Bell, Isolation, Prefetch, Reader,
        tests::{next, outgoing},
    };

    const TRANSACTIONS: i32 = 1;
    const GROUP: i32 = 2;
    const LEADER: i32 = 3;

    /// Each job has a broker of its own, and one commit has been made.
    fn cluster() -> (MockCluster<'static, DefaultProducerContext>, Streams, Transactor, Position) {
        let cluster = MockCluster::new(3).unwrap();
        let settings = serde_json::json!({"brokers": cluster.bootstrap_servers()});
        let settings: Arc<KafkaSettings> = Arc::new(serde_json::from_value(settings).unwrap());
        let (topic, group) = (settings.full_name("t"), settings.full_name("g"));
        cluster.create_topic(&topic, 1, 1).unwrap();
        cluster.partition_leader(&topic, 0, Some(LEADER)).unwrap();
        let signature = Signature::random();
        let id = format!("{group}.{}", signature.text());
        cluster.coordinator(MockCoordinator::Transaction(id), TRANSACTIONS).unwrap();
        cluster.coordinator(MockCoordinator::Group(group), GROUP).unwrap();
        let reading = (Isolation::Uncommitted, Prefetch::Little);
        let streams = Streams::new(&settings, "g", reading, Bell::default()).unwrap();
        let transactor = Transactor::new(&streams, "g", signature).unwrap();
        let at = Position { topic: "t".into(), partition: 0, offset: 1 };
        assert_eq!(commit(&transactor, &at, "first").unwrap(), Some(vec![0]));
        (cluster, streams, transactor, at)
    }

    fn commit(transactor: &Transactor, at: &Position, value: &str) -> Result<Option<Vec<u64>>> {
        transactor.commit(&[outgoing(&at.topic, value)], std::slice::from_ref(at))
    }

    #[test]
    fn a_commit_ends_although_the_groups_coordinator_is_gone() {
        let (cluster, _streams, transactor, at) = cluster();
        cluster.broker_down(GROUP).unwrap();
        // The client may notice the lost connection first, and abort.
        let error = (0..5).find_map(|_| commit(&transactor, &at, "next").err()).unwrap();
        assert!(format!("{error:#}").contains("unanswered"), "{error:#}");
        cluster.broker_up(GROUP).unwrap();
    }

    #[test]
    fn a_member_that_the_group_has_forgotten_gives_up() {
        let (cluster, _streams, transactor, at) = cluster();
        let forgotten = RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
        cluster.request_errors(RDKafkaApiKey::TxnOffsetCommit, &[forgotten; 3]);
        assert_eq!(commit(&transactor, &at, "next").unwrap(), None);
        assert_eq!(commit(&transactor, &at, "next").unwrap(), None);
        thread::sleep(LONGEST_COMMIT);
        let error = commit(&transactor, &at, "next").unwrap_err();
        assert!(error.to_string().contains("keeps refusing"), "{error:#}");
    }

    #[test]
    fn a_record_is_stored_after_an_aborted_one_whose_answer_was_lost() {
        let (cluster, mut streams, transactor, at) = cluster();
        let delay = |broker, seconds| {
            cluster.broker_round_trip_time(broker, Duration::from_secs(seconds)).unwrap()
        };
        delay(LEADER, 60);
        delay(GROUP, 2);
        let rebalanced = RDKafkaRespErr::RD_KAFKA_RESP_ERR_ILLEGAL_GENERATION;
        cluster.request_errors(RDKafkaApiKey::TxnOffsetCommit, &[rebalanced]);
        thread::scope(|scope| {
            let aborted = scope.spawn(|| commit(&transactor, &at, "aborted"));
            thread::sleep(Duration::from_secs(1));
            cluster.broker_down(LEADER).unwrap();
            assert_eq!(aborted.join().unwrap().unwrap(), None);
        });
        delay(LEADER, 0);
        delay(GROUP, 0);
        cluster.broker_up(LEADER).unwrap();

        let offsets = commit(&transactor, &at, "kept").unwrap().unwrap();
        streams.follow(&at.topic, 0, offsets[0]).unwrap();
        assert_eq!(str::from_utf8(next(&mut streams, &at.topic).1.bytes()), Ok("kept"));
    }
}
