//! Outcomes that are yet to be stored, as far as they make an earlier `queued` needless.

use std::{collections::hash_map::Entry, hash::BuildHasher};

use bellwire_schemas::{Outcome, Report, Status, Subject};
use foldhash::{HashMap, HashSet, quality::RandomState};

use super::{address, key};

/// A few tens of megabytes.
const MOST: usize = 900_000;

/// Holds 64-bit hashes. A collision would only hide that a message is queued, until it ends.
#[derive(Default)]
pub struct LaterOutcomes {
    hasher: RandomState,
    acceptances: HashSet<u64>,
    /// For each id, its outcomes that are neither queued nor accepted. Without the `queued`, a
    /// look-up would show such a failure or repeat as the end until the acceptance is stored.
    others: HashMap<u64, u32>,
}

impl LaterOutcomes {
    pub fn is_full(&self) -> bool {
        self.acceptances.len() + self.others.len() >= MOST
    }

    /// Call it in the log's order, from the next window on.
    pub fn note(&mut self, reports: &[Report]) {
        for Report { subject, outcomes } in reports {
            for outcome in outcomes {
                match outcome.status {
                    Status::Queued => {}
                    Status::Accepted => drop(self.acceptances.insert(self.hash(subject, outcome))),
                    _ => *self.others.entry(self.id_hash(subject)).or_default() += 1,
                }
            }
        }
    }

    /// Removes the needless `queued` outcomes of the next window, and forgets the rest of it.
    pub fn thin(&mut self, window: &mut Vec<Report>) {
        window.retain_mut(|Report { subject, outcomes }| {
            let id = self.id_hash(subject);
            let is_plain = !self.others.contains_key(&id);
            outcomes.retain(|outcome| {
                if matches!(outcome.status, Status::Queued | Status::Accepted) {
                    let was_noted = self.acceptances.remove(&self.hash(subject, outcome));
                    return !(is_plain && was_noted && outcome.status == Status::Queued);
                }
                match self.others.entry(id).and_modify(|left| *left -= 1) {
                    Entry::Occupied(left) if *left.get() == 0 => drop(left.remove()),
                    _ => {}
                }
                true
            });
            !outcomes.is_empty()
        });
    }

    fn hash(&self, subject: &Subject, outcome: &Outcome) -> u64 {
        self.hasher.hash_one(key(subject, outcome, address(outcome)))
    }

    fn id_hash(&self, subject: &Subject) -> u64 {
        self.hasher.hash_one((&subject.service, &subject.id))
    }
}
