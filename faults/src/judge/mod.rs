//! Compares what the sandbox received with what was submitted. It has no I/O and no clock.

mod repeats;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, fmt, time::Duration};

use bellwire_schemas::{Millis, Status};

use self::repeats::Excuses;
use crate::evidence::{Case, Cause, Evidence, Stored};

const IN_FORCE_WITHIN: Duration = Duration::from_secs(1);
const RESUMES_WITHIN: Duration = Duration::from_secs(20);
/// A notification may fail for good after this many tries.
const ATTEMPTS: usize = 10;
const EXAMPLES: usize = 3;

#[derive(Clone, Copy, Debug)]
pub struct Terms {
    /// Added to every limit on an arrival's time, for the way from the last check to the sandbox.
    pub slack: Duration,
    /// How many requests a process can have past the last check and not yet written.
    pub in_hand: usize,
    pub judges_speed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    Lost,
    Stranger,
    AfterOrder,
    AfterExpiry,
    UnexplainedRepeat,
    TooManyRepeats,
    Zombie,
    RepeatDoesNotCollapse,
    NotOneEnding,
    StoreDisagrees,
    AuditDisagrees,
    SlowToResume,
}

impl Violation {
    fn in_words(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Stranger => "sent, and never submitted",
            Self::AfterOrder => "sent over a second after an acknowledged opt-out or cancel",
            Self::AfterExpiry => "sent after expiry",
            Self::UnexplainedRepeat => "repeated or forgotten with nothing to explain it",
            Self::TooManyRepeats => "runs of repeats longer than 500 ms",
            Self::Zombie => "woken processes that went on sending",
            Self::RepeatDoesNotCollapse => "repeated under another collapse id",
            Self::NotOneEnding => "with no final receipt, or several",
            Self::StoreDisagrees => "that the store tells otherwise",
            Self::AuditDisagrees => "differences from the audit",
            Self::SlowToResume => "times that sending did not resume in time",
        }
    }
}

#[derive(Debug, Default)]
pub struct Verdict {
    /// Each with its count and a few examples.
    pub violations: BTreeMap<Violation, (usize, Vec<String>)>,
    submitted: usize,
    requests: usize,
    orders: usize,
    endings: BTreeMap<Status, u64>,
    repeats: BTreeMap<Cause, usize>,
    longest_run: Duration,
    looked_up: usize,
    resumptions: Vec<Duration>,
}

pub fn judge(evidence: &Evidence, terms: Terms) -> Verdict {
    let mut verdict = Verdict { submitted: evidence.cases.len(), ..Verdict::default() };
    let mut excuses = Excuses::new(&evidence.incidents, terms);
    for (number, case) in evidence.cases.iter().enumerate() {
        verdict.count(case);
        for violation in violations(case, &mut excuses, terms) {
            verdict.note(violation, || format!("number {number}: {case:?}"));
        }
    }
    excuses.weigh(&mut verdict);
    verdict.compare_audit(evidence);
    for _ in 0..evidence.strangers {
        verdict.note(Violation::Stranger, || "see the sandbox's addresses".into());
    }
    if let Some(fault) = &evidence.stuck_after {
        verdict.note(Violation::SlowToResume, || format!("not at all, after {fault}"));
    }
    for took in evidence.resumptions.iter().filter(|it| terms.judges_speed && **it > RESUMES_WITHIN)
    {
        verdict.note(Violation::SlowToResume, || format!("{took:.1?} after a node's death"));
    }
    verdict.resumptions = evidence.resumptions.clone();
    verdict.resumptions.sort();
    verdict
}

