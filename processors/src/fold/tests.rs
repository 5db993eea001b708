use bellwire_schemas::{Channel, Origin, Status::*, Target};
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use super::*;

/// One outcome of the request at offset 0, for the user `an`.
#[derive(Clone, Debug)]
struct Said(Report);

fn said(status: Status) -> Said {
    let subject = Subject { service: "orders".into(), id: "1042".into(), ..Subject::default() };
    let outcomes = vec![Outcome::new(Some("an".into()), status, None, Millis(0))];
    Said(Report { subject, outcomes })
}

impl Said {
    fn with(mut self, change: impl FnOnce(&mut Subject, &mut Outcome)) -> Self {
        change(&mut self.0.subject, &mut self.0.outcomes[0]);
        self
    }

    fn to(self, address: &str) -> Self {
        let address_hash = Digest::of_address(address);
        let target = Target { channel: Channel::Apns, provider: "ios".into(), address_hash };
        self.with(|_, outcome| outcome.target = Some(target))
    }

    fn replayed(self) -> Self {
        self.with(|subject, _| subject.generation += 1)
    }

    /// Of another request with the same id.
    fn request(self, number: u8) -> Self {
        self.with(|subject, _| {
            subject.origin = Origin { offset: number.into(), ..Origin::default() };
            subject.taken_at = Millis(number.into());
        })
    }

    fn user(self, user: Option<&str>) -> Self {
        self.with(|_, outcome| outcome.user = user.map(Name::from))
    }
}

fn reports(all: impl IntoIterator<Item = Said>) -> Vec<Report> {
    all.into_iter().map(|said| said.0).collect()
}

#[track_caller]
fn assert_status<const N: usize>(all: [Said; N], expected: Status) {
    assert_eq!(notification(reports(all)).unwrap().status, expected);
}

#[test]
fn at_one_address_precedence_decides_and_the_clock_does_not() {
    let rising = [Duplicate, Rejected, Queued, Deferred, Accepted, Failed, Delivered, Opened];
    let finals = [Suppressed, Expired, Cancelled].map(|status| [Deferred, status]);
    for [lower, higher] in rising.array_windows().copied().chain(finals) {
        let late = said(lower).to("a").with(|_, outcome| outcome.at = Millis(9));
        assert_status([said(higher).to("a"), late], higher);
    }
}

#[test]
fn among_addresses_the_highest_status_holds() {
    assert_status([said(Failed).to("a"), said(Accepted).to("b")], Accepted);
    assert_status([said(Failed).to("a"), said(Deferred).to("b")], Deferred);
    assert_status([said(Failed).to("a"), said(Suppressed).to("b")], Failed);
    // Two people may share an address.
    assert_status([said(Failed).to("a"), said(Accepted).to("a").user(Some("bo"))], Accepted);
}

#[test]
fn a_failure_is_not_final_while_a_fallback_is_to_come() {
    let first = || said(Queued).to("a").with(|_, outcome| outcome.has_fallback = true);
    let mut window = reports([first(), said(Failed).to("a")]);
    drop_superseded(&mut window);
    assert_eq!(notification(window).unwrap().status, Queued);
    assert_status([first(), said(Failed).to("a"), said(Failed).to("b")], Failed);
    assert_status([first(), said(Accepted).to("a"), said(Failed).to("a")], Failed);
}

#[test]
fn a_replay_beats_the_failure_that_it_replays_but_no_delivery() {
    for status in [Queued, Accepted, Expired] {
        assert_status([said(Failed).to("a"), said(status).to("a").replayed()], status);
    }
    assert_status([said(Failed).to("a"), said(Suppressed).replayed()], Suppressed);
    assert_status([said(Suppressed), said(Expired).to("a").replayed()], Expired);
    assert_status([said(Accepted).to("a"), said(Suppressed).replayed()], Accepted);
    assert_status([said(Delivered).to("a"), said(Failed).to("a").replayed()], Delivered);
}

