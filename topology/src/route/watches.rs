//! Keeps the fallback watches in partition state. Route reads the outcomes of its own partitions,
//! so a failure finds the rest of the person's addresses here, whether it came in a reply or in a
//! callback.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    time::Duration,
};

use anyhow::Result;
use bellwire_processors::{Plan, Watch, Watched};
use bellwire_schemas::{Millis, Reason, Report, Status, Subject, internal};

use super::{BITE, Route};
use crate::{
    plant::uptime,
    runner::{Desk, IDLE, Queue, Space, State},
};

/// A new owner has outcomes to catch up on, which may show that a deadline was met.
const CATCH_UP: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Watches {
    /// Those changed since the last commit, by partition and key.
    changed: BTreeMap<(u32, Vec<u8>), Watch>,
    /// For each partition, the time before which its timers are left alone.
    timers_from: BTreeMap<u32, Duration>,
}

fn key(Subject { origin, generation, .. }: &Subject) -> Vec<u8> {
    Space::Watch.key(&[
        origin.source.number(),
        origin.partition.into(),
        origin.offset,
        (*generation).into(),
    ])
}

impl Watches {
    pub fn adopt(&mut self, partition: u32) {
        self.timers_from.insert(partition, uptime() + CATCH_UP);
    }

    fn find(&mut self, state: &State, partition: u32, key: Vec<u8>) -> Result<Option<&mut Watch>> {
        Ok(match self.changed.entry((partition, key)) {
            Entry::Occupied(known) => Some(known.into_mut()),
            Entry::Vacant(place) => state.load(&place.key().1)?.map(|watch| place.insert(watch)),
        })
    }

    pub fn add(&mut self, desk: &mut Desk, plan: &Plan, people: Vec<Watched>) -> Result<()> {
        let (partition, key) = (plan.message.subject.home, key(&plan.message.subject));
        self.find(desk.state(partition)?, partition, key.clone())?;
        let watch =
            self.changed.entry((partition, key)).or_insert_with(|| Watch::new(plan.clone()));
        for person in people {
            desk.outbox.expect(person.member.size());
            watch.add(person);
        }
        desk.touch(partition)
    }

    pub fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        for ((partition, key), mut watch) in std::mem::take(&mut self.changed) {
            let state = desk.state(partition)?;
            if let Some(alarm) = watch.new_alarm() {
                state.park(&Queue::Watches, alarm, key.clone(), 0)?;
            }
            state.set(key, (!watch.is_empty()).then(|| internal::encode(&watch)))?;
        }
        Ok(())
    }
}

impl Route {
    /// Reads outcomes, then the timers. Says how long until there is more to do.
    pub(super) fn watch(
        &mut self,
        desk: &mut Desk,
        partition: u32,
        now: Millis,
    ) -> Result<Duration> {
        // Timers keep to the time that the outcomes have reached, so that a backlog sets none off
        // early and a steady stream holds none up.
        let (mut found, mut heard_to) = (false, now);
        for input in self.inputs.outcomes.clone() {
            let records = desk.skim(partition, input, 16)?;
            if let Some((_, last)) = records.last() {
                (found, heard_to) = (true, heard_to.min(last.timestamp));
            }
            if records.is_empty()
                || self.dispatcher.watches.changed.is_empty()
                    && !desk.state(partition)?.holds(Space::Watch)?
            {
                continue;
            }
            for record in records {
                for Report { subject, outcomes } in
                    desk.decode::<Vec<Report>>(partition, input, record)?
                {
                    if outcomes.iter().any(|outcome| !outcome.status.is_pending()) {
                        let plant = self.plant.clone();
                        let bounces = |provider: &str| plant.settings.has_events(provider);
                        let hear = |watch: &mut Watch| {
                            outcomes.iter().filter_map(|it| watch.hear(it, bounces)).collect()
                        };
                        self.update_watch(desk, partition, key(&subject), now, hear)?;
                    }
                }
            }
        }

        let held = self
            .dispatcher
            .watches
            .timers_from
            .get(&partition)
            .map(|from| from.saturating_sub(uptime()));
        for _ in 0..BITE {
            let state = desk.state(partition)?;
            let wait = state
                .first_due(&Queue::Watches)
                .map_or(IDLE, |due| due.since(heard_to))
                .max(held.unwrap_or_default());
            let Some(key) =
                (if wait.is_zero() { state.unpark(&Queue::Watches, heard_to)? } else { None })
            else {
                return Ok(if found { Duration::ZERO } else { wait });
            };
            self.update_watch(desk, partition, key, now, |watch| watch.ring(heard_to))?;
        }
        Ok(Duration::ZERO)
    }

    fn update_watch(
        &mut self,
        desk: &mut Desk,
        partition: u32,
        key: Vec<u8>,
        now: Millis,
        update: impl FnOnce(&mut Watch) -> Vec<Watched>,
    ) -> Result<()> {
        let Some(watch) = self.dispatcher.watches.find(desk.state(partition)?, partition, key)?
        else {
            return Ok(());
        };
        desk.touch(partition)?;
        let falling = update(watch);
        if falling.is_empty() {
            return Ok(());
        }
        let plan = Plan { falling_back: true, ..watch.plan.clone() };
        let campaigns = self.plant.mirror.campaigns.read();
        let campaign = plan.message.subject.campaign_id().map(|id| campaigns.gate(id, now));
        drop(campaigns);
        let cancelled = campaign == Some(bellwire_processors::campaign::Gate::Cancelled);
        let ending = cancelled.then_some((Status::Cancelled, Reason::CampaignCancelled));
        self.dispatcher.dispatch(
            desk,
            plan,
            falling.into_iter().map(|it| (it.seat, it.member)),
            ending,
            now,
        )
    }
}
