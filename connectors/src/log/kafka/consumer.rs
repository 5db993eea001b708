//! A consumer with a queue for each partition. A partition that is not read stops being fetched,
//! with none of the lost prefetch and slow resumption of pausing it.

use std::{
    collections::VecDeque,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result, bail};
use bellwire_schemas::Millis;
use foldhash::{HashMap, HashSet};
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message, Offset, TopicPartitionList,
    client::DefaultClientContext,
    config::RDKafkaLogLevel,
    consumer::{BaseConsumer, Consumer, ConsumerContext, base_consumer::PartitionQueue},
    error::{KafkaError, RDKafkaErrorCode},
    message::BorrowedMessage,
    topic_partition_list::TopicPartitionListElem,
    types::RDKafkaRespErr,
};

use super::{KafkaSettings, headers};
use crate::log::{Bell, Isolation, Position, Prefetch, READ_BYTES, Reader, Record, Source, Topic};

pub(super) enum Rebalance {
    Assign(Vec<u32>),
    Revoke(Vec<u32>),
}

/// Only notes a rebalance. The group waits until the stage has drained and answers it.
#[derive(Default)]
pub(super) struct Deferring {
    pending: Mutex<VecDeque<Rebalance>>,
    closing: AtomicBool,
    /// Errors and log lines served so far.
    complaints: AtomicU64,
}

impl ClientContext for Deferring {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        self.complaints.fetch_add(1, Ordering::Relaxed);
        DefaultClientContext.log(level, facility, message);
    }

    /// Every error comes here before a poll returns it, and so does each end of a partition.
    fn error(&self, error: KafkaError, reason: &str) {
        self.complaints.fetch_add(1, Ordering::Relaxed);
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::PartitionEOF) {
            tracing::warn!("reading from Kafka: {error}: {reason}");
        }
    }
}

impl ConsumerContext for Deferring {
    fn rebalance(
        &self,
        consumer: &BaseConsumer<Self>,
        kind: RDKafkaRespErr,
        list: &mut TopicPartitionList,
    ) {
        let partitions = list.elements().iter().map(|it| it.partition() as u32).collect();
        let rebalance = match kind {
            RDKafkaRespErr::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS => Rebalance::Assign(partitions),
            _ => Rebalance::Revoke(partitions),
        };
        if self.closing.load(Ordering::Relaxed) {
            answer_while_closing(consumer, &rebalance);
        } else {
            self.pending.lock().push_back(rebalance);
        }
    }
}

pub(super) fn answer_while_closing(consumer: &BaseConsumer<Deferring>, rebalance: &Rebalance) {
    let answered = match rebalance {
        Rebalance::Assign(_) => consumer.incremental_assign(&TopicPartitionList::new()),
        Rebalance::Revoke(_) => {
            consumer.assignment().and_then(|all| consumer.incremental_unassign(&all))
        }
    };
    if let Err(error) = answered {
        tracing::debug!(%error, "leaving the group");
    }
}

struct Stream {
    queue: PartitionQueue<Deferring>,
    from: u64,
}

pub(super) struct Streams {
    streams: HashMap<(Topic, u32), Stream>,
    followed: HashSet<Topic>,
    pub(super) consumer: Arc<BaseConsumer<Deferring>>,
    pub(super) settings: Arc<KafkaSettings>,
    bell: Bell,
}

