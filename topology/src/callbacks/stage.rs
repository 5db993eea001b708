//! One group for each channel. It finds the attempt that each callback is about, and parks the
//! callbacks whose attempt the store does not know yet.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::{
    callbacks::{Attempt, Callback, Event, Says},
    log::{Bell, Position, Prefetch, Record},
    store::provider_id_key,
};
use bellwire_processors::runs;
use bellwire_schemas::{Batch, Channel, Digest, Millis, Reason, Reference, Rejection, internal};
use foldhash::HashMap;

use super::marks::Marks;
use crate::{
    plant::{Plant, uptime},
    runner::{Desk, IDLE, Layout, Queue, Stage, Worker},
};

const CALLBACKS: usize = 0;
const ACCEPTED: usize = 1;
/// Look-ups and parked entries are far cheaper in batches.
const GATHER_FOR: Duration = Duration::from_millis(100);
/// For one step, of new callbacks and again of parked ones.
const MOST_BYTES: usize = 4 << 20;
const BYTES_PER_RECORD: usize = 512;
const SHORTEST_WAIT: Duration = Duration::from_millis(500);
const LONGEST_WAIT: Duration = Duration::from_mins(5);

pub fn spawn(plant: &Arc<Plant>, channel: Channel) -> Result<Worker> {
    let inlet = &plant.topics.callbacks[&channel];
    let layout = Layout {
        group: inlet.topic.to_string(),
        inputs: [inlet.topic.clone()].into_iter().chain(inlet.accepted.clone()).collect(),
        partitions: plant.topics.partitions,
        stateful: true,
        is_pressing: false,
        prefetch: Prefetch::Roomy,
        linger: GATHER_FOR,
    };
    let shared = plant.clone();
    Worker::spawn(plant, layout, Bell::default(), move || Callbacks {
        plant: shared.clone(),
        marks: Marks::new(shared.clone(), channel),
        next_step: Duration::ZERO,
        store_rests_until: Duration::ZERO,
    })
}

struct Callbacks {
    plant: Arc<Plant>,
    marks: Marks,
    next_step: Duration,
    store_rests_until: Duration,
}

/// Callbacks of one partition, with their offsets.
struct Lot {
    partition: u32,
    /// When they were first looked at. Time spent in the topic does not count, since the store's
    /// stage may have been stopped for as long.
    since: Millis,
    records: Vec<(u64, Record)>,
}

fn weight((_, record): &(u64, Record)) -> usize {
    BYTES_PER_RECORD + record.bytes().len()
}

/// Takes lots from the partitions in turn. Says whether it stopped for want of room.
fn gather(
    mut partitions: Vec<u32>,
    lots: &mut Vec<Lot>,
    mut next: impl FnMut(u32) -> Result<(Millis, Vec<(u64, Record)>)>,
) -> Result<bool> {
    let mut bytes = 0;
    while !partitions.is_empty() {
        for partition in std::mem::take(&mut partitions) {
            let (since, records) = next(partition)?;
            if !records.is_empty() {
                bytes += records.iter().map(weight).sum::<usize>();
                lots.push(Lot { partition, since, records });
                partitions.push(partition);
            }
            if bytes >= MOST_BYTES {
                return Ok(true);
            }
        }
    }
    Ok(false)
}

fn key(event: &Event) -> Option<Digest> {
    let Says::Result { of: Attempt::Named { provider_id, .. }, .. } = &event.says else {
        return None;
    };
    Some(provider_id_key(provider_id))
}

impl Callbacks {
    /// A store that is away knows nothing, and is asked so seldom that the callbacks which do not
    /// need it keep moving.
    fn look_up(&mut self, keys: Vec<Digest>) -> HashMap<Digest, Reference> {
        let began = uptime();
        if keys.is_empty() || began < self.store_rests_until {
            return HashMap::default();
        }
        self.plant.runtime.block_on(self.plant.store.find_ids(keys)).unwrap_or_else(|error| {
            tracing::warn!("callbacks wait: {error}");
            self.store_rests_until = uptime() + IDLE.max(2 * (uptime() - began));
            HashMap::default()
        })
    }

