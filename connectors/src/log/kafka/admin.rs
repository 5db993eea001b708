//! Creates topics and asks about them.

use std::{
    ops::Range,
    slice,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use bellwire_schemas::Millis;
use foldhash::HashMap;
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions, NewTopic, TopicReplication},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer, ConsumerContext},
    error::{KafkaError, KafkaResult, RDKafkaErrorCode},
    metadata::Metadata,
};

use super::{KafkaSettings, PATIENCE};
use crate::log::{Away, TOMBSTONES_KEPT, Topic, TopicSpec, Unread};

pub(super) const LARGEST_RECORD: &str = "8388608";

const INSPECTING: [(&str, &str); 3] = [
    ("isolation.level", "read_uncommitted"),
    ("allow.auto.create.topics", "false"),
    ("enable.auto.commit", "false"),
];

/// It does not join the group, and reads its offsets without waiting for open transactions.
pub(super) fn group_inspector(settings: &KafkaSettings, group: &str) -> KafkaResult<BaseConsumer> {
    settings.client(&[], &INSPECTING).set("group.id", settings.full_name(group)).create()
}

/// Why the client last failed to reach a broker, which a request's own error does not say.
#[derive(Default)]
struct LastError(Mutex<Option<String>>);

impl ClientContext for LastError {
    fn error(&self, error: KafkaError, reason: &str) {
        if error.rdkafka_error_code() != Some(RDKafkaErrorCode::AllBrokersDown) {
            *self.0.lock() = Some(reason.to_owned());
        }
    }
}

impl ConsumerContext for LastError {}

pub(super) struct Admin {
    inspector: BaseConsumer<LastError>,
    /// A client can ask only for its own group's offsets.
    by_group: Mutex<HashMap<String, BaseConsumer>>,
    settings: Arc<KafkaSettings>,
}

impl Admin {
    pub(super) fn new(settings: &Arc<KafkaSettings>) -> Result<Self> {
        Ok(Self {
            inspector: settings
                .client(&[], &INSPECTING)
                .create_with_context(LastError::default())?,
            by_group: Mutex::default(),
            settings: settings.clone(),
        })
    }

    pub(super) fn metadata(&self) -> Result<Metadata> {
        let metadata = self.inspector.fetch_metadata(None, PATIENCE);
        // Serving the client's events finds the cause: a refused connection, a bad password.
        // A poll that handled a log line looks like one that found nothing, unless it may wait.
        let wait = if metadata.is_ok() { Duration::ZERO } else { Duration::from_millis(10) };
        let mut is_refused = false;
        while let Some(event) = self.inspector.poll(wait) {
            let code = event.err().and_then(|it| it.rdkafka_error_code());
            is_refused |=
                matches!(code, Some(RDKafkaErrorCode::Authentication | RDKafkaErrorCode::SSL));
        }
        let cause = self.inspector.context().0.lock().take();
        let metadata =
            metadata.map_err(|error| cause.map_or_else(|| error.into(), anyhow::Error::msg));
        let silence = || format!("no Kafka broker answers at {}", self.settings.brokers);
        match is_refused {
            true => metadata.with_context(silence),
            false => metadata.with_context(|| Away(silence())),
        }
    }

    /// A partition that is new, or whose broker has died, is briefly without a leader. And this
    /// client goes on asking a dead leader until it is made to look for the new one.
    fn offsets_for_times(
        &self,
        topics: &[Topic],
        times: &TopicPartitionList,
    ) -> KafkaResult<TopicPartitionList> {
        let (deadline, mut wait) = (Instant::now() + PATIENCE, PATIENCE / 5);
        loop {
            let found = self.inspector.offsets_for_times(times.clone(), wait).and_then(|found| {
                found.elements().iter().try_for_each(|entry| entry.error())?;
                Ok(found)
            });
            if found.is_ok() || Instant::now() >= deadline {
                return found;
            }
            thread::sleep(Duration::from_millis(100));
            wait = PATIENCE / 2;
            for topic in topics {
                self.inspector.fetch_metadata(Some(&self.settings.full_name(topic)), wait)?;
            }
        }
    }

