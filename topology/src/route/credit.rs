//! Tracks what this worker has released and the deliver workers have not yet begun.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_connectors::log::Record;
use bellwire_schemas::{Lane, Millis, Name, Rate};
use foldhash::HashMap;

use crate::{
    plant::{Plant, uptime},
    runner::Outbox,
    topics::Outlet,
};

const PROBE_EVERY: Duration = Duration::from_secs(2);

/// One partition of a deliver topic.
#[derive(Clone, Default)]
struct Ledger {
    /// Each committed batch's offset and size.
    batches: VecDeque<(u64, usize)>,
    recipients: usize,
}

struct Uncommitted {
    topic: (Name, Lane),
    partition: usize,
    place: usize,
    recipients: usize,
}

pub struct Credit {
    plant: Arc<Plant>,
    ledgers: HashMap<(Name, Lane), Vec<Ledger>>,
    uncommitted: Vec<Uncommitted>,
    turn: usize,
    /// When a provider that is down was last given a batch to probe with.
    probed_at: HashMap<Name, Duration>,
}

/// Two seconds of the provider's quota, since credit returns only after a reply and two commits.
/// For a provider without one, what it might take in a second.
fn window_per_partition(quota: Rate, outlet: &Outlet) -> f64 {
    let partitions = f64::from(outlet.partitions);
    (2.0 * quota.each_second()).min((8000.0 * partitions).max(100_000.0)) / partitions
}

impl Credit {
    pub fn new(plant: Arc<Plant>) -> Self {
        Self {
            plant,
            ledgers: HashMap::default(),
            uncommitted: Vec::new(),
            turn: 0,
            probed_at: HashMap::default(),
        }
    }

    /// The standby, while the provider is down and not due another try.
    fn serving<'a>(&'a self, provider: &'a Name) -> &'a Name {
        let Some(standby) = self.plant.directory.partner(provider) else { return provider };
        let (signals, now) = (self.plant.mirror.signals.read(), Millis::now());
        let just_probed =
            self.probed_at.get(provider).is_some_and(|at| uptime() < *at + PROBE_EVERY);
        if just_probed
            && signals.is_down(provider, now)
            && !signals.is_down(standby, now)
            && !self.plant.is_paused(standby, None, None)
        {
            standby
        } else {
            provider
        }
    }

    pub fn refresh(&mut self) {
        let signals = self.plant.mirror.signals.read();
        for ((provider, lane), ledgers) in &mut self.ledgers {
            for (partition, ledger) in (0..).zip(ledgers).filter(|(_, it)| !it.batches.is_empty()) {
                let progress = signals.progress.get(&(provider.clone(), partition));
                let begun_to = progress.map_or(0, |offsets| offsets[*lane as usize]);
                while let Some((_, size)) =
                    ledger.batches.pop_front_if(|(offset, _)| *offset < begun_to)
                {
                    ledger.recipients -= size;
                }
            }
        }
    }

    /// Never for a provider that has left the configuration: its work waits for it to return.
    pub fn allows(&self, provider: &Name, lane: Lane, share: f64) -> bool {
        let provider = self.serving(provider);
        let Some(outlet) = self.plant.topics.outlets.get(provider) else { return false };
        let window = window_per_partition(self.plant.quota(provider), outlet) * share;
        let has_room = |ledger: &Ledger| (ledger.recipients as f64) < window;
        lane == Lane::Urgent
            || self
                .ledgers
                .get(&(provider.clone(), lane))
                .is_none_or(|all| all.iter().any(has_room))
    }

    /// Sends an encoded batch to the partition that has least waiting.
    pub fn spend(
        &mut self,
        outbox: &mut Outbox,
        provider: &Name,
        lane: Lane,
        recipients: usize,
        batch: Vec<u8>,
    ) -> Result<()> {
        let provider = &self.serving(provider).clone();
        self.probed_at.insert(provider.clone(), uptime());
        let outlet = self.plant.topics.outlets.get(provider).context("no such provider")?;
        let (topic, count) = ((provider.clone(), lane), outlet.partitions as usize);
        let ledgers =
            self.ledgers.entry(topic.clone()).or_insert_with(|| vec![Ledger::default(); count]);
        self.turn += 1;
        let in_turn = (0..count).map(|step| (self.turn + step) % count);
        let partition = in_turn.min_by_key(|it| ledgers[*it].recipients).unwrap_or(0);
        ledgers[partition].recipients += recipients;

        let record = Record::new(None, Some(batch));
        let place = outbox.push(&outlet.topics[lane as usize], partition as u32, record);
        self.uncommitted.push(Uncommitted { topic, partition, place, recipients });
        Ok(())
    }

    pub fn committed(&mut self, offsets: &[u64]) {
        for Uncommitted { topic, partition, place, recipients } in self.uncommitted.drain(..) {
            if let Some(ledgers) = self.ledgers.get_mut(&topic) {
                ledgers[partition].batches.push_back((offsets[place], recipients));
            }
        }
    }
}
