//! Counts each service's messages against its daily caps. Every partition tells the others what it
//! has spent, so several workers can overshoot a cap by what they dispatch between two commits.

use std::collections::BTreeMap;

use anyhow::Result;
use bellwire_schemas::{Channel, Millis, Name, Signal, Spent, internal};

use crate::{
    mirror::Mirror,
    runner::{Desk, Space},
    topics::RouteGroup,
};

const DAY_MS: i64 = 24 * 3600 * 1000;

pub struct Spending {
    urgent: bool,
    /// By partition, and whether it has changed since the last commit.
    own: BTreeMap<u32, (Spent, bool)>,
}

impl Spending {
    pub fn new(group: RouteGroup) -> Self {
        Self { urgent: group == RouteGroup::Urgent, own: BTreeMap::new() }
    }

    pub fn adopt(&mut self, desk: &mut Desk, partition: u32) -> Result<()> {
        let spent = desk.state(partition)?.load(&Space::Spent.key(&[]))?;
        self.own.insert(partition, (spent.unwrap_or_default(), false));
        Ok(())
    }

    pub fn forget(&mut self, partition: u32) {
        self.own.remove(&partition);
    }

    pub fn total(&self, mirror: &Mirror, account: &(Name, Channel), now: Millis) -> u64 {
        let signals = mirror.signals.read();
        let others = signals.spent.iter().filter(|((urgent, partition), _)| {
            *urgent != self.urgent || !self.own.contains_key(partition)
        });
        let all = others.map(|(_, spent)| spent).chain(self.own.values().map(|(spent, _)| spent));
        all.filter(|spent| spent.day == now.0 / DAY_MS)
            .filter_map(|spent| spent.counts.get(account))
            .sum()
    }

    pub fn spend(&mut self, partition: u32, account: (Name, Channel), now: Millis) {
        let (spent, changed) = self.own.entry(partition).or_default();
        if spent.day < now.0 / DAY_MS {
            *spent = Spent { day: now.0 / DAY_MS, counts: BTreeMap::new() };
        }
        *spent.counts.entry(account).or_default() += 1;
        *changed = true;
    }

    pub fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        for (&partition, (spent, changed)) in &mut self.own {
            if std::mem::take(changed) {
                desk.state(partition)?.set(Space::Spent.key(&[]), Some(internal::encode(spent)))?;
                desk.outbox.signal(&Signal::Spent {
                    urgent: self.urgent,
                    partition,
                    spent: spent.clone(),
                });
            }
        }
        Ok(())
    }
}