    /// `None` if no record is that recent.
    fn offset_for(&self, topic: &Topic, partition: u32, time: Offset) -> Result<Option<u64>> {
        let (name, mut times) = (self.settings.full_name(topic), TopicPartitionList::new());
        times.add_partition_offset(&name, partition as i32, time)?;
        let found = self.offsets_for_times(slice::from_ref(topic), &times);
        let found = found.with_context(|| format!("reading the offsets of {name}"))?;
        Ok(match found.elements().first().map(|entry| entry.offset()) {
            Some(Offset::Offset(offset)) => Some(offset as u64),
            _ => None,
        })
    }

    fn edge(&self, topic: &Topic, partition: u32, edge: Offset) -> Result<u64> {
        self.offset_for(topic, partition, edge)?.context("no offset came")
    }

    /// The client's own call for this asks two questions, and if only the first is refused it
    /// reports an empty partition.
    pub(super) fn bounds(&self, topic: &Topic, partition: u32) -> Result<Range<u64>> {
        Ok(self.edge(topic, partition, Offset::Beginning)?
            ..self.edge(topic, partition, Offset::End)?)
    }

    pub(super) fn offset_at(&self, topic: &Topic, partition: u32, since: Millis) -> Result<u64> {
        // Asked first, so that a record that lands between the two questions is not passed over.
        let end = self.edge(topic, partition, Offset::End)?;
        Ok(self.offset_for(topic, partition, Offset::Offset(since.0.max(0)))?.unwrap_or(end))
    }

    pub(super) fn unread(
        &self,
        group: &str,
        topics: &[Topic],
        partitions: u32,
    ) -> Result<Vec<Unread>> {
        let all = || topics.iter().flat_map(|topic| (0..partitions).map(move |it| (topic, it)));
        let list = |offset| {
            let mut list = TopicPartitionList::new();
            for (topic, partition) in all() {
                let name = self.settings.full_name(topic);
                list.add_partition_offset(&name, partition as i32, offset)?;
            }
            anyhow::Ok(list)
        };
        let mut clients = self.by_group.lock();
        if !clients.contains_key(group) {
            clients.insert(group.into(), group_inspector(&self.settings, group)?);
        }
        // Errors pile up in a client that is never served.
        while clients[group].poll(Duration::ZERO).is_some() {}
        let answers = [
            clients[group].committed_offsets(list(Offset::Invalid)?, PATIENCE)?,
            self.offsets_for_times(topics, &list(Offset::Beginning)?)?,
            self.offsets_for_times(topics, &list(Offset::End)?)?,
        ];
        let each = all().map(|(topic, partition)| {
            let name = self.settings.full_name(topic);
            let [committed, start, end] = answers.each_ref().map(|answer| {
                let entry = answer.find_partition(&name, partition as i32);
                let entry = entry.context("no offset came")?;
                entry.error().with_context(|| format!("reading the offsets of {name}"))?;
                anyhow::Ok(if let Offset::Offset(it) = entry.offset() { it as u64 } else { 0 })
            });
            Ok(Unread { topic: topic.clone(), partition, offsets: committed?.max(start?)..end? })
        });
        each.collect()
    }

    pub(super) fn create(&self, topics: &[TopicSpec]) -> Result<Vec<u32>> {
        let mut metadata = self.metadata()?;
        let missing: Vec<_> =
            topics.iter().filter(|spec| self.partitions(&metadata, spec).is_none()).collect();
        if !missing.is_empty() {
            self.create_missing(&missing, metadata.brokers().len())?;
        }
        // A new topic takes a moment to reach every broker.
        for _ in 0..300 {
            let counts = topics.iter().map(|spec| self.partitions(&metadata, spec));
            if let Some(counts) = counts.collect() {
                return Ok(counts);
            }
            thread::sleep(Duration::from_millis(100));
            metadata = self.metadata()?;
        }
        bail!("the brokers do not list the topics that were just created")
    }

