//! Rates. Time here is a monotonic clock's reading: a [`Duration`] since any fixed start.

use std::time::Duration;

use bellwire_schemas::{Lane, Rate};

/// Spaces work out evenly at a rate that may change between calls.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pacer {
    /// When the latest work began to be paid for, in seconds.
    began: f64,
    count: f64,
    /// At which it was taken.
    rate: f64,
}

impl Pacer {
    /// How long until more may be taken; zero for now.
    pub fn wait(&self, now: Duration) -> Duration {
        self.wait_at(Rate::per_second(self.rate), now)
    }

    /// The same if the rate is now another: the latest work is paid for at that one.
    pub fn wait_at(&self, rate: Rate, now: Duration) -> Duration {
        // A rate can be so low that the true wait fits no `Duration`.
        let seconds = (self.paid_at(rate) - now.as_secs_f64()).clamp(0.0, u32::MAX.into());
        Duration::try_from_secs_f64(seconds).unwrap_or_default()
    }

    /// A caller that comes late, by up to `slack`, loses none of its rate. The price is a burst
    /// of that much after a quiet spell.
    pub fn take(&mut self, count: usize, rate: Rate, slack: Duration, now: Duration) {
        let began = self.paid_at(rate).max(now.as_secs_f64() - slack.as_secs_f64());
        *self = Self { began, count: count as f64, rate: rate.each_second() };
    }

    fn paid_at(&self, rate: Rate) -> f64 {
        self.began + self.count / rate.each_second()
    }
}

/// One worker's part of a provider's quota, lowered for a while whenever the provider pushes back.
#[derive(Debug)]
pub struct Throttle {
    rate: Rate,
    pacer: Pacer,
    /// For normal and bulk, when the quota is counted over a minute or more.
    headroom: Pacer,
    slowdown: Option<Slowdown>,
    second_began: Duration,
    sent_this_second: u32,
    sent_last_second: u32,
}

#[derive(Clone, Copy, Debug)]
struct Slowdown {
    resume_at: Duration,
    resume_rate: f64,
}

impl Throttle {
    const SLACK: Duration = Duration::from_millis(30);
    /// The rest of such a quota's window is always there for urgent.
    const NOT_URGENT: f64 = 0.95;
    const GROWTH_EACH_SECOND: f64 = 1.5;
    const SLOWEST_RESUME: f64 = 2.0;
    const RAMP: Duration = Duration::from_secs(40);

    pub fn new(rate: Rate) -> Self {
        Self {
            rate,
            pacer: Pacer::default(),
            headroom: Pacer::default(),
            slowdown: None,
            second_began: Duration::ZERO,
            sent_this_second: 0,
            sent_last_second: 0,
        }
    }

    pub fn set_rate(&mut self, rate: Rate) {
        self.rate = rate;
    }

    fn allowed(&self, now: Duration) -> Rate {
        let ramp = self.slowdown.map_or(f64::INFINITY, |it| {
            let seconds = now.saturating_sub(it.resume_at).as_secs_f64();
            it.resume_rate * Self::GROWTH_EACH_SECOND.powf(seconds)
        });
        Rate::per_second(ramp.min(self.rate.each_second()))
    }

    /// The lower rate that the lane must also keep to, if there is one.
    fn leaving_headroom(&self, lane: Lane) -> Option<Rate> {
        (lane != Lane::Urgent && self.rate.is_windowed()).then(|| self.rate.times(Self::NOT_URGENT))
    }

    pub fn wait(&self, lane: Lane, now: Duration) -> Duration {
        let headroom = self.leaving_headroom(lane).map(|rate| self.headroom.wait_at(rate, now));
        let held = self.slowdown.map(|it| it.resume_at.saturating_sub(now));
        self.pacer.wait_at(self.allowed(now), now).max(headroom.max(held).unwrap_or_default())
    }

    pub fn take(&mut self, lane: Lane, now: Duration) {
        if let Some(rate) = self.leaving_headroom(lane) {
            self.headroom.take(1, rate, Self::SLACK, now);
        }
        self.slowdown.take_if(|it| now > it.resume_at + Self::RAMP);
        self.pacer.take(1, self.allowed(now), Self::SLACK, now);

        if now >= self.second_began + Duration::from_secs(1) {
            self.sent_last_second = std::mem::take(&mut self.sent_this_second);
            self.second_began = now;
        }
        self.sent_this_second += 1;
    }

    /// Stops until `resume_at`, then starts at half the rate that drew the refusal.
    pub fn back_off(&mut self, resume_at: Duration, now: Duration) {
        match &mut self.slowdown {
            // Requests that were already on the wire bring the same news.
            Some(held) if now < held.resume_at => held.resume_at = held.resume_at.max(resume_at),
            slowdown => {
                let recent = f64::from(self.sent_this_second.max(self.sent_last_second));
                let resume_rate = (recent / 2.0).max(Self::SLOWEST_RESUME);
                *slowdown = Some(Slowdown { resume_at, resume_rate });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The times at which an eager sender gets through, waking late by each of `delays` in turn.
    fn run(throttle: &mut Throttle, from: Duration, seconds: u32, delays: &[u64]) -> Vec<Duration> {
        let (mut now, mut sent, mut delays) = (from, Vec::new(), delays.iter().cycle());
        while now < from + seconds * SECOND {
            let wait = throttle.wait(Lane::Bulk, now);
            if wait.is_zero() {
                throttle.take(Lane::Bulk, now);
                sent.push(now);
            } else {
                now += wait + Duration::from_millis(*delays.next().unwrap());
            }
        }
        sent
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default()
        })]

        #[test]
        fn any_second_stays_within_five_percent_and_the_rate_is_used(
            rate in 100_usize..5000,
            delays in prop::collection::vec(0_u64..25, 1..20),
        ) {
            let mut throttle = Throttle::new(Rate::per_second(rate as f64));
            let sent = run(&mut throttle, 100 * SECOND, 5, &delays);
            let allowed = rate * 105 / 100;
            prop_assert!(sent.windows(allowed + 1).all(|it| it[allowed] - it[0] >= SECOND));
            prop_assert!(sent.len() >= rate * 5 * 99 / 100);
        }
    }

    #[test]
    fn bulk_leaves_part_of_a_minutes_quota_to_urgent() {
        let sent = run(&mut Throttle::new(Rate::per_minute(6000.0)), SECOND, 60, &[1]).len();
        assert!((5690..5710).contains(&sent), "{sent}");
    }

    #[test]
    fn a_raised_rate_does_not_wait_out_the_old_one() {
        let mut throttle = Throttle::new(Rate::per_minute(0.1));
        throttle.take(Lane::Bulk, 1000 * SECOND);
        throttle.set_rate(Rate::per_second(100.0));
        assert!((100..105).contains(&run(&mut throttle, 1001 * SECOND, 1, &[1]).len()));
    }

    #[test]
    fn after_a_refusal_it_waits_then_ramps_back_up() {
        let mut throttle = Throttle::new(Rate::per_second(1000.0));
        run(&mut throttle, SECOND, 2, &[1]);
        throttle.back_off(8 * SECOND, 3 * SECOND);
        let sent = run(&mut throttle, 3 * SECOND, 10, &[1]);
        let during = |second| sent.iter().filter(|at| at.as_secs() == second).count();
        assert!(sent[0] >= 8 * SECOND);
        assert!((500..700).contains(&during(8)), "{}", during(8));
        assert!((990..1010).contains(&during(12)), "{}", during(12));
    }
}
