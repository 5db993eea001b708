//! Sends a list of records and reports on it as a whole.

use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use rdkafka::{
    ClientContext, Message,
    error::{KafkaError, KafkaResult},
    message::{DeliveryResult, Header, OwnedHeaders},
    producer::{BaseRecord, ProducerContext, ThreadedProducer},
};
use tokio::sync::oneshot;

use super::{KafkaSettings, admin::LARGEST_RECORD};
use crate::log::Outgoing;

pub(super) type Delivery = oneshot::Receiver<KafkaResult<Vec<u64>>>;

pub(super) struct Appender {
    pub(super) producer: ThreadedProducer<Reports>,
    settings: Arc<KafkaSettings>,
}

impl Appender {
    pub(super) fn new(
        settings: &Arc<KafkaSettings>,
        transactional_id: Option<&str>,
    ) -> Result<Self> {
        let mut tuning = vec![
            ("compression.type", "lz4"),
            ("linger.ms", "1"),
            // A reader holds at least one whole batch of every partition.
            ("batch.size", "262144"),
            ("message.max.bytes", LARGEST_RECORD),
            ("queue.buffering.max.messages", "500000"),
            ("queue.buffering.max.kbytes", "262144"),
        ];
        let mut required = vec![("enable.idempotence", "true"), ("acks", "all")];
        match transactional_id {
            Some(id) => {
                // A transaction begun right after the last one is told to retry, and would wait
                // out the default of 100 ms.
                tuning.extend([("retry.backoff.ms", "2"), ("transaction.timeout.ms", "5000")]);
                required.push(("transactional.id", id));
            }
            None => tuning.push(("message.timeout.ms", "10000")),
        }
        let config = settings.client(&tuning, &required);
        let producer = config.create_with_context(Reports).context("kafka.properties")?;
        Ok(Self { producer, settings: settings.clone() })
    }

    pub(super) fn send(&self, records: &[Outgoing]) -> KafkaResult<Delivery> {
        let (done, delivery) = oneshot::channel();
        let ticket = Arc::new(Ticket(Mutex::new((Ok(vec![0; records.len()]), Some(done)))));
        let mut index = 0;
        for run in records.chunk_by(|a, b| a.topic == b.topic) {
            let topic = self.settings.full_name(&run[0].topic);
            for Outgoing { partition, record, .. } in run {
                let headers = (!record.headers.is_empty()).then(|| {
                    record.headers.iter().fold(OwnedHeaders::new(), |all, (key, value)| {
                        all.insert(Header { key, value: Some(value) })
                    })
                });
                let message = BaseRecord {
                    topic: &topic,
                    partition: Some(*partition as i32),
                    payload: record.value.as_deref(),
                    key: record.key.as_deref(),
                    timestamp: Some(record.timestamp.0),
                    headers,
                    delivery_opaque: Box::new((ticket.clone(), index)),
                };
                self.producer.send(message).map_err(|(error, _)| error)?;
                index += 1;
            }
        }
        Ok(delivery)
    }
}

type Offsets = KafkaResult<Vec<u64>>;

/// Each unreported record holds the ticket, which answers when the last lets go.
pub(super) struct Ticket(Mutex<(Offsets, Option<oneshot::Sender<Offsets>>)>);

impl Drop for Ticket {
    fn drop(&mut self) {
        let (offsets, done) = self.0.get_mut();
        if let Some(done) = done.take() {
            // The caller may have stopped waiting.
            let _ = done.send(std::mem::replace(offsets, Err(KafkaError::Canceled)));
        }
    }
}

pub(super) struct Reports;

impl ClientContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = Box<(Arc<Ticket>, usize)>;

    fn delivery(&self, result: &DeliveryResult<'_>, opaque: Self::DeliveryOpaque) {
        let (ticket, index) = *opaque;
        match (&mut ticket.0.lock().0, result) {
            // A broker that has seen the record before may not say where it put it.
            (Ok(offsets), Ok(message)) => offsets[index] = message.offset().try_into().unwrap_or(0),
            (offsets @ Ok(_), Err((error, _))) => *offsets = Err(error.clone()),
            (Err(_), _) => {}
        }
    }
}
