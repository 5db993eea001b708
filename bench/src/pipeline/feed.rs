//! Hands events to Bellwire as a service would.

use std::{
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, bail};
use apache_avro::{Schema, writer::datum::GenericDatumWriter};
use bellwire_harness::{Client, Deployment, Node, Rig};
use bellwire_sandbox::Provider;
use bellwire_schemas::{Lane, SendRequest, To, avro};
use fastrand::Rng;
use rdkafka::{
    error::{KafkaError, RDKafkaErrorCode},
    producer::{BaseRecord, DefaultProducerContext, Producer as _, ThreadedProducer},
};
use serde_json::{Value, json};

use super::Traffic;
use crate::{
    arrivals::{Arrivals, STALL},
    load::{self, Parcel},
};

#[derive(Clone, Copy, PartialEq)]
pub enum Ingress {
    KafkaAvro,
    KafkaJson,
    /// Batches to the HTTP API, on the embedded log and store.
    EmbeddedHttp,
}

impl Ingress {
    pub(super) fn deployment(self) -> Deployment {
        if self == Self::EmbeddedHttp { Deployment::Embedded } else { Deployment::Kafka }
    }
}

pub struct Feed {
    traffic: Traffic,
    service: &'static str,
    door: Door,
}

enum Door {
    Kafka { producer: Producer, topic: String, schema_id: Option<u32> },
    Http(Client),
}

type Producer = ThreadedProducer<DefaultProducerContext>;

/// HTTP bodies have no keys.
pub struct Encoded {
    keys: Vec<String>,
    parcels: Vec<Parcel>,
}

impl Encoded {
    pub fn unstamped(mut self) -> Self {
        self.parcels.iter_mut().for_each(Parcel::leave_blank);
        self
    }
}

impl Feed {
    pub fn new(rig: &Rig, node: &Node, traffic: Traffic) -> Result<Self> {
        let (service, _) = traffic.origin();
        if traffic.ingress == Ingress::EmbeddedHttp {
            let client = node.with_key(rig.key_of(service));
            return Ok(Self { traffic, service, door: Door::Http(client) });
        }
        let (kafka, topic) = (rig.kafka(), format!("send.{}", traffic.lane));
        let mut config = kafka.client_config();
        config.set("enable.idempotence", "true").set("compression.type", "lz4");
        config.set("socket.nagle.disable", "true");
        if traffic.lane == Lane::Urgent {
            config.set("linger.ms", "0");
        }
        let schema_id = (traffic.ingress == Ingress::KafkaAvro)
            .then(|| kafka.register(&topic, avro::SEND_REQUEST));
        let door =
            Door::Kafka { producer: config.create()?, topic: kafka.topic(&topic), schema_id };
        Ok(Self { traffic, service, door })
    }

    /// Another service in the same category, on Kafka.
    pub fn on_behalf_of(self, service: &'static str) -> Self {
        Self { service, ..self }
    }

    pub fn provider(&self) -> Provider {
        self.traffic.provider
    }

    /// Opens connections and fills caches.
    pub fn prime(&self, arrivals: &Arrivals) -> Result<()> {
        load::PRIMERS.into_iter().try_for_each(|primer| {
            self.send(&mut self.encode(primer.clone())?, None)?;
            arrivals.await_addresses(primer.end)
        })
    }

    /// Waits until the broker has all that was sent.
    pub fn flush(&self) -> Result<()> {
        if let Door::Kafka { producer, .. } = &self.door {
            producer.flush(STALL)?;
        }
        Ok(())
    }

    pub fn encode(&self, people: Range<u64>) -> Result<Encoded> {
        let (mut keys, mut parcels) = (Vec::new(), Vec::new());
        let Door::Kafka { schema_id, .. } = self.door else {
            for call in load::in_runs(people, load::PER_CALL) {
                let batch: Vec<_> = call.map(|person| sparse_json(self.request(person))).collect();
                parcels.push(Parcel::new(serde_json::to_vec(&batch)?));
            }
            return Ok(Encoded { keys, parcels });
        };
        let schema = Schema::parse_str(avro::SEND_REQUEST)?;
        let writer = GenericDatumWriter::builder(&schema).build()?;
        for person in people {
            let (request, mut bytes) = (self.request(person), Vec::new());
            if let Some(id) = schema_id {
                bytes.push(0);
                bytes.extend(id.to_be_bytes());
                writer.write_ser(&mut bytes, &request)?;
            } else {
                serde_json::to_writer(&mut bytes, &sparse_json(request))?;
            }
            keys.push(user(person));
            parcels.push(Parcel::new(bytes));
        }
        Ok(Encoded { keys, parcels })
    }

    fn request(&self, person: u64) -> SendRequest {
        let (provider, (_, category)) = (self.traffic.provider, self.traffic.origin());
        let mut to = To { user: Some(user(person).into()), ..To::default() };
        let tokens = if provider == Provider::Fcm { &mut to.fcm } else { &mut to.apns };
        tokens.push(load::token(provider, person));
        SendRequest {
            id: load::id(person).into(),
            service: self.service.into(),
            category: category.into(),
            to,
            content: load::content(person),
            ..SendRequest::default()
        }
    }

    /// A record that the broker never takes shows as a push that is missing.
    pub fn send(&self, encoded: &mut Encoded, gap: Option<Duration>) -> Result<()> {
        let (producer, topic) = match (&self.door, gap) {
            (Door::Kafka { producer, topic, .. }, _) => (producer, topic),
            (Door::Http(_), Some(_)) => bail!("only events on Kafka can be paced"),
            (Door::Http(client), None) => {
                return load::post_all(client, "/v1/notifications", &mut encoded.parcels);
            }
        };
        let (mut due, mut random) = (Instant::now(), Rng::with_seed(0));
        for (key, parcel) in encoded.keys.iter().zip(&mut encoded.parcels) {
            if let Some(gap) = gap {
                // Uneven, so that the events do not fall into step with a timer.
                due += gap.mul_f64(0.7 + 0.6 * random.f64());
                thread::sleep(due.saturating_duration_since(Instant::now()));
            }
            enqueue(producer, BaseRecord::to(topic).key(key.as_str()).payload(parcel.stamped()))?;
        }
        Ok(())
    }
}

fn enqueue(producer: &Producer, mut record: BaseRecord<str, [u8]>) -> Result<()> {
    const PAUSE: Duration = Duration::from_millis(5);
    for _ in 0..STALL.as_millis() / PAUSE.as_millis() {
        match producer.send(record) {
            Ok(()) => return Ok(()),
            Err((KafkaError::MessageProduction(RDKafkaErrorCode::QueueFull), back)) => {
                record = back
            }
            Err((error, _)) => return Err(error.into()),
        }
        thread::sleep(PAUSE);
    }
    bail!("the broker has stopped taking records")
}

fn user(person: u64) -> String {
    format!("user-{person}")
}

/// Without the empty fields, which no service would write.
fn sparse_json(SendRequest { id, service, category, to, content, .. }: SendRequest) -> Value {
    let (channel, tokens) = if to.fcm.is_empty() { ("apns", to.apns) } else { ("fcm", to.fcm) };
    json!({
        "id": id, "service": service, "category": category,
        "to": {"user": to.user, channel: tokens},
        "content": {"title": content.title, "body": content.body, "data": content.data},
    })
}
