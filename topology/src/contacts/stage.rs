//! Contacts: writes the public `contacts` topic to the book. While the store is away only this
//! stage waits.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Position, Prefetch, Record};
use bellwire_schemas::{
    Millis, Rejection,
    contact::{Amendment, ContactUpdate},
};

use super::amend::amend;
use crate::{
    decode::{Decoded, Decoder, WriterSchemas},
    plant::{Plant, uptime},
    runner::{Desk, IDLE, Layout, Stage, Worker},
};

/// A write takes no further partition's records once it has this many, or this many bytes.
const ENOUGH_RECORDS: usize = 5000;
const ENOUGH_BYTES: usize = 4 << 20;

pub fn spawn(plant: &Arc<Plant>) -> Result<Worker> {
    let layout = Layout {
        group: "contacts".to_owned(),
        inputs: vec![plant.topics.contacts.clone()],
        partitions: plant.topics.partitions,
        stateful: false,
        is_pressing: false,
        prefetch: Prefetch::Roomy,
        linger: IDLE,
    };
    let (bell, shared) = (Bell::default(), plant.clone());
    let schemas =
        plant.registry.clone().map(|it| WriterSchemas::start(it, &plant.runtime, bell.clone()));
    Worker::spawn(plant, layout, bell, move || Contacts {
        plant: shared.clone(),
        decoder: Decoder::new(schemas.clone()),
        unwritten: BTreeMap::new(),
        not_before: Duration::ZERO,
    })
}

struct Contacts {
    plant: Arc<Plant>,
    decoder: Decoder<ContactUpdate>,
    /// By partition.
    unwritten: BTreeMap<u32, VecDeque<(u64, Record)>>,
    not_before: Duration,
}

/// The first records of some partitions.
#[derive(Default)]
struct Window {
    updates: Vec<Amendment>,
    /// For each record, its partition and what is wrong with it.
    verdicts: Vec<(u32, Option<Rejection>)>,
    bytes: usize,
}

impl Contacts {
    fn gather(&mut self, desk: &mut Desk) -> Result<Window> {
        let (mut window, now) = (Window::default(), Millis::now());
        for partition in desk.active() {
            if window.verdicts.len() >= ENOUGH_RECORDS || window.bytes >= ENOUGH_BYTES {
                break;
            }
            let records = self.unwritten.entry(partition).or_default();
            if records.is_empty() {
                records.extend(desk.read(partition, 0, ENOUGH_RECORDS)?);
            }
            for (offset, record) in records {
                let checked = match self.decoder.decode(record.bytes()) {
                    // A producer's clock that runs ahead must not outrank later updates.
                    Decoded::Request(update) => update.check(record.timestamp.min(now), *offset),
                    Decoded::Rejected(rejection) => Err(rejection),
                    Decoded::AwaitsSchema(_) => break,
                };
                window.bytes += record.bytes().len();
                window.verdicts.push((partition, checked.map(|it| window.updates.push(it)).err()));
            }
        }
        Ok(window)
    }
}

impl Stage for Contacts {
    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        if let Some(pause) = self.not_before.checked_sub(uptime()) {
            return Ok(pause);
        }
        let Window { updates, verdicts, .. } = self.gather(desk)?;
        if verdicts.is_empty() {
            return Ok(IDLE);
        }
        if let Err(error) = self.plant.runtime.block_on(amend(&self.plant, &updates)) {
            tracing::warn!("contact updates wait: {error}");
            self.not_before = uptime() + IDLE;
            return Ok(IDLE);
        }
        for (partition, rejection) in verdicts {
            let first = self.unwritten.get_mut(&partition).and_then(VecDeque::pop_front);
            let Some((offset, record)) = first else { continue };
            desk.advance(partition, 0, offset + 1)?;
            if let Some(why) = rejection {
                let from =
                    Position { topic: self.plant.topics.contacts.clone(), partition, offset };
                desk.outbox.dead_letter(record, &from, &why);
            }
        }
        Ok(Duration::ZERO)
    }

    fn forget(&mut self, partition: u32) {
        self.unwritten.remove(&partition);
    }
}