impl Streams {
    pub(super) fn new(
        settings: &Arc<KafkaSettings>,
        group: &str,
        (isolation, prefetch): (Isolation, Prefetch),
        bell: Bell,
    ) -> Result<Self> {
        // A partition that has room again cannot join a fetch that is already waiting, so a longer
        // wait needs a longer queue.
        let (queued_kilobytes, fetched_bytes, wait_ms) = match prefetch {
            Prefetch::Little | Prefetch::Patient => ("192", "131072", "100"),
            Prefetch::Roomy => ("1024", "131072", "500"),
            Prefetch::Ample => ("1024", "1048576", "100"),
            Prefetch::Much => ("8192", "2097152", "100"),
            Prefetch::Brisk => ("8192", "2097152", "2"),
        };
        let tuning = [
            ("session.timeout.ms", "6000"),
            ("heartbeat.interval.ms", "1000"),
            ("fetch.wait.max.ms", wait_ms),
            ("fetch.min.bytes", if prefetch == Prefetch::Patient { "65536" } else { "1" }),
            ("fetch.queue.backoff.ms", "10"),
            ("fetch.error.backoff.ms", "100"),
            // Offsets that a commit has yet to show are asked for again after this.
            ("retry.backoff.ms", "10"),
            // For each partition.
            ("queued.max.messages.kbytes", queued_kilobytes),
            ("max.partition.fetch.bytes", fetched_bytes),
            ("fetch.max.bytes", "16777216"),
        ];
        let isolation = match isolation {
            Isolation::Committed => "read_committed",
            Isolation::Uncommitted => "read_uncommitted",
        };
        let required = [
            ("group.id", &*settings.full_name(group)),
            ("group.protocol", "classic"),
            ("partition.assignment.strategy", "cooperative-sticky"),
            ("isolation.level", isolation),
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            ("auto.offset.reset", "earliest"),
        ];
        let mut consumer: BaseConsumer<Deferring> = (settings.client(&tuning, &required))
            .create_with_context(Deferring::default())
            .context("kafka.properties")?;
        let ringer = bell.clone();
        consumer.set_nonempty_callback(move || ringer.ring());
        let (consumer, settings) = (Arc::new(consumer), settings.clone());
        let (streams, followed) = Default::default();
        Ok(Self { streams, followed, consumer, settings, bell })
    }

    /// Serves the client's own events, and gives the next rebalance to answer.
    pub(super) fn serve(&self) -> Result<Option<Rebalance>> {
        // An outage leaves thousands of complaints, and a rebalance waits behind them. A poll that
        // handled any other event looks like one that found none, so try a few times.
        let complaints = || self.consumer.context().complaints.load(Ordering::Relaxed);
        let mut quiet_polls = 0;
        while quiet_polls < 4 {
            let before = complaints();
            match self.consumer.poll(Duration::ZERO) {
                Some(Ok(_)) => bail!("a record went past its partition's queue"),
                Some(Err(error)) => survive(error)?,
                None => {}
            }
            quiet_polls = if complaints() == before { quiet_polls + 1 } else { 0 };
        }
        Ok(self.consumer.context().pending.lock().pop_front())
    }

    pub(super) fn find<'a>(
        &self,
        list: &'a TopicPartitionList,
        topic: &Topic,
        partition: u32,
    ) -> Option<TopicPartitionListElem<'a>> {
        list.find_partition(&self.settings.full_name(topic), partition as i32)
    }

    pub(super) fn start(&mut self, positions: &[Position]) -> Result<()> {
        for Position { topic, partition, offset } in positions {
            let name = self.settings.full_name(topic);
            let mut queue = (self.consumer.split_partition_queue(&name, *partition as i32))
                .with_context(|| format!("{name} has no partition {partition}"))?;
            let bell = self.bell.clone();
            queue.set_nonempty_callback(move || bell.ring());
            self.streams.insert((topic.clone(), *partition), Stream { queue, from: *offset });
        }
        let starts =
            positions.iter().map(|it| (&it.topic, it.partition, Offset::Offset(it.offset as i64)));
        Ok(self.consumer.incremental_assign(&list(&self.settings, starts)?)?)
    }

    pub(super) fn stop(&mut self, unwanted: impl Fn(&Topic, u32) -> bool) -> Result<()> {
        let stopped: Vec<_> =
            self.streams.extract_if(|(topic, partition), _| unwanted(topic, *partition)).collect();
        let entries =
            stopped.iter().map(|((topic, partition), _)| (topic, *partition, Offset::Invalid));
        Ok(self.consumer.incremental_unassign(&list(&self.settings, entries)?)?)
    }

    fn stream(&self, topic: &Topic, partition: u32) -> Result<&Stream> {
        (self.streams.get(&(topic.clone(), partition)))
            .with_context(|| format!("partition {partition} of {topic} is not being read"))
    }
}

