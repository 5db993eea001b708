//! Finds the incident behind each repeat, and holds every incident to what it may repeat.

use std::{collections::BTreeMap, time::Duration};

use bellwire_schemas::{Millis, Status};

use super::{Terms, Verdict, Violation};
use crate::evidence::{Arrival, Case, Cause, Incident};

const LEASE: Duration = Duration::from_millis(500);
/// A run may pause once, while its sender waits for a commit.
const SLOWEST_COMMIT: Duration = Duration::from_secs(3);
/// A send may wait out one commit, and then be in the next, which never ends.
const OLDEST_UNRECORDED: Duration = LEASE.saturating_add(SLOWEST_COMMIT.saturating_mul(2));
/// A stage that has lost its place waits this long before it joins again.
const BETWEEN_RUNS: Duration = Duration::from_secs(1);

pub struct Excuses<'a> {
    incidents: &'a [Incident],
    terms: Terms,
    /// When the sends that were forgotten had arrived, by incident and connection.
    forgotten: BTreeMap<(usize, u64), Vec<Millis>>,
    /// How many were excused as past the last check, by freeze.
    in_hand: BTreeMap<usize, usize>,
}

impl<'a> Excuses<'a> {
    pub fn new(incidents: &'a [Incident], terms: Terms) -> Self {
        Self { incidents, terms, forgotten: BTreeMap::new(), in_hand: BTreeMap::new() }
    }

    /// Whether a process wrote it on waking.
    pub fn was_in_hand(&mut self, arrival: &Arrival) -> bool {
        let freeze = self.incidents.iter().position(|it| {
            let waking = it.until..=it.until + self.terms.slack;
            it.cause == Cause::Freeze && waking.contains(&arrival.at)
        });
        freeze.inspect(|it| *self.in_hand.entry(*it).or_default() += 1).is_some()
    }

    /// Whether there is a reason for every acceptance that the pipeline went on as if it had not
    /// had. Trying again what the provider refused or never answered needs none.
    pub fn explain(&mut self, case: &Case) -> bool {
        let denial = case.endings.iter().find(|it| it.status != Status::Accepted);
        let mut accepted = case.arrivals.iter().enumerate().filter(|(_, it)| it.accepted);
        accepted.all(|(index, first)| {
            let again = case.arrivals.get(index + 1);
            let Some(shown_at) = again.map(|it| it.at).or(denial.map(|it| it.at)) else {
                return true;
            };
            self.was_forgotten(first, shown_at)
                || again.into_iter().chain([first]).any(|it| self.was_in_hand(it))
        })
    }

    fn was_forgotten(&mut self, sent: &Arrival, shown_at: Millis) -> bool {
        let candidates = self.incidents.iter().enumerate().filter_map(|(index, it)| {
            let last_send = if it.cause == Cause::Freeze { it.from } else { it.until };
            let distance = it.from.since(sent.at) + sent.at.since(last_send);
            let unrecorded =
                it.from - (OLDEST_UNRECORDED + self.terms.slack)..=last_send + self.terms.slack;
            (unrecorded.contains(&sent.at) && it.from <= shown_at).then_some((distance, index))
        });
        let Some((_, nearest)) = candidates.min() else { return false };
        self.forgotten.entry((nearest, sent.connection)).or_default().push(sent.at);
        true
    }

    pub fn weigh(self, verdict: &mut Verdict) {
        for ((index, connection), mut times) in self.forgotten {
            let incident = self.incidents[index];
            *verdict.repeats.entry(incident.cause).or_default() += times.len();
            times.sort();
            // A process dies once, but may lose its place several times in one outage.
            let is_single =
                matches!(incident.cause, Cause::Crash | Cause::Freeze | Cause::Starvation);
            for run in times.chunk_by(|a, b| is_single || b.since(*a) < BETWEEN_RUNS) {
                let pause = run.windows(2).map(|pair| pair[1].since(pair[0])).max();
                let pause = pause.unwrap_or_default().min(SLOWEST_COMMIT);
                let length = run[run.len() - 1].since(run[0]) - pause;
                verdict.longest_run = verdict.longest_run.max(length);
                if length > LEASE + self.terms.slack {
                    verdict.note(Violation::TooManyRepeats, || {
                        format!("{length:?} from {} on {connection}: {incident:?}", run[0])
                    });
                }
            }
        }
        for (index, count) in self.in_hand {
            *verdict.repeats.entry(Cause::Freeze).or_default() += count;
            if count > self.terms.in_hand {
                verdict.note(Violation::Zombie, || format!("{count}: {:?}", self.incidents[index]));
            }
        }
    }
}
