//! Standing orders from operators and services: the fold of the commands that are not a campaign's.

use std::{collections::BTreeMap, ops::Range, time::Duration};

use bellwire_schemas::{
    Cancellation, Digest, Millis, Name, Subject,
    campaign::Act,
    operations::{Path, Pause, Scope},
};
use foldhash::HashMap;

/// Nothing that was taken in before a cancellation can still be waiting after this.
const LONGEST_WAIT: Duration = Duration::from_secs(400 * 24 * 3600);

#[derive(Debug, Default)]
pub struct Controls {
    /// By service and id, the last time at which the request may have been taken in.
    cancelled_ids: HashMap<Digest, Millis>,
    /// By service, so that one's cancellations cost the others' messages nothing.
    cancelled_spans: HashMap<Name, Vec<Cancellation>>,
    /// By provider.
    stale_until: HashMap<Name, Millis>,
    pauses: Vec<Pause>,
    /// Runs of dead letters: from each first offset to its end.
    requeued: BTreeMap<u64, u64>,
}

fn id_key(service: &str, id: &str) -> Digest {
    Digest::of_parts(&[service.as_bytes(), id.as_bytes()])
}

fn includes(wide: &Cancellation, narrow: &Cancellation) -> bool {
    (wide.category.is_none() || wide.category == narrow.category)
        && wide.since <= narrow.since
        && narrow.until <= wide.until
}

impl Controls {
    /// For each service: every one of its messages is compared with them all.
    pub const MOST_SPANS: usize = 1000;

    fn spans(&self, service: &str) -> &[Cancellation] {
        self.cancelled_spans.get(service).map_or(&[], Vec::as_slice)
    }

    pub fn has_room_for(&self, new: &Cancellation) -> bool {
        let kept = self.spans(&new.service).iter().filter(|old| !includes(new, old));
        new.id.is_some() || kept.count() < Self::MOST_SPANS
    }

    pub fn cancel(&mut self, cancellation: Cancellation) {
        match &cancellation.id {
            Some(id) => drop(
                self.cancelled_ids.insert(id_key(&cancellation.service, id), cancellation.until),
            ),
            None => {
                let spans = self.cancelled_spans.entry(cancellation.service.clone()).or_default();
                spans.retain(|old| !includes(&cancellation, old));
                spans.push(cancellation);
            }
        }
    }

    pub fn forget_lapsed(&mut self, now: Millis) {
        self.cancelled_ids.retain(|_, until| *until + LONGEST_WAIT > now);
        self.cancelled_spans.retain(|_, spans| {
            spans.retain(|span| span.until + LONGEST_WAIT > now);
            !spans.is_empty()
        });
    }

    /// Whether anything of this service and category may have been cancelled wholesale.
    pub fn has_span(&self, service: &str, category: &str) -> bool {
        self.spans(service).iter().any(|span| span.covers(service, category))
    }

    /// Campaigns are cancelled by name instead.
    pub fn is_cancelled(&self, subject: &Subject) -> bool {
        let Subject { service, id, category, taken_at, .. } = subject;
        let by_id =
            || self.cancelled_ids.get(&id_key(service, id)).is_some_and(|until| taken_at <= until);
        let by_span = |span: &Cancellation| {
            span.covers(service, category) && (span.since..=span.until).contains(taken_at)
        };
        subject.campaign_id().is_none()
            && (!self.cancelled_ids.is_empty() && by_id()
                || self.spans(service).iter().any(by_span))
    }

    /// The first pause of a scope stays on record.
    pub fn pause(&mut self, scope: Scope, Act { by, at, .. }: Act) {
        if self.pauses.iter().all(|pause| pause.scope != scope) {
            self.pauses.push(Pause { scope, by, at });
        }
    }

    pub fn resume(&mut self, scope: &Scope) {
        self.pauses.retain(|pause| pause.scope != *scope);
    }

    pub fn pauses(&self) -> &[Pause] {
        &self.pauses
    }

    pub fn note_requeued(&mut self, letters: Vec<Range<u64>>) {
        for Range { start, mut end } in letters {
            // Two operators may have requeued the same ones at once.
            for (_, within) in self.requeued.extract_if(start..end, |_, _| true) {
                end = end.max(within);
            }
            match self.requeued.range_mut(..start).next_back() {
                Some((_, before)) if *before >= start => *before = end.max(*before),
                _ => drop(self.requeued.insert(start, end)),
            }
        }
    }

    pub fn is_requeued(&self, letter: u64) -> bool {
        self.requeued.range(..=letter).next_back().is_some_and(|(_, end)| letter < *end)
    }

    pub fn is_paused(&self, path: Path) -> bool {
        self.pauses.iter().any(|pause| pause.scope.covers(path))
    }

    pub fn confirm_stale(&mut self, provider: Name, until: Millis) {
        self.stale_until.insert(provider, until);
    }

    /// An operator has said that this provider's dead addresses really are dead.
    pub fn is_confirmed_stale(&self, provider: &str, now: Millis) -> bool {
        self.stale_until.get(provider).is_some_and(|until| now < *until)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_service_with_too_many_spans_can_still_cancel_widely() {
        let span = |service: &str, since, until| Cancellation {
            service: service.into(),
            category: None,
            id: None,
            since: Millis(since),
            until: Millis(until),
        };
        let mut controls = Controls::default();
        (0..Controls::MOST_SPANS as i64).for_each(|at| controls.cancel(span("shop", at, at)));
        assert!(!controls.has_room_for(&span("shop", 5000, 6000)));
        assert!(controls.has_room_for(&span("bank", 5000, 6000)));
        assert!(controls.has_room_for(&span("shop", 0, 4000)));
        controls.cancel(span("shop", 0, 4000));
        assert_eq!(controls.spans("shop").len(), 1);
    }

    #[test]
    fn requeued_runs_may_overlap() {
        let mut controls = Controls::default();
        controls.note_requeued(vec![4..6, 1..9, 2..3, 8..10, 12..13]);
        let requeued: Vec<_> = (0..14).filter(|it| controls.is_requeued(*it)).collect();
        assert_eq!(requeued, [1, 2, 3, 4, 5, 6, 7, 8, 9, 12]);
    }

    #[test]
    fn a_cancellation_covers_what_was_taken_in_by_then_and_nothing_later() {
        let mut controls = Controls::default();
        let span = Cancellation {
            service: "shop".into(),
            category: Some("news".into()),
            id: None,
            since: Millis(10),
            until: Millis(20),
        };
        controls.cancel(Cancellation { id: Some("one".into()), category: None, ..span.clone() });
        controls.cancel(span);
        let cases = [
            ("shop", "news", "x", 15, true),
            ("shop", "news", "x", 9, false),
            ("shop", "news", "x", 21, false),
            ("shop", "tips", "x", 15, false),
            ("bank", "news", "one", 15, false),
            ("shop", "tips", "one", 5, true),
            ("shop", "tips", "one", 21, false),
        ];
        for (service, category, id, at, expected) in cases {
            let (service, category, id) = (service.into(), category.into(), id.into());
            let subject =
                Subject { service, category, id, taken_at: Millis(at), ..Subject::default() };
            assert_eq!(controls.is_cancelled(&subject), expected, "{subject:?}");
        }
    }
}