#[test]
fn requests_turned_away_leave_the_original_as_it_was() {
    for status in [Duplicate, Rejected] {
        assert_status([said(status)], status);
        assert_status([said(Queued), said(status).to("a").request(1)], Queued);
        assert_status([said(Expired).to("a"), said(status).replayed()], Expired);
    }
    let wrong = said(Rejected).with(|subject, _| subject.category = "mistyped".into());
    let right = said(Accepted).to("a").request(5).with(|it, _| it.category = "order".into());
    let folded = notification(reports([wrong, right])).unwrap();
    assert_eq!((folded.category.as_str(), folded.taken_at), ("order", Millis(5)));
    assert_eq!(folded.receipts.len(), 2);
}

#[test]
fn a_rejection_ends_the_wait_of_its_own_request_alone() {
    assert_status([said(Deferred), said(Rejected)], Rejected);
    assert_status([said(Deferred), said(Rejected).request(1)], Deferred);
}

#[test]
fn what_was_said_of_a_person_yields_only_to_their_own_outcomes() {
    assert_status([said(Deferred), said(Failed).to("a")], Failed);
    assert_status([said(Deferred), said(Queued).to("a")], Queued);
    assert_status([said(Queued), said(Expired)], Expired);
    assert_status([said(Deferred), said(Failed).to("a").user(Some("bo"))], Deferred);
    let other_category = said(Failed).to("a").with(|subject, _| subject.category = "x".into());
    assert_status([said(Deferred), other_category], Deferred);

    let (waiting, failed) = (said(Deferred).user(None), said(Failed).to("a").user(None));
    assert_status([waiting.clone(), failed.clone()], Failed);
    assert_status([waiting, failed.request(1)], Deferred);
}

#[test]
fn receipts_are_listed_once_oldest_first_without_queued_and_the_last_attempt_gives_the_reason() {
    let deferred = |attempt, reason| {
        said(Deferred).to("a").with(|_, outcome| {
            (outcome.attempt, outcome.reason) = (attempt, Some(reason));
            outcome.at = Millis(attempt.into());
        })
    };
    let (first, second) = (deferred(1, Reason::Timeout), deferred(2, Reason::Throttled));
    let folded = notification(reports([second.clone(), said(Queued), first, second])).unwrap();
    assert_eq!((folded.status, folded.reason), (Deferred, Some(Reason::Throttled)));
    assert_eq!(folded.receipts.iter().map(|it| it.attempt).collect::<Vec<_>>(), [1, 2]);
    assert_eq!(notification(Vec::new()), None);
}

#[test]
fn history_is_newest_first_with_repeats_under_their_original() {
    let other = said(Expired).request(2).with(|subject, _| subject.id = "1".into());
    let listed = history(reports([
        said(Accepted).to("a").request(1),
        said(Duplicate).request(3),
        other,
        // The same id, once dedupe has forgotten it.
        said(Failed).to("a").request(4),
    ]));
    let lines: Vec<_> = listed.iter().map(|it| (&*it.id, it.status, it.receipts.len())).collect();
    assert_eq!(lines, [("1042", Failed, 1), ("1", Expired, 1), ("1042", Accepted, 2)]);
}

#[test]
fn only_a_queued_outcome_that_another_replaces_is_dropped() {
    let kept = [
        said(Accepted).to("a"),
        said(Queued).to("b"),
        said(Queued).to("a").replayed(),
        said(Queued).to("a").with(|_, outcome| outcome.seat = 1),
        said(Queued).request(1),
        said(Duplicate).request(1),
    ];
    let mut window = reports([said(Queued), said(Queued).to("a")].into_iter().chain(kept.clone()));
    drop_superseded(&mut window);
    assert_eq!(window, reports(kept));
}

