//! Tracks what this worker has released and the deliver workers have not yet begun.

use std::{collections::VecDeque, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_connectors::log::Record;
use bellwire_schemas::{Lane, Millis, Name, Rate};
use foldhash::HashMap;

use crate::{
    plant::{Plant, uptime},
    runner::Outbox,
};

const PROBE_EVERY: Duration = Duration::from_secs(2);
const SECOND: Duration = Duration::from_secs(1);

/// One partition of a deliver topic.
#[derive(Clone, Default)]
struct Ledger {
    /// Each committed batch's offset and size.
    batches: VecDeque<(u64, usize)>,
    recipients: usize,
    /// When each batch of the last second was heard to be begun, and its size.
    begun: VecDeque<(Duration, usize)>,
    begun_recipients: usize,
}

impl Ledger {
    fn hear(&mut self, begun_to: u64, now: Duration) {
        while let Some((_, size)) = self.batches.pop_front_if(|(offset, _)| *offset < begun_to) {
            self.recipients -= size;
            self.begun_recipients += size;
            self.begun.push_back((now, size));
        }
        while let Some((_, size)) = self.begun.pop_front_if(|(at, _)| *at + SECOND < now) {
            self.begun_recipients -= size;
        }
    }

    /// Allows two seconds of the quota, since credit returns only after a reply and two commits.
    /// Where that is more than the provider has shown that it takes, a second of its work.
    fn has_room(&self, quota: Rate, partitions: u32, share: f64) -> bool {
        let partitions = f64::from(partitions);
        let on_trust = (100_000.0 / partitions).max(8000.0) * share;
        let shown = on_trust.max(self.begun_recipients as f64);
        (self.recipients as f64) < shown.min(2.0 * quota.each_second() * share / partitions)
    }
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
        let (signals, now) = (self.plant.mirror.signals.read(), uptime());
        for ((provider, lane), ledgers) in &mut self.ledgers {
            let in_use = |it: &Ledger| it.recipients + it.begun_recipients > 0;
            for (partition, ledger) in (0..).zip(ledgers).filter(|(_, it)| in_use(it)) {
                let progress = signals.progress.get(&(provider.clone(), partition));
                ledger.hear(progress.map_or(0, |offsets| offsets[*lane as usize]), now);
            }
        }
    }

    /// Never for a provider that has left the configuration: its work waits for it to return.
    pub fn allows(&self, provider: &Name, lane: Lane, share: f64) -> bool {
        let provider = self.serving(provider);
        let Some(outlet) = self.plant.topics.outlets.get(provider) else { return false };
        let quota = self.plant.quota(provider);
        let has_room = |ledger: &Ledger| ledger.has_room(quota, outlet.partitions, share);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// Sends to a provider with 12 partitions, whose credit takes 0.4 s to return. Gives what it
    /// began in the fifth second, and what was then waiting for it.
    fn fifth_second(quota: Rate, takes_each_second: usize) -> (usize, usize) {
        const BATCH: usize = 10;
        let (mut ledger, mut written, mut begun_to) = (Ledger::default(), 0, vec![0; 4]);
        for tenth in 0..50 {
            ledger.hear(begun_to[tenth], SECOND / 10 * tenth as u32);
            while ledger.has_room(quota, 12, 1.0) {
                ledger.batches.push_back((written, BATCH));
                ledger.recipients += BATCH;
                written += 1;
            }
            let could_reach = begun_to[tenth + 3] + (takes_each_second / 120 / BATCH) as u64;
            begun_to.push(written.min(could_reach));
        }
        ((begun_to[53] - begun_to[43]) as usize * BATCH * 12, ledger.recipients * 12)
    }

    #[test]
    fn more_partitions_start_with_more_credit() {
        let waiting = |recipients| Ledger { recipients, ..Ledger::default() };
        assert!(waiting(7999).has_room(Rate::MAX, 48, 1.0));
        assert!(!waiting(8000).has_room(Rate::MAX, 48, 1.0));
    }

    #[test]
    fn credit_never_caps_a_provider_and_keeps_its_backlog_short() {
        let (sent, waiting) = fifth_second(Rate::MAX, 1_800_000);
        assert_eq!(sent, 1_800_000);
        assert!(waiting <= 2_000_000, "{waiting}");

        assert_eq!(fifth_second(Rate::MAX, 0), (0, 100_080));
        assert_eq!(fifth_second("1200/s".parse().unwrap(), 1200), (1200, 2400));
    }
}
