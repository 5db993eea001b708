use bellwire_schemas::{
    Channel, Digest, Outcome, Status, Target,
    campaign::{StagingReport, Totals},
};
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;

const ID: u64 = 1;

fn act(by: &str, at: i64) -> Act {
    Act { by: by.into(), at: Millis(at), nonce: 0 }
}

fn create() -> Action {
    Action::Create { name: "launch".into(), spec: Box::default() }
}

fn staged() -> Campaigns {
    let mut book = Campaigns::default();
    let audience = Audience { id: 7, ..Audience::default() };
    for action in
        [create(), Action::Reserve { audience: 7, chunks: 3 }, Action::Staged(audience.into())]
    {
        book.apply(ID, &act("a", 0), &action).unwrap();
    }
    book
}

#[test]
fn the_first_fire_wins_whatever_the_clocks_say() {
    let mut book = staged();
    book.apply(ID, &act("first", 100_000), &Action::Fire { start_at: None }).unwrap();
    assert!(book.apply(ID, &act("slow clock", 1), &Action::Fire { start_at: None }).is_err());
    assert_eq!(book.get(ID).unwrap().fired, Some((act("first", 100_000), Millis(100_000))));
}

#[test]
fn a_scheduled_start_can_be_called_off_or_overtaken_until_it_is_near() {
    let mut book = staged();
    book.apply(ID, &act("a", 0), &Action::Fire { start_at: Some(Millis(60_000)) }).unwrap();
    assert_eq!([59_999, 60_000].map(|at| book.gate(ID, Millis(at))), [Gate::Shut, Gate::Open]);
    for action in [Action::Disarm, Action::Fire { start_at: None }] {
        assert!(book.check(ID, &act("b", 50_000), &action).is_ok());
        assert!(book.check(ID, &act("b", 59_000), &action).is_err());
    }
}

#[test]
fn a_half_staged_campaign_cannot_be_fired_and_gives_up_its_name_and_chunks() {
    let mut book = Campaigns::default();
    book.apply(ID, &act("a", 0), &create()).unwrap();
    book.apply(ID, &act("a", 0), &Action::Reserve { audience: 7, chunks: 3 }).unwrap();
    assert!(book.apply(ID, &act("a", 0), &Action::Fire { start_at: None }).is_err());
    assert_eq!(book.garbage(Millis(1)).count(), 0);
    book.apply(2, &act("a", 0), &create()).unwrap();
    assert_eq!(book.garbage(Millis(1)).collect::<Vec<_>>(), [(ID, 7, 3)]);
    assert!(staged().apply(2, &act("a", 0), &create()).is_err());
    assert_eq!(staged().garbage(Millis(i64::MAX)).count(), 0);
}

#[test]
fn the_rate_ramps_from_the_start_and_from_each_resume() {
    let mut book = staged();
    let pace =
        Action::SetPace { rate: Some(Rate::per_second(100.0)), ramp: Some("10s".parse().unwrap()) };
    for action in [pace, Action::Fire { start_at: None }] {
        book.apply(ID, &act("a", 0), &action).unwrap();
    }
    let rate = |book: &Campaigns, at| {
        book.get(ID).unwrap().rate(&Rules::default(), Millis(at)).each_second()
    };
    assert_eq!([0, 5000, 20_000].map(|at| rate(&book, at)), [1.0, 50.0, 100.0]);
    for action in [Action::Pause, Action::Resume] {
        book.apply(ID, &act("a", 20_000), &action).unwrap();
    }
    assert_eq!(rate(&book, 22_500), 25.0);
}

#[test]
fn a_new_rate_replaces_a_spread_and_a_new_ramp_does_not() {
    let spread = Pace { over: Some("1h".parse().unwrap()), ..Pace::default() };
    let spec = CampaignSpec { pace: spread, ..CampaignSpec::default() };
    let mut campaign = Campaign::new(ID, "launch".into(), spec, act("a", 0));
    campaign.audience = Some(Arc::default());
    let mut set = |rate, ramp| {
        campaign.apply(&act("a", 0), &Action::SetPace { rate, ramp }).unwrap();
        campaign.spec.pace
    };
    let (rate, ramp) = (Some(Rate::MAX), Some("10s".parse().unwrap()));
    assert_eq!(set(None, ramp), Pace { ramp, ..spread });
    assert_eq!(set(rate, None), Pace { rate, ..Pace::default() });
}

