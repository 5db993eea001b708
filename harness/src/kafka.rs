//! A rig's topics, as any Kafka client sees them. Topics are named without the prefix.

use std::{
    collections::BTreeMap,
    sync::{LazyLock, OnceLock},
    time::{Duration, Instant},
};

use apache_avro::{Schema, reader::datum::GenericDatumReader};
use bellwire_schemas::{Millis, Receipt, avro};
use parking_lot::Mutex;
use rdkafka::{
    ClientConfig, Message, Offset, TopicPartitionList,
    admin::{AdminClient, AdminOptions},
    client::DefaultClientContext,
    consumer::{BaseConsumer, Consumer},
    error::{KafkaResult, RDKafkaErrorCode},
    message::{Header, Headers, OwnedHeaders},
    producer::{FutureProducer, FutureRecord},
};
use serde_json::{Value, json};

use crate::{Client, PATIENCE, RUNTIME, Receipts, Request, test_variable};

/// Its topics and groups are deleted on drop.
pub struct Kafka {
    pub brokers: String,
    pub registry: String,
    pub prefix: String,
    producer: OnceLock<FutureProducer>,
}

/// A record on a topic.
#[derive(Clone, Debug, Default)]
pub struct Letter {
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: BTreeMap<String, String>,
    /// When writing, the default is the key's partition.
    pub partition: Option<i32>,
    /// When writing, the default is now.
    pub timestamp: Option<Millis>,
}

impl Letter {
    pub fn of(value: impl Into<Vec<u8>>) -> Self {
        Self { value: Some(value.into()), ..Self::default() }
    }

    pub fn on_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Reads a record of the receipts topic, in either encoding.
    pub fn receipt(&self) -> Receipt {
        static SCHEMA: LazyLock<Schema> =
            LazyLock::new(|| Schema::parse_str(avro::RECEIPT).unwrap());
        let bytes = self.value.as_deref().unwrap();
        let Some((_, mut datum)) = avro::unframe(bytes) else {
            return serde_json::from_slice(bytes).unwrap();
        };
        let reader = GenericDatumReader::builder(&SCHEMA).build().unwrap();
        let mut fields = Value::try_from(reader.read_value(&mut datum).unwrap()).unwrap();
        for time in ["at", "until"] {
            fields[time] = json!(fields[time].as_i64().map(Millis));
        }
        serde_json::from_value(fields).unwrap()
    }
}

/// As JSON, keyed by user.
impl From<Request> for Letter {
    fn from(request: Request) -> Self {
        Self { key: request.user().map(Vec::from), ..Self::of(request.0.to_string()) }
    }
}

impl Kafka {
    pub(crate) fn new() -> Self {
        Self {
            brokers: test_variable("KAFKA"),
            registry: test_variable("REGISTRY"),
            prefix: format!("rig-{:012x}", fastrand::u64(..1 << 48)),
            producer: OnceLock::new(),
        }
    }