    fn partitions(&self, metadata: &Metadata, spec: &TopicSpec) -> Option<u32> {
        let name = self.settings.full_name(&spec.name);
        let topic = metadata.topics().iter().find(|topic| topic.name() == name)?;
        Some(topic.partitions().len() as u32).filter(|count| *count > 0)
    }

    fn create_missing(&self, topics: &[&TopicSpec], brokers: usize) -> Result<()> {
        let replication = self.settings.replication.map_or(brokers.min(3), |it| it.get().into());
        let described: Vec<_> = (topics.iter())
            .map(|spec| (self.settings.full_name(&spec.name), spec, properties(spec, replication)))
            .collect();
        let requests: Vec<_> = (described.iter())
            .map(|(name, spec, properties)| NewTopic {
                name,
                num_partitions: spec.partitions as i32,
                replication: TopicReplication::Fixed(replication as i32),
                config: properties.iter().map(|(key, value)| (*key, value.as_str())).collect(),
            })
            .collect();
        let client: AdminClient<DefaultClientContext> = self.settings.client(&[], &[]).create()?;
        let options = AdminOptions::new().operation_timeout(Some(3 * PATIENCE));
        for result in futures_executor::block_on(client.create_topics(&requests, &options))? {
            match result {
                Ok(_) | Err((_, RDKafkaErrorCode::TopicAlreadyExists)) => {}
                Err((name, code)) => bail!("cannot create the topic {name}: {code}"),
            }
        }
        Ok(())
    }
}

fn properties(spec: &TopicSpec, replication: usize) -> Vec<(&'static str, String)> {
    let policy = match (spec.compact, spec.retention) {
        (false, _) => "delete",
        (true, None) => "compact",
        (true, Some(_)) => "compact,delete",
    };
    let retention = spec.retention.map_or("-1".to_owned(), |it| it.as_millis().to_string());
    let mut properties = vec![
        ("cleanup.policy", policy.to_owned()),
        ("retention.ms", retention),
        ("retention.bytes", "-1".to_owned()),
        ("max.message.bytes", LARGEST_RECORD.to_owned()),
        ("min.insync.replicas", (replication / 2 + replication % 2).to_string()),
    ];
    if spec.public {
        // The broker then holds a batch to the size limit as unpacked. The client unpacks without
        // any bound, so one small batch could exhaust every reader's memory at every start.
        properties.push(("compression.type", "uncompressed".to_owned()));
    }
    if spec.compact {
        // The open segment is never compacted, and a restore has to read all of it.
        properties.push(("segment.bytes", (64 << 20).to_string()));
        properties.push(("segment.ms", 3_600_000.to_string()));
        properties.push(("delete.retention.ms", TOMBSTONES_KEPT.as_millis().to_string()));
    }
    properties
}

#[cfg(test)]
mod tests {
    use rdkafka::{
        mocking::MockCluster,
        types::{RDKafkaApiKey, RDKafkaRespErr},
    };

    use crate::log::{KafkaLog, Log, Topic, tests::outgoing};

    #[test]
    fn bounds_are_right_although_a_question_is_refused() {
        let cluster = MockCluster::new(1).unwrap();
        let settings = serde_json::json!({"brokers": cluster.bootstrap_servers()});
        let log = KafkaLog::new(&serde_json::from_value(settings).unwrap()).unwrap();
        let topic = Topic::from("t");
        cluster.create_topic(&log.settings.full_name(&topic), 1, 1).unwrap();
        futures_executor::block_on(log.append(vec![outgoing(&topic, "a")])).unwrap();
        for _ in 0..20 {
            let refusal = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION;
            cluster.request_errors(RDKafkaApiKey::ListOffsets, &[refusal]);
            assert_eq!(log.bounds(&topic, 0).unwrap(), 0..1);
        }
    }
}
