use std::time::Duration;

use bellwire_schemas::{Lane, Rate};
use proptest::{collection::vec, prelude::*, sample::select};

use crate::Throttle;

/// No stretch holds more than its length's worth, 30 ms of slack, and the send that opens it.
fn keeps_to(rate: f64, sent: impl Iterator<Item = Duration>) -> bool {
    let mut furthest_behind = f64::INFINITY;
    sent.zip(0..).all(|(at, number)| {
        let ahead = f64::from(number) - rate * at.as_secs_f64();
        furthest_behind = furthest_behind.min(ahead);
        ahead - furthest_behind <= rate * 0.030 + 0.001
    })
}

proptest! {
    #![proptest_config(super::seeded(200))]

    #[test]
    fn no_mix_of_lanes_rests_and_refusals_exceeds_the_rate(
        rate in prop_oneof![
            (0.1..5000.0).prop_map(Rate::per_second),
            (1.0..300_000.0).prop_map(Rate::per_minute),
        ],
        bursts in vec((
            select(Lane::ALL.to_vec()),
            1..100,
            prop_oneof![Just(0_u64), 0..50_u64, 0..60_000_u64],
            prop::option::weighted(0.2, 0..3000_u64),
        ), 1..20),
    ) {
        let (mut throttle, mut sent) = (Throttle::new(rate), Vec::new());
        let (mut now, mut held_until) = (Duration::from_secs(1), Duration::ZERO);
        for (lane, count, rest, refusal) in bursts {
            for _ in 0..count {
                while let wait = throttle.wait(lane, now) && !wait.is_zero() {
                    now += wait;
                }
                prop_assert!(now >= held_until);
                throttle.take(lane, now);
                sent.push((lane, now));
            }
            if let Some(wait) = refusal {
                held_until = now + Duration::from_millis(wait);
                throttle.back_off(held_until, now);
            }
            now += Duration::from_millis(rest);
        }
        prop_assert!(keeps_to(rate.each_second(), sent.iter().map(|(_, at)| *at)));
        let not_urgent = sent.iter().filter(|(lane, _)| *lane != Lane::Urgent).map(|(_, at)| *at);
        prop_assert!(!rate.is_windowed() || keeps_to(0.95 * rate.each_second(), not_urgent));
    }
}