fn violations(case: &Case, excuses: &mut Excuses, terms: Terms) -> Vec<Violation> {
    let mut sent_after = |limit: Option<Millis>| {
        let is_late = |at: Millis| limit.is_some_and(|limit| at > limit + terms.slack);
        case.arrivals.iter().any(|it| is_late(it.at) && !excuses.was_in_hand(it))
    };
    let after_order = sent_after(case.order.map(|it| it.acknowledged_at + IN_FORCE_WITHIN));
    let after_expiry = sent_after(case.expires_at);
    let collapses = case
        .arrivals
        .windows(2)
        .all(|pair| pair[0].collapse_id.is_some() && pair[0].collapse_id == pair[1].collapse_id);
    let store_agrees = match case.stored {
        Stored::NotAsked => true,
        Stored::Missing => false,
        Stored::As(status) => case.endings.iter().any(|it| it.status == status),
    };
    let checks = [
        (Violation::Lost, case.accepted_at().is_none() && !is_rightly_unsent(case)),
        (Violation::AfterOrder, after_order),
        (Violation::AfterExpiry, after_expiry),
        (Violation::UnexplainedRepeat, !excuses.explain(case)),
        (Violation::RepeatDoesNotCollapse, !collapses),
        (Violation::NotOneEnding, case.endings.len() != 1),
        (Violation::StoreDisagrees, !store_agrees),
    ];
    checks.into_iter().filter(|(_, found)| *found).map(|(violation, _)| violation).collect()
}

/// A receipt's reason counts only if the harness knows it to be true.
fn is_rightly_unsent(case: &Case) -> bool {
    case.endings.iter().any(|ending| match ending.status {
        Status::Expired => case.expires_at.is_some_and(|at| at <= ending.at),
        Status::Failed => case.arrivals.len() >= ATTEMPTS,
        status => case.order.is_some_and(|it| it.status == status),
    })
}

impl Verdict {
    pub fn found(&self, violation: Violation) -> usize {
        self.violations.get(&violation).map_or(0, |(count, _)| *count)
    }

    fn note(&mut self, violation: Violation, example: impl FnOnce() -> String) {
        let (count, examples) = self.violations.entry(violation).or_default();
        *count += 1;
        if examples.len() < EXAMPLES {
            examples.push(example());
        }
    }

    fn count(&mut self, case: &Case) {
        self.requests += case.arrivals.len();
        self.orders += usize::from(case.order.is_some());
        self.looked_up += usize::from(case.stored != Stored::NotAsked);
        for ending in &case.endings {
            *self.endings.entry(ending.status).or_default() += 1;
        }
    }

    fn compare_audit(&mut self, Evidence { audit, .. }: &Evidence) {
        for (gap, count) in &audit.missing {
            self.note(Violation::AuditDisagrees, || format!("{count}: {}", gap.in_words()));
        }
        // A call that got no answer was made again, and may have been taken in twice.
        let mut counts = audit.by_status.clone();
        counts.remove(&Status::Duplicate);
        if counts != self.endings {
            self.note(Violation::AuditDisagrees, || format!("it counts {}", list(&counts)));
        }
    }
}

fn list(counts: &BTreeMap<impl fmt::Debug, impl fmt::Display>) -> String {
    let each: Vec<_> = counts.iter().map(|(what, count)| format!("{count} {what:?}")).collect();
    if each.is_empty() { "none".into() } else { each.join(", ").to_lowercase() }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { submitted, orders, requests, looked_up, longest_run, resumptions, .. } = self;
        writeln!(f, "submitted   {submitted}, of which {orders} were opted out or cancelled")?;
        writeln!(f, "sandbox     {requests} requests")?;
        writeln!(f, "receipts    {}", list(&self.endings))?;
        writeln!(f, "store       {looked_up} looked up")?;
        writeln!(f, "repeats     {}; the longest run was {longest_run:?}", list(&self.repeats))?;
        if let Some(worst) = resumptions.last() {
            let (deaths, median) = (resumptions.len(), resumptions[resumptions.len() / 2]);
            writeln!(f, "resumption  median {median:.1?}, worst {worst:.1?}; deaths: {deaths}")?;
        }
        for (violation, (count, examples)) in &self.violations {
            writeln!(f, "VIOLATION   {count} {}", violation.in_words())?;
            examples.iter().try_for_each(|example| writeln!(f, "              {example}"))?;
        }
        let is_clean = self.violations.is_empty();
        writeln!(f, "verdict     {}", if is_clean { "the promises held" } else { "broken" })
    }
}
