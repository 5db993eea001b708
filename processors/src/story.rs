//! All that the log says of one request, or of one chunk of an audience.

use std::collections::BTreeMap;

use bellwire_schemas::{Digest, Millis, Name, Outcome, Report, Status, Subject, operations::Gap};

use crate::campaign::tally::{Line, Page};

pub struct Story<'a> {
    page: Page,
    seats: BTreeMap<u32, Vec<(&'a Subject, &'a Outcome)>>,
}

/// One person's part of a story. It has at least one outcome.
#[derive(Clone, Copy)]
pub struct Account<'a> {
    pub seat: u32,
    pub events: &'a [(&'a Subject, &'a Outcome)],
    page: &'a Page,
}

impl<'a> Story<'a> {
    /// `reports` are in the order of the log.
    pub fn of(reports: &'a [Report]) -> Self {
        let (mut page, mut seats) = (Page::default(), BTreeMap::<_, Vec<_>>::new());
        for Report { subject, outcomes } in reports {
            for outcome in outcomes {
                page.note(subject, outcome);
                seats.entry(outcome.seat).or_default().push((subject, outcome));
            }
        }
        Self { page, seats }
    }

    pub fn account(&self, seat: u32) -> Option<Account<'_>> {
        self.seats.get(&seat).map(|events| Account { seat, events, page: &self.page })
    }

    pub fn accounts(&self) -> impl Iterator<Item = Account<'_>> {
        self.seats.iter().map(|(&seat, events)| Account { seat, events, page: &self.page })
    }
}

impl<'a> Account<'a> {
    pub fn lines(self) -> impl Iterator<Item = &'a Line> + Clone {
        self.page.lines(self.seat)
    }

    pub fn status(self) -> Status {
        self.page.status(self.seat).unwrap_or(Status::Queued)
    }

    pub fn is_pending(self) -> bool {
        self.status().is_pending() || self.lines().any(|line| line.standing.status.is_pending())
    }

    /// The latest.
    pub fn subject(self) -> &'a Subject {
        let subjects = self.events.iter().map(|(subject, _)| *subject);
        subjects.max_by_key(|it| it.generation).unwrap_or(self.events[0].0)
    }

    pub fn user(self) -> Option<&'a Name> {
        self.events.iter().find_map(|(_, outcome)| outcome.user.as_ref())
    }

    /// A wait counts only while a receipt promises a time that is still to come.
    pub fn verdict(self, now: Millis) -> Result<Status, Gap> {
        let waits = |line: &Line| {
            line.standing.status == Status::Deferred
                && self.of_line(line).any(|outcome| outcome.until > Some(now))
        };
        let mut pending = self.lines().filter(|line| line.standing.status.is_pending());
        let settled = self.status() != Status::Queued && pending.all(waits);
        if settled { Ok(self.status()) } else { Err(Gap::Unsettled) }
    }

    pub fn of_line(self, line: &Line) -> impl Iterator<Item = &'a Outcome> {
        self.events.iter().map(|(_, outcome)| *outcome).filter(|outcome| match &outcome.target {
            Some(target) => line.is_for(target.address_hash),
            None => !line.has_address(),
        })
    }

    /// The event ids that the receipts topic must hold.
    pub fn receipts(self) -> impl Iterator<Item = Digest> {
        let public = self.events.iter().filter(|(_, outcome)| outcome.status != Status::Queued);
        public.map(|(subject, outcome)| outcome.event_id(subject))
    }
}