impl Drop for Streams {
    fn drop(&mut self) {
        let context = self.consumer.context();
        context.closing.store(true, Ordering::Relaxed);
        for rebalance in std::mem::take(&mut *context.pending.lock()) {
            answer_while_closing(&self.consumer, &rebalance);
        }
    }
}

pub(super) fn list<'a>(
    settings: &KafkaSettings,
    entries: impl IntoIterator<Item = (&'a Topic, u32, Offset)>,
) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    for (topic, partition, offset) in entries {
        list.add_partition_offset(&settings.full_name(topic), partition as i32, offset)?;
    }
    Ok(list)
}

/// The client retries whatever is not fatal.
fn survive(error: KafkaError) -> Result<()> {
    match error {
        KafkaError::MessageConsumptionFatal(_) => Err(error.into()),
        _ => Ok(()),
    }
}

fn to_record(message: &BorrowedMessage) -> Record {
    Record {
        timestamp: message.timestamp().to_millis().map_or_else(Millis::now, Millis),
        key: message.key().map(<[u8]>::to_vec),
        value: message.payload().map(<[u8]>::to_vec),
        headers: headers::of(message),
    }
}

impl Source for Streams {
    fn read(&mut self, topic: &Topic, partition: u32, most: usize) -> Result<Vec<(u64, Record)>> {
        let stream = self.stream(topic, partition)?;
        let (mut records, mut bytes) = (Vec::new(), 0);
        while records.len() < most && bytes < READ_BYTES {
            match stream.queue.poll(Duration::ZERO) {
                Some(Ok(message)) => {
                    bytes += message.payload_len();
                    records.push((message.offset() as u64, to_record(&message)));
                }
                Some(Err(error)) => survive(error)?,
                None => break,
            }
        }
        Ok(records)
    }
}

impl Reader for Streams {
    fn follow(&mut self, topic: &Topic, partition: u32, from: u64) -> Result<()> {
        self.start(&[Position { topic: topic.clone(), partition, offset: from }])?;
        // The client asks for its first topic's leaders as it connects, and for those of the next
        // only on a timer, once a second. If this finds none, that still does.
        if self.followed.insert(topic.clone()) && self.followed.len() > 1 {
            let name = self.settings.full_name(topic);
            drop(self.consumer.fetch_metadata(Some(&name), Duration::from_millis(250)));
        }
        Ok(())
    }

    fn forget(&mut self, topic: &Topic, partition: u32) -> Result<()> {
        self.stop(|known, number| (known, number) == (topic, partition))
    }

    fn position(&mut self, topic: &Topic, partition: u32) -> Result<u64> {
        self.serve()?;
        let all = self.consumer.position()?;
        match self.find(&all, topic, partition).map(|entry| entry.offset()) {
            Some(Offset::Offset(offset)) => Ok(offset as u64),
            _ => Ok(self.stream(topic, partition)?.from),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{net::TcpListener, thread};

    use super::*;

    #[test]
    fn one_call_serves_all_that_an_outage_has_left() {
        let closed =
            |_| TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        let brokers = Vec::from_iter((0..20).map(closed)).join(",");
        let settings = serde_json::from_value(serde_json::json!({"brokers": brokers})).unwrap();
        let reading = (Isolation::Committed, Prefetch::Little);
        let streams = Streams::new(&Arc::new(settings), "g", reading, Bell::default()).unwrap();
        streams.consumer.subscribe(&["t"]).unwrap();
        let served_at_once = |_| {
            thread::sleep(Duration::from_secs(1));
            streams.serve().unwrap();
            streams.consumer.context().complaints.swap(0, Ordering::Relaxed)
        };
        assert!((0..60).map(served_at_once).any(|served| served > 10));
    }
}
