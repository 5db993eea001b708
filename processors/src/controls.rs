//! Standing orders from operators and services: the fold of the commands that are not a campaign's.

use std::time::Duration;

use bellwire_schemas::{Cancellation, Digest, Millis, Name, Subject};
use foldhash::HashMap;

/// Nothing that was taken in before a cancellation can still be waiting after this.
const LONGEST_WAIT: Duration = Duration::from_secs(400 * 24 * 3600);

#[derive(Debug, Default)]
pub struct Controls {
    /// By service and id, the last time at which the request may have been taken in.
    cancelled_ids: HashMap<Digest, Millis>,
    cancelled_spans: Vec<Cancellation>,
    /// By provider.
    stale_until: HashMap<Name, Millis>,
}

fn id_key(service: &str, id: &str) -> Digest {
    Digest::of_parts(&[service.as_bytes(), id.as_bytes()])
}

impl Controls {
    pub fn cancel(&mut self, cancellation: Cancellation) {
        match &cancellation.id {
            Some(id) => drop(
                self.cancelled_ids.insert(id_key(&cancellation.service, id), cancellation.until),
            ),
            None => self.cancelled_spans.push(cancellation),
        }
    }

    pub fn forget_lapsed(&mut self, now: Millis) {
        self.cancelled_ids.retain(|_, until| *until + LONGEST_WAIT > now);
        self.cancelled_spans.retain(|span| span.until + LONGEST_WAIT > now);
    }

    /// Whether anything of this service and category may have been cancelled wholesale.
    pub fn has_span(&self, service: &str, category: &str) -> bool {
        self.cancelled_spans.iter().any(|span| span.covers(service, category))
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
                || self.cancelled_spans.iter().any(by_span))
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
