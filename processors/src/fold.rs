//! From outcomes to delivery state. Outcomes fold by precedence and never by clock, so any order
//! and any repetition of them gives the same answer.

mod later;

use std::{
    cmp::{Ordering, Reverse},
    hash::Hash,
};

use bellwire_schemas::{
    Digest, Millis, Name, Notification, Outcome, Reason, Receipt, Report, Status, Subject,
};
use foldhash::{HashMap, HashSet};

pub use self::later::LaterOutcomes;

/// How far a message has got at one address. Of two standings the greater holds, so an address's
/// state is the `max` over its outcomes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Standing {
    pub status: Status,
    pub reason: Option<Reason>,
    pub generation: u16,
    pub attempt: u16,
}

impl Standing {
    pub fn of(subject: &Subject, outcome: &Outcome) -> Self {
        let Outcome { status, reason, attempt, .. } = *outcome;
        Self { status, reason, generation: subject.generation, attempt }
    }

    fn precedence(self) -> impl Ord {
        // A replay outranks only the steps of its own tier: it cannot undo a delivery.
        let (tier, step) = match self.status {
            Status::Duplicate => (0, 0),
            Status::Rejected => (1, 0),
            Status::Queued => (2, 0),
            Status::Deferred => (2, 1),
            Status::Cancelled => (2, 2),
            Status::Expired => (2, 3),
            Status::Suppressed => (2, 4),
            Status::Accepted => (2, 5),
            // Beside an acceptance, a failure is its bounce.
            Status::Failed => (2, 6),
            Status::Delivered => (3, 0),
            Status::Opened => (4, 0),
        };
        (tier, self.generation, step, self.attempt, self.reason)
    }
}

impl Ord for Standing {
    fn cmp(&self, other: &Self) -> Ordering {
        self.precedence().cmp(&other.precedence())
    }
}

impl PartialOrd for Standing {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// The state of one service's id, from every outcome that it has.
pub fn notification(reports: Vec<Report>) -> Option<Notification> {
    summarise(events(reports))
}

/// One user's notifications, newest first. A replay, a dropped repeat or a rejected one is listed
/// under the notification before it that has its id.
pub fn history(reports: Vec<Report>) -> Vec<Notification> {
    let mut sendings: Vec<Vec<Event>> = Vec::new();
    for event in events(reports) {
        match sendings.last_mut() {
            Some(sending) if event.continues(&sending[0]) => sending.push(event),
            _ => sendings.push(vec![event]),
        }
    }
    let mut history: Vec<_> = sendings.into_iter().filter_map(summarise).collect();
    history.sort_by_key(|notification| Reverse(notification.taken_at));
    history
}

/// Removes the `queued` outcomes that others in the same window make needless, and the reports
/// that this leaves empty. No look-up can tell the difference.
pub fn drop_superseded(window: &mut Vec<Report>) {
    let outcomes = || {
        window.iter().flat_map(|report| report.outcomes.iter().map(move |it| (&report.subject, it)))
    };
    let mut needed: HashMap<_, _> = outcomes()
        .filter(|(_, outcome)| outcome.status == Status::Queued)
        .map(|(subject, outcome)| (key(subject, outcome, address(outcome)), outcome.has_fallback))
        .collect();
    if needed.is_empty() {
        return;
    }
    for (subject, outcome) in outcomes().filter(|(_, it)| !was_turned_away(it.status)) {
        let own = key(subject, outcome, address(outcome));
        // Word of a fallback matters until the message is accepted.
        if outcome.status <= Status::Accepted
            || outcome.status != Status::Queued && needed.get(&own) == Some(&false)
        {
            needed.remove(&own);
        }
        if outcome.target.is_some() {
            needed.remove(&key(subject, outcome, None));
        }
    }
    window.retain_mut(|Report { subject, outcomes }| {
        outcomes.retain(|outcome| {
            outcome.status != Status::Queued
                || needed.contains_key(&key(subject, outcome, address(outcome)))
        });
        !outcomes.is_empty()
    });
}

/// One try at a message for one person, and perhaps one of their addresses.
fn key(subject: &Subject, outcome: &Outcome, address: Option<Digest>) -> impl Eq + Hash + use<> {
    (subject.origin, subject.generation, outcome.seat, address)
}

fn address(outcome: &Outcome) -> Option<Digest> {
    outcome.target.as_ref().map(|target| target.address_hash)
}

/// Such a request never became a message, so it says nothing about one that did.
fn was_turned_away(status: Status) -> bool {
    matches!(status, Status::Rejected | Status::Duplicate)
}

/// A category, and a person in it.
type Who<'a> = (&'a Name, Result<&'a Name, Millis>);

struct Event {
    standing: Standing,
    taken_at: Millis,
    address: Option<Digest>,
    has_fallback: bool,
    receipt: Receipt,
}

impl Event {
    fn name(&self) -> (&Name, &Name, &Option<Name>, &Name) {
        let Receipt { service, id, campaign, category, .. } = &self.receipt;
        (service, id, campaign, category)
    }