fn any_outcome() -> impl Strategy<Value = Report> {
    let address = select(vec![None, Some("a"), Some("b")]);
    let reason = select(vec![None, Some(Reason::Timeout), Some(Reason::Throttled)]);
    let status = prop_oneof![1 => Just(Queued), 3 => select(Status::ALL.to_vec())];
    (status, address, reason, 0..4u8, 0..2u16, 0..2u16, 0..3i64).prop_map(
        |(status, address, reason, request, generation, attempt, at)| {
            let user = [Some("an"), Some("an"), Some("bo"), None][usize::from(request)];
            let said = said(status).request(request).user(user).with(|subject, outcome| {
                subject.generation = generation;
                (outcome.reason, outcome.attempt, outcome.at) = (reason, attempt, Millis(at));
            });
            address.into_iter().fold(said, Said::to).0
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 1000,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_order_and_repetition_converges(
        (once, jumbled) in (prop::collection::vec(any_outcome(), 1..12), 0..12usize)
            .prop_flat_map(|(once, repeats)| {
                let repeated = once.iter().cycle().take(once.len() + repeats).cloned();
                (Just(once.clone()), Just(repeated.collect::<Vec<_>>()).prop_shuffle())
            })
    ) {
        prop_assert_eq!(notification(jumbled.clone()), notification(once.clone()));
        prop_assert_eq!(history(jumbled), history(once));
    }

    #[test]
    fn dropping_superseded_outcomes_changes_no_look_up(
        stored in prop::collection::vec(any_outcome(), 0..4),
        window in prop::collection::vec(any_outcome(), 1..16),
    ) {
        let mut thinned = window.clone();
        drop_superseded(&mut thinned);
        let (whole, thinned) = ([&stored[..], &window].concat(), [stored, thinned].concat());
        prop_assert_eq!(notification(thinned.clone()), notification(whole.clone()));
        prop_assert_eq!(history(thinned), history(whole));
    }

    #[test]
    fn thinning_ends_in_the_same_look_ups_and_shows_no_false_ending_on_the_way(
        log in prop::collection::vec(any_outcome(), 1..12),
    ) {
        let (mut later, mut stored, mut true_so_far) = (LaterOutcomes::default(), vec![], vec![]);
        later.note(&log);
        let status = |reports: &[Report]| notification(reports.to_vec()).map(|it| it.status);
        for next in 0..log.len() {
            let mut window = vec![log[next].clone()];
            later.thin(&mut window);
            stored.extend(window);
            true_so_far.push(status(&log[..=next]));
            let shown = status(&stored);
            prop_assert!(shown.is_none_or(Status::is_pending) || true_so_far.contains(&shown));
        }
        prop_assert_eq!(notification(stored.clone()), notification(log.clone()));
        prop_assert_eq!(history(stored), history(log));
    }
}

#[test]
fn a_later_acceptance_removes_only_its_own_queued() {
    let others =
        [said(Queued).to("b"), said(Queued).to("a").replayed(), said(Queued).to("a").request(1)];
    let mut later = LaterOutcomes::default();
    later.note(&reports([said(Accepted).to("a")]));
    let mut window = reports(others.clone().into_iter().chain([said(Queued).to("a")]));
    later.thin(&mut window);
    assert_eq!(window, reports(others));
}

#[test]
fn a_queued_stays_if_something_would_look_final_before_the_acceptance() {
    for between in [said(Duplicate).request(1), said(Failed).to("b"), said(Suppressed).to("b")] {
        let mut later = LaterOutcomes::default();
        later.note(&reports([between, said(Accepted).to("a")]));
        let mut window = reports([said(Queued).to("a")]);
        later.thin(&mut window);
        assert_eq!(window.len(), 1);
    }
}

#[test]
fn a_queued_stays_after_a_failure_of_the_same_id() {
    let mut later = LaterOutcomes::default();
    later.thin(&mut reports([said(Suppressed).user(Some("other")).to("b")]));
    later.note(&reports([said(Accepted).to("a")]));
    let mut window = reports([said(Queued).to("a")]);
    later.thin(&mut window);
    assert_eq!(window.len(), 1);
}
