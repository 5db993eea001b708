//! The breaker, the throttle and the retry rules together, in simulated time.

use std::{collections::VecDeque, time::Duration};

use bellwire_schemas::{Fault, Lane, Millis, Rate, Reason, Recipient, Verdict};

use crate::{Fate, Health, Throttle, Try, judge};

const HOUR: Duration = Duration::from_secs(3600);
const TICK: Duration = Duration::from_millis(20);
const RATE: f64 = 50.0;

#[test]
fn a_two_hour_outage_fails_nothing_and_drains_unaided() {
    let fault = |reason| Fault::new(reason, "");
    let retry = |reason| Verdict::Retry { fault: fault(reason), not_before: None };
    let failures = [
        retry(Reason::ProviderError),
        retry(Reason::Timeout),
        retry(Reason::ProviderUnreachable),
        Verdict::Misconfigured(fault(Reason::ProviderMisconfigured)),
    ];
    for failure in failures {
        // A backlog at first, or a trickle in which each message is the probe again and again.
        for backlog in [10_000, 0] {
            live_through(&failure, backlog);
        }
    }
}

fn live_through(failure: &Verdict, backlog: usize) {
    let outage = Duration::from_secs(10)..Duration::from_secs(10) + 2 * HOUR;
    let (mut health, mut throttle) = (Health::default(), Throttle::new(Rate::per_second(RATE)));
    let mut line = VecDeque::from(vec![Recipient::default(); backlog + 1]);
    let mut parked = VecDeque::<(Millis, Recipient)>::new();
    let (mut submitted, mut accepted, mut tries_in_outage) = (line.len(), 0, 0);

    let mut clock = Duration::ZERO;
    while clock < outage.end || accepted < submitted {
        clock += TICK;
        // The longest backoff, and the backlog at the provider's rate.
        assert!(clock < outage.end + Duration::from_secs(310), "{accepted} of {submitted}");
        let now = Millis(0) + clock;
        if clock < outage.end && now.0 % 600_000 == 11_000 {
            line.push_back(Recipient::default());
            submitted += 1;
        }
        line.extend(parked.pop_front_if(|(due, _)| *due <= now).map(|(_, recipient)| recipient));
        let free = throttle.wait(Lane::Normal, clock).max(health.wait(clock)).is_zero();
        let Some(mut recipient) = line.pop_front_if(|_| free) else { continue };

        health.note_try(clock);
        throttle.take(Lane::Normal, clock);
        let down = outage.contains(&clock);
        tries_in_outage += usize::from(down);
        let verdict = if down { failure.clone() } else { Verdict::accepted(None) };
        health.note_reply(&verdict, clock);
        let (standing, expires_at) = (health.standing(clock), Millis(0) + 24 * HOUR);
        let attempt =
            Try { recipient: &recipient, sent_at: now, expires_at, standing, jitter: 1.0 };
        match judge(verdict, attempt, now) {
            Some(Fate::Accepted(_)) => accepted += 1,
            Some(Fate::Deferred { until, strike, .. }) => {
                recipient.attempts += 1;
                recipient.strikes += u8::from(strike);
                parked.insert(parked.partition_point(|(due, _)| *due <= until), (until, recipient));
            }
            fate => panic!("{failure:?} ended in {fate:?}"),
        }
    }
    // One probe in two seconds, after those that opened the breaker.
    assert!((100..3630).contains(&tries_in_outage), "{tries_in_outage}");
    assert!(!health.is_down());
}
