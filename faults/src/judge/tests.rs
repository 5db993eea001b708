use bellwire_schemas::operations::Gap;

use super::{Violation::*, *};
use crate::evidence::{Arrival, Ending, Incident, Order};

const TERMS: Terms = Terms { slack: Duration::from_millis(100), in_hand: 2, judges_speed: true };

/// Accepted by the sandbox at each of these times.
fn case(arrivals: &[i64], status: Status, ended_at: i64) -> Case {
    let arrival =
        |at: &i64| Arrival { at: Millis(*at), accepted: true, connection: 1, collapse_id: Some(7) };
    Case {
        arrivals: arrivals.iter().map(arrival).collect(),
        endings: vec![Ending { status, at: Millis(ended_at) }],
        stored: Stored::As(status),
        ..Case::default()
    }
}

fn sent(arrivals: &[i64]) -> Case {
    case(arrivals, Status::Accepted, 99_000)
}

fn ordered(status: Status, at: i64, case: Case) -> Case {
    let order = Order { status, acknowledged_at: Millis(at) };
    Case { order: Some(order), ..case }
}

fn expiring(at: i64, case: Case) -> Case {
    Case { expires_at: Some(Millis(at)), ..case }
}

/// With an audit that agrees.
fn evidence(cases: &[Case], incidents: &[(Cause, i64, i64)]) -> Evidence {
    let mut evidence = Evidence { cases: cases.into(), ..Evidence::default() };
    for &(cause, from, until) in incidents {
        evidence.incidents.push(Incident { cause, from: Millis(from), until: Millis(until) });
    }
    for ending in cases.iter().flat_map(|it| &it.endings) {
        *evidence.audit.by_status.entry(ending.status).or_default() += 1;
    }
    evidence
}

fn kinds(evidence: &Evidence) -> Vec<Violation> {
    judge(evidence, TERMS).violations.into_keys().collect()
}

fn found(cases: &[Case], incidents: &[(Cause, i64, i64)]) -> Vec<Violation> {
    kinds(&evidence(cases, incidents))
}

#[test]
fn what_is_not_sent_needs_a_true_reason() {
    let unsent = |status| case(&[], status, 5000);
    let rightly = [
        sent(&[1000]),
        expiring(5000, unsent(Status::Expired)),
        ordered(Status::Suppressed, 5040, unsent(Status::Suppressed)),
        ordered(Status::Cancelled, 1000, unsent(Status::Cancelled)),
    ];
    assert_eq!(found(&rightly, &[]), []);
    for lost in [
        unsent(Status::Accepted),
        unsent(Status::Failed),
        unsent(Status::Suppressed),
        expiring(5001, unsent(Status::Expired)),
        ordered(Status::Suppressed, 1000, unsent(Status::Cancelled)),
    ] {
        assert_eq!(found(&[lost], &[]), [Lost]);
    }
    assert_eq!(found(&[Case::default()], &[]), [Lost, NotOneEnding]);
}

#[test]
fn an_order_is_in_force_after_a_second() {
    for status in [Status::Suppressed, Status::Cancelled] {
        assert_eq!(found(&[ordered(status, 1000, sent(&[2100]))], &[]), []);
        assert_eq!(found(&[ordered(status, 1000, sent(&[2101]))], &[]), [AfterOrder]);
    }
}

#[test]
fn nothing_is_even_tried_after_expiry() {
    assert_eq!(found(&[expiring(1000, sent(&[1100]))], &[]), []);
    let mut refused = expiring(1000, case(&[1101], Status::Expired, 2000));
    refused.arrivals[0].accepted = false;
    assert_eq!(found(&[refused], &[]), [AfterExpiry]);
}

#[test]
fn a_woken_process_may_write_only_what_it_had_in_hand() {
    let freeze = [(Cause::Freeze, 1000, 20_000)];
    let (late, repeat) = (expiring(2000, sent(&[20_010])), sent(&[9000, 20_010]));
    assert_eq!(found(&[late.clone(), repeat.clone()], &freeze), []);
    assert_eq!(found(&[late, repeat.clone(), repeat], &freeze), [Zombie]);
    assert_eq!(found(&[expiring(2000, sent(&[20_200]))], &freeze), [AfterExpiry]);
    assert_eq!(found(&[sent(&[9000, 20_200])], &freeze), [UnexplainedRepeat]);
}