    pub fn topic(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    /// For making other clients. It partitions as Java clients do, and reads only what is committed.
    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers).set("log_level", "3");
        config.set("partitioner", "murmur2_random").set("isolation.level", "read_committed");
        config
    }

    pub fn producer(&self) -> &FutureProducer {
        self.producer.get_or_init(|| {
            let mut config = self.client_config();
            config.set("enable.idempotence", "true").set("message.max.bytes", "8000000");
            config.set("message.timeout.ms", PATIENCE.as_millis().to_string()).create().unwrap()
        })
    }

    /// Returns once the broker has them all. A node must have created the topic.
    #[track_caller]
    pub fn produce(&self, topic: &str, letters: impl IntoIterator<Item: Into<Letter>>) {
        let topic = self.topic(topic);
        let mut deliveries = Vec::new();
        for letter in letters {
            let letter: Letter = letter.into();
            let headers = letter.headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| {
                all.insert(Header { key, value: Some(value) })
            });
            let record = FutureRecord {
                topic: &topic,
                partition: letter.partition,
                payload: letter.value.as_deref(),
                key: letter.key.as_deref(),
                timestamp: letter.timestamp.map(|at| at.0),
                headers: Some(headers),
            };
            deliveries.push(self.producer().send_result(record).map_err(|it| it.0).unwrap());
        }
        for delivery in deliveries {
            RUNTIME.block_on(delivery).unwrap().map_err(|it| it.0).unwrap();
        }
    }

    /// Reads every partition of a topic from its start.
    #[track_caller]
    pub fn tap(&self, topic: &str) -> Tap {
        let (topic, mut config) = (self.topic(topic), self.client_config());
        config.set("group.id", self.topic("tap")).set("enable.auto.commit", "false");
        let consumer: BaseConsumer = config.set("fetch.wait.max.ms", "100").create().unwrap();
        let metadata = consumer.fetch_metadata(Some(&topic), PATIENCE).unwrap();
        let mut all = TopicPartitionList::new();
        for partition in metadata.topics()[0].partitions() {
            all.add_partition_offset(&topic, partition.id(), Offset::Beginning).unwrap();
        }
        assert!(all.count() > 0, "there is no topic {topic}");
        consumer.assign(&all).unwrap();
        Tap(consumer)
    }

    /// Reads the public receipts topic until it has given this many final receipts.
    #[track_caller]
    pub fn await_settled(&self, count: usize) -> Receipts {
        let (tap, mut receipts, mut settled) = (self.tap("receipts"), Vec::new(), 0);
        while settled < count {
            let receipt = tap.take(1)[0].receipt();
            settled += usize::from(!receipt.status.is_pending());
            receipts.push(receipt);
        }
        Receipts(receipts)
    }

    /// Registers an Avro schema for a topic's values, and gives its id.
    #[track_caller]
    pub fn register(&self, topic: &str, schema: &str) -> u32 {
        let path = format!("/subjects/{}-value/versions", self.topic(topic));
        let reply = Client::new(&self.registry, None).post(&path, json!({"schema": schema}));
        serde_json::from_value(reply.expect(200).json::<Value>()["id"].take()).unwrap()
    }

    fn clear(&self) -> KafkaResult<()> {
        /// A killed member holds its group for a session timeout, so a later rig deletes that.
        static GROUPS: Mutex<Vec<String>> = Mutex::new(Vec::new());

        let admin: AdminClient<DefaultClientContext> = self.client_config().create()?;
        let (options, ours) = (AdminOptions::new(), |name: &&str| name.starts_with(&self.prefix));
        let metadata = admin.inner().fetch_metadata(None, PATIENCE)?;
        let topics: Vec<_> = metadata.topics().iter().map(|it| it.name()).filter(ours).collect();
        if topics.is_empty() {
            return Ok(());
        }
        RUNTIME.block_on(admin.delete_topics(&topics, &options))?;

        let listed = admin.inner().fetch_group_list(None, PATIENCE)?;
        let earlier = std::mem::take(&mut *GROUPS.lock());
        let groups = listed.groups().iter().map(|it| it.name()).filter(ours);
        for group in groups.chain(earlier.iter().map(String::as_str)) {
            for result in RUNTIME.block_on(admin.delete_groups(&[group], &options))? {
                if let Err((group, RDKafkaErrorCode::NonEmptyGroup)) = result {
                    GROUPS.lock().push(group);
                }
            }
        }
        Ok(())
    }
}

impl Drop for Kafka {
    fn drop(&mut self) {
        if let Err(error) = self.clear() {
            eprintln!("topics or groups of {} are left behind: {error}", self.prefix);
        }
    }
}

pub struct Tap(pub BaseConsumer);

impl Tap {
    /// Waits for the next `count` records.
    #[track_caller]
    pub fn take(&self, count: usize) -> Vec<Letter> {
        let (start, mut letters) = (Instant::now(), Vec::new());
        while letters.len() < count {
            assert!(start.elapsed() < PATIENCE, "only {} of {count} records came", letters.len());
            let Some(message) = self.0.poll(Duration::from_millis(100)) else { continue };
            let message = message.unwrap();
            let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"")).into();
            let headers = message.headers().into_iter().flat_map(Headers::iter);
            letters.push(Letter {
                key: message.key().map(Vec::from),
                value: message.payload().map(Vec::from),
                headers: headers.map(|it| (it.key.to_owned(), text(it.value))).collect(),
                partition: Some(message.partition()),
                timestamp: message.timestamp().to_millis().map(Millis),
            });
        }
        letters
    }
}