#[test]
fn the_forecast_names_the_tightest_limit() {
    let report = StagingReport {
        by_channel: [(Channel::Fcm, 4_000_000)].into(),
        by_provider: [("android".into(), 4_000_000)].into(),
        ..StagingReport::default()
    };
    let at = |pace| {
        forecast(
            &report,
            1.0,
            (pace, None),
            |_| "600000/m".parse().unwrap(),
            Duration::from_secs(3600),
        )
    };
    assert_eq!((at(Rate::MAX).seconds, at(Rate::MAX).outlasts_lifetime), (400.0, false));
    assert!(at(Rate::MAX).limited_by.unwrap().contains("android"));
    assert_eq!((at(GENTLE).seconds, at(GENTLE).outlasts_lifetime), (4000.0, true));
    assert!(at(GENTLE).limited_by.unwrap().contains("pace"));
}

fn count(events: &[(u32, u8, Status)]) -> Totals {
    let (mut page, mut totals) = (tally::Page::default(), Totals::default());
    for &(seat, address, status) in events {
        let target = Target {
            channel: Channel::Apns,
            provider: "p".into(),
            address_hash: Digest([address; 16]),
        };
        let outcome = Outcome {
            seat,
            target: Some(target),
            ..Outcome::new(None, status, None, Millis(1000))
        };
        page.record(&Subject::default(), &outcome, &mut totals);
    }
    totals
}

#[test]
fn a_person_counts_once_at_the_best_of_their_addresses() {
    use Status::*;
    let mut events = vec![(0, 1, Queued), (0, 2, Queued), (0, 1, Accepted), (1, 1, Failed)];
    let totals = count(&events);
    assert_eq!([Accepted, Failed].map(|it| totals.people[it as usize]), [1, 1]);
    assert!(!tally::is_settled(&totals, 2));
    assert_eq!(tally::hand_over(&totals, 2).p99, Some(1.008));
    assert_eq!(tally::hand_over(&totals, 3).p99, None);
    events.push((0, 2, Expired));
    assert!(tally::is_settled(&count(&events), 2));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn counts_do_not_depend_on_order_or_repeats(
        (events, shuffled) in prop::collection::vec((0_u32..5, 1_u8..3, prop::sample::select(Status::ALL.to_vec())), 0..30)
            .prop_flat_map(|events| (Just(events.clone()), Just(events.repeat(2)).prop_shuffle()))
    ) {
        let (once, again) = (count(&events), count(&shuffled));
        prop_assert_eq!((once.people, once.addresses), (again.people, again.addresses));
        let seats: BTreeSet<_> = events.iter().map(|event| event.0).collect();
        prop_assert_eq!(once.people.iter().sum::<u64>(), seats.len() as u64);
    }

    #[test]
    fn nothing_reopens_a_cancelled_campaign_or_moves_a_start_that_has_passed(
        actions in prop::collection::vec(prop::sample::select(vec![
            Action::Arm, Action::Disarm, Action::Fire { start_at: None }, Action::Pause, Action::Resume,
            Action::Fire { start_at: Some(Millis(10_000)) }, Action::Cancel, Action::Finish,
        ]), 0..20)
    ) {
        let mut book = staged();
        for (at, action) in (0..).step_by(1000).zip(&actions) {
            let before = book.get(ID).unwrap().clone();
            let _ = book.apply(ID, &act("a", at), action);
            let after = book.get(ID).unwrap();
            prop_assert!(before.cancelled_at.is_none() || after.gate(Millis(at)) == Gate::Cancelled);
            prop_assert!(!before.has_started(Millis(at)) || before.fired == after.fired);
        }
    }
}

#[test]
fn a_person_is_not_finished_between_two_channels() {
    let (mut page, mut totals) = (tally::Page::default(), Totals::default());
    let events = [
        (1, Status::Queued, true),
        (1, Status::Failed, false),
        (2, Status::Queued, false),
        (2, Status::Failed, false),
    ];
    let settled = events.map(|(address, status, has_fallback)| {
        let address_hash = Digest([address; 16]);
        let target = Some(Target { channel: Channel::Sms, provider: "p".into(), address_hash });
        let outcome =
            Outcome { target, has_fallback, ..Outcome::new(None, status, None, Millis(1)) };
        page.record(&Subject::default(), &outcome, &mut totals);
        tally::is_settled(&totals, 1)
    });
    assert_eq!(settled, [false, false, false, true]);
}
