//! What the workers last told one another.

use std::{collections::BTreeMap, time::Duration};

use bellwire_schemas::{
    Millis, Name, Pile, Signal, Spent, campaign::Totals, operations::Throughput,
};
use foldhash::HashMap;

/// A worker that says that its provider is down must say so again within this.
pub const DOWN_FOR: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
pub struct Signals {
    /// By provider and partition.
    pub progress: HashMap<(Name, u32), [u64; 3]>,
    pub holds: HashMap<Name, Millis>,
    /// By campaign and partition.
    pub tallies: BTreeMap<(u64, u32), Totals>,
    down_at: HashMap<Name, Millis>,
    /// By whether the route group is the urgent one, and partition.
    pub spent: HashMap<(bool, u32), Spent>,
    pub loaded: HashMap<u32, (Vec<u64>, Millis)>,
    pub warm: HashMap<(Name, u32), (Option<Name>, Millis)>,
    /// By group and partition.
    pub waiting: HashMap<(Name, u32), Vec<Pile>>,
    pub throughput: HashMap<(Name, u32), (Throughput, Millis)>,
}

impl Signals {
    pub fn is_down(&self, provider: &str, now: Millis) -> bool {
        self.down_at.get(provider).is_some_and(|at| now < *at + DOWN_FOR)
    }

    pub fn apply(&mut self, signal: Signal) {
        match signal {
            Signal::Down { provider, at } => {
                self.down_at.insert(provider, at.unwrap_or_default());
            }
            Signal::Spent { urgent, partition, spent } => {
                self.spent.insert((urgent, partition), spent);
            }
            Signal::Progress { provider, partition, offsets } => {
                self.progress.insert((provider, partition), offsets);
            }
            Signal::Hold { provider, until } => {
                self.holds.insert(provider, until);
            }
            Signal::Tally { campaign, partition, totals: Some(totals) } => {
                self.tallies.insert((campaign, partition), *totals);
            }
            Signal::Tally { campaign, partition, totals: None } => {
                self.tallies.remove(&(campaign, partition));
            }
            Signal::Loaded { partition, audiences, at } => {
                self.loaded.insert(partition, (audiences, at));
            }
            Signal::Warm { provider, partition, problem, at } => {
                self.warm.insert((provider, partition), (problem, at));
            }
            Signal::Waiting { group, partition, piles } => {
                self.waiting.insert((group, partition), piles);
            }
            Signal::Throughput { provider, partition, at, of_late } => {
                self.throughput.insert((provider, partition), (of_late, at));
            }
        }
    }
}