#[test]
fn a_repeat_needs_an_incident_between_the_two_sends() {
    let repeat = [sent(&[4800, 12_000])];
    assert_eq!(found(&repeat, &[(Cause::Crash, 5000, 5000)]), []);
    assert_eq!(found(&repeat, &[]), [UnexplainedRepeat]);
    let elsewhere = [(Cause::Crash, 4000, 4000), (Cause::Outage, 13_000, 20_000)];
    assert_eq!(found(&repeat, &elsewhere), [UnexplainedRepeat]);

    let mut retry = sent(&[4800, 12_000]);
    retry.arrivals[0].accepted = false;
    assert_eq!(found(&[retry], &[]), []);
}

#[test]
fn an_incident_excuses_only_what_was_sent_just_before_it() {
    let crash = [(Cause::Crash, 60_000, 60_000)];
    assert_eq!(found(&[sent(&[53_400, 70_000])], &crash), []);
    assert_eq!(found(&[sent(&[53_399, 70_000])], &crash), [UnexplainedRepeat]);
}

#[test]
fn an_acceptance_that_the_receipt_denies_needs_an_incident_too() {
    let denied = [expiring(6000, case(&[4800], Status::Expired, 12_000))];
    assert_eq!(found(&denied, &[(Cause::Crash, 5000, 5000)]), []);
    assert_eq!(found(&denied, &[]), [UnexplainedRepeat]);
}

#[test]
fn a_process_repeats_half_a_second_of_sends_at_most() {
    let repeats = |firsts: &[i64]| Vec::from_iter(firsts.iter().map(|at| sent(&[*at, 60_000])));
    let (crash, outage) = ([(Cause::Crash, 5000, 5000)], [(Cause::Outage, 5000, 50_000)]);
    assert_eq!(found(&repeats(&[2000, 2300, 4700, 5000]), &crash), []);
    assert_eq!(found(&repeats(&[2000, 2301, 4700, 5000]), &crash), [TooManyRepeats]);
    assert_eq!(found(&repeats(&[1000, 5000]), &crash), [TooManyRepeats]);
    assert_eq!(found(&repeats(&[5000, 5400, 5800, 30_000, 30_400, 30_800]), &outage), []);
    assert_eq!(found(&repeats(&[5000, 5400, 5800, 6200]), &outage), [TooManyRepeats]);
}

#[test]
fn a_repeat_collapses_with_the_first() {
    for ids in [(Some(1), Some(2)), (None, None)] {
        let mut repeat = sent(&[4800, 12_000]);
        (repeat.arrivals[0].collapse_id, repeat.arrivals[1].collapse_id) = ids;
        assert_eq!(found(&[repeat], &[(Cause::Crash, 5000, 5000)]), [RepeatDoesNotCollapse]);
    }
}

#[test]
fn receipts_and_the_store_tell_one_story() {
    let mut twice = sent(&[1000]);
    twice.endings.push(twice.endings[0]);
    assert_eq!(found(&[twice], &[]), [NotOneEnding]);
    for stored in [Stored::Missing, Stored::As(Status::Queued)] {
        assert_eq!(found(&[Case { stored, ..sent(&[1000]) }], &[]), [StoreDisagrees]);
    }
}

#[test]
fn the_run_as_a_whole_is_judged() {
    let with = |change: fn(&mut Evidence)| {
        let mut evidence = evidence(&[sent(&[1000])], &[]);
        change(&mut evidence);
        evidence
    };
    assert_eq!(kinds(&with(|it| it.audit.by_status.extend([(Status::Duplicate, 3)]))), []);
    assert_eq!(kinds(&with(|it| it.audit.by_status.clear())), [AuditDisagrees]);
    assert_eq!(kinds(&with(|it| it.audit.missing.extend([(Gap::NoReceipt, 1)]))), [AuditDisagrees]);
    assert_eq!(kinds(&with(|it| it.strangers = 1)), [Stranger]);
    assert_eq!(kinds(&with(|it| it.stuck_after = Some("a kill".into()))), [SlowToResume]);

    let slow = with(|it| it.resumptions = vec![Duration::from_secs(20), Duration::from_secs(21)]);
    assert_eq!(judge(&slow, TERMS).found(SlowToResume), 1);
    assert!(judge(&slow, Terms { judges_speed: false, ..TERMS }).violations.is_empty());
}