    fn apply(
        &mut self,
        (desk, partition): (&mut Desk, u32),
        record: &Record,
        events: Vec<Event>,
        found: &HashMap<Digest, Reference>,
    ) -> Result<()> {
        for Event { address, says } in events {
            // Wishes were granted when they came in.
            let Says::Result { of, status, fault } = says else { continue };
            let (reference, provider_id) = match of {
                Attempt::Known(reference) => (reference, None),
                Attempt::Named { provider_id, at } => {
                    let Some(reference) = found.get(&provider_id_key(&provider_id)) else {
                        if fault.is_some_and(|it| it.reason == Reason::DeadAddress) {
                            let since = at.unwrap_or(record.timestamp).min(record.timestamp);
                            let provider = Callback::of(record)?.provider;
                            self.marks.note_unmatched_death(provider, address, since);
                        }
                        continue;
                    };
                    (reference.clone(), Some(provider_id))
                }
            };
            let (about, result) = ((address, provider_id), (status, fault));
            self.marks.note_result(
                (desk, partition),
                reference,
                about,
                result,
                record.timestamp,
            )?;
        }
        Ok(())
    }

    fn settle_lot(
        &mut self,
        desk: &mut Desk,
        Lot { partition, since, records }: Lot,
        readings: impl Iterator<Item = Result<Vec<Event>, Rejection>>,
        found: &HashMap<Digest, Reference>,
    ) -> Result<()> {
        let (now, match_for) = (Millis::now(), self.plant.settings.callbacks.match_for);
        let (deadline, mut waiting) = (since + match_for.0, Vec::new());
        for ((offset, record), reading) in records.into_iter().zip(readings) {
            let fault = match reading {
                Ok(events) => {
                    let known = events.iter().filter_map(key).all(|key| found.contains_key(&key));
                    if !known && now < deadline {
                        waiting.push((offset, record));
                        continue;
                    }
                    self.apply((desk, partition), &record, events, found)?;
                    (!known).then(|| {
                        let problem =
                            format_args!("no message with its id was found in {match_for}");
                        Rejection::new(Reason::Unmatched, "", problem)
                    })
                }
                Err(rejection) => Some(rejection),
            };
            if let Some(why) = fault {
                let from =
                    Position { topic: desk.layout.inputs[CALLBACKS].clone(), partition, offset };
                desk.outbox.dead_letter(record, &from, &why);
            }
        }
        let due = deadline.min(now + now.since(since).clamp(SHORTEST_WAIT, LONGEST_WAIT));
        for run in runs(&waiting, Batch::MOST_BYTES, weight) {
            let entry = internal::encode(&(since, run));
            desk.outbox.expect(entry.len());
            desk.state(partition)?.park(&Queue::Unmatched, due, entry, run.len())?;
        }
        Ok(())
    }

    /// Says whether there may be more.
    fn count_acceptances(&mut self, desk: &mut Desk, partitions: &[u32]) -> Result<bool> {
        const BITE: usize = 1000;
        let mut more = false;
        for &partition in partitions {
            let records = desk.consume(partition, ACCEPTED, BITE)?;
            more |= records.len() == BITE;
            for record in records {
                self.marks.note_accepted(desk.decode(partition, ACCEPTED, record)?);
            }
        }
        Ok(more)
    }
}

impl Stage for Callbacks {
    fn adopt(&mut self, _desk: &mut Desk, _partition: u32) -> Result<()> {
        self.marks.forget_counts();
        Ok(())
    }

    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        let (began, now, partitions) = (uptime(), Millis::now(), desk.active());
        if began < self.next_step {
            return Ok(self.next_step - began);
        }
        // Ahead of the deaths that they are the measure of.
        if desk.layout.inputs.len() > ACCEPTED && self.count_acceptances(desk, &partitions)? {
            return Ok(Duration::ZERO);
        }
        let (mut lots, mut sleep) = (Vec::new(), IDLE);
        let mut behind = gather(partitions.clone(), &mut lots, |partition| {
            Ok((now, desk.consume(partition, CALLBACKS, 1000)?))
        })?;
        behind |= gather(partitions, &mut lots, |partition| {
            let state = desk.state(partition)?;
            let entry = state.unpark(&Queue::Unmatched, now)?;
            sleep = sleep.min(state.first_due(&Queue::Unmatched).map_or(IDLE, |it| it.since(now)));
            Ok(entry.as_deref().map(internal::decode).transpose()?.unwrap_or_default())
        })?;

        let records = lots.iter().flat_map(|lot| &lot.records);
        let readings: Vec<_> =
            records.map(|(_, record)| Callback::of(record)?.events(&self.plant.links)).collect();
        let found = self.look_up(readings.iter().flatten().flatten().filter_map(key).collect());
        if !lots.is_empty() {
            self.next_step = if behind { began } else { began + GATHER_FOR };
            sleep = Duration::ZERO;
        }
        let mut readings = readings.into_iter();
        for lot in lots {
            self.settle_lot(desk, lot, readings.by_ref(), &found)?;
        }
        self.marks.conclude(&mut desk.outbox, now);
        Ok(sleep)
    }
}
