//! Counts a campaign's people and addresses exactly, from outcomes in any order and any number of
//! times.

use bellwire_schemas::{
    Digest, Outcome, Status, Subject,
    campaign::{CurvePoint, HandOver, Totals},
};
use serde::{Deserialize, Serialize};

use crate::fold::Standing;

const CURVE_STEP: f64 = 1.01;
const RECENT_SECONDS: i64 = 5;

/// Where each address of one chunk stands, in order of seat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page(Vec<Line>);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Line {
    seat: u32,
    /// Enough of the digest to tell one person's addresses apart. Zero: no address.
    address: [u8; 4],
    pub standing: Standing,
    /// The same on all of a person's lines.
    has_fallback: bool,
}

fn short(digest: Digest) -> [u8; 4] {
    std::array::from_fn(|index| digest.0[index])
}

impl Line {
    pub fn is_for(&self, address: Digest) -> bool {
        self.address == short(address)
    }

    pub fn has_address(&self) -> bool {
        self.address != [0; 4]
    }

    fn yields_to(&self, news: Standing) -> bool {
        // Word of the whole person comes only from route, where any ending follows any wait.
        let progress = |it: Standing| (it.generation, !it.status.is_pending(), it);
        match self.has_address() {
            true => self.standing < news,
            false => progress(self.standing) < progress(news),
        }
    }

    /// A wait of the whole person ends with an address, and a replay replaces what went before.
    fn is_outdated_by(&self, other: &Self) -> bool {
        let Standing { generation, status, .. } = self.standing;
        other.has_address()
            && (generation, !status.is_pending()) <= (other.standing.generation, false)
    }
}

fn handed_over(status: Status) -> bool {
    status <= Status::Accepted
}

impl Page {
    fn span(&self, seat: u32) -> std::ops::Range<usize> {
        self.0.partition_point(|line| line.seat < seat)
            ..self.0.partition_point(|line| line.seat <= seat)
    }

    pub fn lines(&self, seat: u32) -> impl Iterator<Item = &Line> + Clone {
        let all = &self.0[self.span(seat)];
        all.iter()
            .filter(|it| it.has_address() || !all.iter().any(|other| it.is_outdated_by(other)))
    }

    pub fn status(&self, seat: u32) -> Option<Status> {
        let mut lines = self.lines(seat);
        let gives_way = |line: &Line| line.has_fallback && line.standing.status.gives_way();
        let best = lines.clone().map(|line| line.standing.status).min()?;
        // Between one channel's failure and the next one's first outcome, nothing is finished.
        Some(if lines.all(gives_way) { Status::Queued } else { best })
    }

    /// `None` if the outcome changes nothing, and else the status that the address had, if any.
    pub(crate) fn note(&mut self, subject: &Subject, outcome: &Outcome) -> Option<Option<Status>> {
        let (seat, standing) = (outcome.seat, Standing::of(subject, outcome));
        let address = outcome.target.as_ref().map(|it| short(it.address_hash)).unwrap_or_default();
        let span = self.span(seat);
        let was = match self.0[span.clone()].iter_mut().find(|it| it.address == address) {
            Some(known) if !known.yields_to(standing) => return None,
            Some(known) => Some(std::mem::replace(&mut known.standing, standing)),
            None => {
                self.0.insert(span.end, Line { seat, address, standing, has_fallback: false });
                None
            }
        };
        // A generation's first outcome is route's. After an acceptance, no fallback is certain.
        if was.is_none_or(|it| it.generation < standing.generation) || handed_over(standing.status)
        {
            let span = self.span(seat);
            self.0[span].iter_mut().for_each(|line| line.has_fallback = outcome.has_fallback);
        }
        Some(was.map(|it| it.status))
    }

    pub fn record(&mut self, subject: &Subject, outcome: &Outcome, totals: &mut Totals) {
        let before = self.status(outcome.seat);
        let Some(was) = self.note(subject, outcome) else { return };
        recount(&mut totals.people, before, self.status(outcome.seat));
        if outcome.target.is_some() {
            recount(&mut totals.addresses, was, Some(outcome.status));
        }

        if handed_over(outcome.status) && !was.is_some_and(handed_over) {
            let second = outcome.at.0 / 1000;
            *totals.recent.entry(second).or_default() += 1;
            while totals
                .recent
                .first_key_value()
                .is_some_and(|(it, _)| *it < second - RECENT_SECONDS)
            {
                totals.recent.pop_first();
            }
            if !before.is_some_and(handed_over) {
                let millis = outcome.at.since(subject.taken_at).as_millis().max(1) as f64;
                *totals.curve.entry(millis.log(CURVE_STEP).ceil() as u16).or_default() += 1;
            }
        }
    }
}

fn recount(counts: &mut [u64], from: Option<Status>, to: Option<Status>) {
    if let Some(from) = from {
        counts[from as usize] = counts[from as usize].saturating_sub(1);
    }
    if let Some(to) = to {
        counts[to as usize] += 1;
    }
}

pub fn sum<'a>(parts: impl IntoIterator<Item = &'a Totals>) -> Totals {
    let mut sum = Totals::default();
    for part in parts {
        for status in 0..Status::ALL.len() {
            sum.people[status] += part.people[status];
            sum.addresses[status] += part.addresses[status];
        }
        part.curve.iter().for_each(|(step, count)| *sum.curve.entry(*step).or_default() += count);
        part.recent
            .iter()
            .for_each(|(second, count)| *sum.recent.entry(*second).or_default() += count);
    }
    sum
}

/// How many of `people` have no final status yet.
pub fn pending_people(totals: &Totals, people: u64) -> u64 {
    let settled = Status::ALL.into_iter().filter(|status| !status.is_pending());
    people.saturating_sub(settled.map(|status| totals.people[status as usize]).sum())
}

/// One address may have been accepted while another of the same person still waits.
pub fn is_settled(totals: &Totals, people: u64) -> bool {
    let mut pending = Status::ALL.into_iter().filter(|status| status.is_pending());
    pending_people(totals, people) == 0
        && pending.all(|status| totals.addresses[status as usize] == 0)
}

/// Acceptances a second, over the two whole seconds before the last: later ones are still coming in.
pub fn recent_rate(totals: &Totals, now: bellwire_schemas::Millis) -> f64 {
    let second = (now.0 - 500) / 1000;
    totals.recent.range(second - 2..second).fold(0.0, |sum, (_, count)| sum + *count as f64) / 2.0
}

fn seconds(step: u16) -> f64 {
    CURVE_STEP.powi(step.into()).round() / 1000.0
}

pub fn curve(totals: &Totals) -> Vec<CurvePoint> {
    let points = totals.curve.iter().scan(0, |people, (step, count)| {
        *people += count;
        Some(CurvePoint { seconds: seconds(*step), people: *people })
    });
    points.collect()
}

pub fn hand_over(totals: &Totals, people: u64) -> HandOver {
    let possible = totals.curve.values().sum::<u64>()
        + pending_people(totals, people)
        + totals.people[Status::Expired as usize]
        + totals.people[Status::Cancelled as usize];
    let reached = |percent: u64| {
        let mut so_far = 0;
        let (step, _) = totals.curve.iter().find(|(_, count)| {
            so_far += **count;
            so_far * 100 >= possible * percent
        })?;
        Some(seconds(*step))
    };
    HandOver { p50: reached(50), p95: reached(95), p99: reached(99) }
}