    /// Someone without a user id is known only by when their request was taken in.
    fn person(&self) -> Who<'_> {
        (&self.receipt.category, self.receipt.user.as_ref().ok_or(self.taken_at))
    }

    /// An original comes before its replays, and those before what was turned away.
    fn seniority(&self) -> (bool, u16, Millis) {
        (was_turned_away(self.standing.status), self.standing.generation, self.taken_at)
    }

    fn continues(&self, first: &Self) -> bool {
        let is_original = !was_turned_away(self.standing.status) && self.standing.generation == 0;
        self.name() == first.name() && (self.taken_at == first.taken_at || !is_original)
    }
}

/// Each event once, in an order that does not depend on that of `reports`.
fn events(reports: Vec<Report>) -> Vec<Event> {
    let mut events = Vec::new();
    for Report { subject, outcomes } in reports {
        events.extend(outcomes.into_iter().map(|outcome| Event {
            standing: Standing::of(&subject, &outcome),
            taken_at: subject.taken_at,
            address: address(&outcome),
            has_fallback: outcome.has_fallback,
            receipt: Receipt::new(&subject, outcome),
        }));
    }
    fn order(event: &Event) -> impl Ord {
        let Receipt { event_id, at, .. } = &event.receipt;
        (event.name(), event.taken_at, event.seniority(), event_id, at)
    }
    events.sort_by(|one, other| order(one).cmp(&order(other)));
    events.dedup_by(|one, other| one.receipt.event_id == other.receipt.event_id);
    events
}

fn summarise(events: Vec<Event>) -> Option<Notification> {
    let highest = holding(&events).min_by_key(|it| (it.status, Reverse(*it)))?;
    let original = events.iter().min_by_key(|event| event.seniority())?;
    let (taken_at, Receipt { service, id, campaign, category, lane, .. }) =
        (original.taken_at, original.receipt.clone());

    let mut listed: Vec<_> =
        events.into_iter().filter(|event| event.standing.status != Status::Queued).collect();
    listed.sort_by_key(|event| (event.receipt.at, event.standing));
    Some(Notification {
        service,
        id,
        campaign,
        category,
        lane,
        status: highest.status,
        reason: highest.reason,
        taken_at,
        receipts: listed.into_iter().map(|event| event.receipt).collect(),
    })
}

/// The standing of each address, and of each person who has none yet.
fn holding(events: &[Event]) -> impl Iterator<Item = Standing> {
    let mut people: HashMap<_, HashMap<Option<Digest>, Standing>> = HashMap::default();
    // A scheduled request that names only a user is rejected if, when its time comes, the contact
    // book has no address. That ends its own wait, and no other.
    let rejected = events.iter().filter(|event| event.standing.status == Status::Rejected);
    let rejected: HashSet<_> = rejected.map(|event| (event.person(), event.taken_at)).collect();
    let is_over = |event: &Event| {
        event.standing.status.is_pending()
            && event.address.is_none()
            && rejected.contains(&(event.person(), event.taken_at))
    };
    for event in events.iter().filter(|event| !is_over(event)) {
        let addresses = people.entry(event.person()).or_default();
        let standing = addresses.entry(event.address).or_insert(event.standing);
        *standing = event.standing.max(*standing);
    }
    for person in between_channels(events, &people) {
        for standing in people.entry(person).or_default().values_mut() {
            (standing.status, standing.reason) = (Status::Queued, None);
        }
    }
    people.into_values().flat_map(|mut addresses| {
        let whole = addresses.remove(&None).filter(|whole| {
            !addresses
                .values()
                .any(|it| !was_turned_away(it.status) && it.generation >= whole.generation)
        });
        // What is left to say of the whole person is a replay's word, which replaces the failures.
        let replayed = whole.is_some_and(|whole| !was_turned_away(whole.status));
        let kept =
            addresses.into_values().filter(move |it| !replayed || it.status < Status::Failed);
        kept.chain(whole)
    })
}

/// Those whose addresses have all given way, and whose next channel has no outcome yet.
fn between_channels<'a>(
    events: &'a [Event],
    people: &HashMap<Who<'a>, HashMap<Option<Digest>, Standing>>,
) -> Vec<Who<'a>> {
    let followed = events.iter().filter(|event| event.has_fallback);
    let mut followed: HashSet<_> = followed.map(|it| (it.person(), it.address)).collect();
    // After an acceptance, no fallback is certain.
    for event in events.iter().filter(|event| event.standing.status <= Status::Accepted) {
        followed.remove(&(event.person(), event.address));
    }
    let waiting = people.iter().filter(|(person, addresses)| {
        let mut tried = addresses.iter().filter(|(address, _)| address.is_some()).peekable();
        tried.peek().is_some()
            && tried.all(|(address, standing)| {
                standing.status.gives_way() && followed.contains(&(**person, *address))
            })
    });
    waiting.map(|(person, _)| *person).collect()
}

#[cfg(test)]
mod tests;
