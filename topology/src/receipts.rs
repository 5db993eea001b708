//! Receipts: turns outcomes into the public topic's one record for each address.

use std::{
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::{
    log::{Bell, Prefetch, Record},
    registry::Registry,
};
use bellwire_schemas::{
    Lane, Millis, Receipt, Report, Status,
    avro::{self, ReceiptWriter},
};

use crate::{
    plant::Plant,
    runner::{Desk, IDLE, Layout, Stage, Worker},
};

pub const GROUP: &str = "receipts";

enum Encoding {
    Json,
    Avro(ReceiptWriter),
}

/// The receipts among a report's outcomes.
pub fn of(Report { subject, outcomes }: Report) -> impl Iterator<Item = Receipt> {
    let public = outcomes.into_iter().filter(|outcome| outcome.status != Status::Queued);
    public.map(move |outcome| Receipt::new(&subject, outcome))
}

pub fn spawn(plant: &Arc<Plant>) -> Result<Worker> {
    let layout = Layout {
        group: GROUP.to_owned(),
        inputs: plant.topics.outcomes.to_vec(),
        partitions: plant.topics.partitions,
        stateful: false,
        is_pressing: false,
        prefetch: Prefetch::Patient,
        linger: Duration::from_millis(200),
    };
    let (bell, encoding) = (Bell::default(), Arc::new(OnceLock::new()));
    match plant.registry.clone().zip(plant.settings.kafka.as_ref()) {
        Some((registry, kafka)) => {
            let subject = format!("{}-value", kafka.full_name(&plant.topics.receipts));
            plant.runtime.spawn(register(
                registry,
                subject,
                Arc::downgrade(&encoding),
                bell.clone(),
            ));
        }
        None => drop(encoding.set(Encoding::Json)),
    }
    let shared = plant.clone();
    Worker::spawn(plant, layout, bell, move || Receipts {
        plant: shared.clone(),
        encoding: encoding.clone(),
    })
}

async fn register(
    registry: Registry,
    subject: String,
    encoding: Weak<OnceLock<Encoding>>,
    bell: Bell,
) {
    while let Some(encoding) = encoding.upgrade() {
        match registry.register(subject.clone(), avro::RECEIPT).await {
            Ok(id) => {
                encoding.get_or_init(|| Encoding::Avro(ReceiptWriter::new(id)));
                return bell.ring();
            }
            Err(error) => {
                tracing::warn!("receipts wait until their schema is registered: {error:#}")
            }
        }
        tokio::time::sleep(IDLE).await;
    }
}

struct Receipts {
    plant: Arc<Plant>,
    encoding: Arc<OnceLock<Encoding>>,
}

impl Stage for Receipts {
    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        let Some(encoding) = self.encoding.get() else { return Ok(IDLE) };
        let (mut sleep, partitions) = (IDLE, desk.active());
        for lane in 0..Lane::ALL.len() {
            for &partition in &partitions {
                for record in desk.consume(partition, lane, 8)? {
                    sleep = Duration::ZERO;
                    let timestamp = Millis::now();
                    for receipt in desk
                        .decode::<Vec<Report>>(partition, lane, record)?
                        .into_iter()
                        .flat_map(of)
                    {
                        let value = match encoding {
                            Encoding::Json => serde_json::to_vec(&receipt)?,
                            Encoding::Avro(writer) => writer.write(&receipt),
                        };
                        let key = receipt.user.map(|user| user.as_bytes().to_vec());
                        let record =
                            Record { timestamp, key, value: Some(value), headers: Vec::new() };
                        desk.outbox.push(&self.plant.topics.receipts, partition, record);
                    }
                }
                if desk.must_commit() {
                    return Ok(Duration::ZERO);
                }
            }
        }
        Ok(sleep)
    }
}
