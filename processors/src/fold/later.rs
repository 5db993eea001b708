//! Outcomes that are yet to be stored, as far as they make an earlier `queued` needless.

use std::hash::BuildHasher;

use bellwire_schemas::{Outcome, Report, Status, Subject};
use foldhash::{HashSet, quality::RandomState};

use super::{address, key};

/// A few tens of megabytes.
const MOST: usize = 900_000;

/// Holds 64-bit hashes. A collision would only hide that a message is queued, until it ends.
#[derive(Default)]
pub struct LaterOutcomes {
    hasher: RandomState,
    acceptances: HashSet<u64>,
    /// Ids with an outcome that is neither queued nor accepted. Without the `queued`, a look-up
    /// would show such a failure or repeat as the end until the acceptance is stored.
    mixed_ids: HashSet<u64>,
}

impl LaterOutcomes {
    pub fn is_full(&self) -> bool {
        self.acceptances.len() + self.mixed_ids.len() >= MOST
    }

    /// Call it in the log's order, from the next window on.
    pub fn note(&mut self, reports: &[Report]) {
        self.note_mixed_ids(reports);
        for Report { subject, outcomes } in reports {
            for outcome in outcomes.iter().filter(|it| it.status == Status::Accepted) {
                self.acceptances.insert(self.hash(subject, outcome));
            }
        }
    }

    /// Removes the needless `queued` outcomes of the next window, and forgets its acceptances.
    pub fn thin(&mut self, window: &mut Vec<Report>) {
        // Past that it stays full, so no further acceptance is noted.
        if self.mixed_ids.len() < MOST {
            self.note_mixed_ids(window);
        }
        window.retain_mut(|Report { subject, outcomes }| {
            let is_mixed = self.mixed_ids.contains(&self.id_hash(subject));
            outcomes.retain(|outcome| {
                let was_noted =
                    is_plain(outcome) && self.acceptances.remove(&self.hash(subject, outcome));
                is_mixed || !was_noted || outcome.status != Status::Queued
            });
            !outcomes.is_empty()
        });
    }

    fn note_mixed_ids(&mut self, reports: &[Report]) {
        for report in reports.iter().filter(|it| !it.outcomes.iter().all(is_plain)) {
            self.mixed_ids.insert(self.id_hash(&report.subject));
        }
    }

    fn hash(&self, subject: &Subject, outcome: &Outcome) -> u64 {
        self.hasher.hash_one(key(subject, outcome, address(outcome)))
    }

    fn id_hash(&self, subject: &Subject) -> u64 {
        self.hasher.hash_one((&subject.service, &subject.id))
    }
}

fn is_plain(outcome: &Outcome) -> bool {
    matches!(outcome.status, Status::Queued | Status::Accepted)
}
