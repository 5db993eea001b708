//! Lets the store's writes wait out a burst of sends, which needs the same cores and cannot wait.

use std::time::Duration;

use bellwire_schemas::Rate;

/// The share of all cores' time that the senders take, from which a process has little to spare:
/// the stages around them and the log take several times as much.
const BUSY: f64 = 0.08;
const MEASURED_OVER: Duration = Duration::from_millis(100);
/// A lull between two batches does not end a burst.
const CALM_AFTER: Duration = Duration::from_secs(1);
/// Past this the load is no burst, and the store catches up whatever it costs.
const LONGEST: Duration = Duration::from_secs(5 * 60);
const TRICKLE: Rate = Rate::per_second(1_000.0);

#[derive(Debug)]
pub struct GiveWay {
    busy_from: f64,
    spent: Duration,
    measured_at: Duration,
    busy_until: Duration,
    behind_since: Option<Duration>,
}

impl GiveWay {
    pub fn new(cores: usize) -> Self {
        Self {
            busy_from: BUSY * cores as f64,
            spent: Duration::ZERO,
            measured_at: Duration::ZERO,
            busy_until: Duration::ZERO,
            behind_since: None,
        }
    }

    /// The rate to write at, given how long the process's senders have been busy in all.
    pub fn rate(&mut self, full: Rate, spent: Duration, now: Duration) -> Rate {
        let passed = now.saturating_sub(self.measured_at);
        if passed >= MEASURED_OVER {
            if spent.saturating_sub(self.spent) >= passed.mul_f64(self.busy_from) {
                self.busy_until = now + CALM_AFTER;
            }
            (self.spent, self.measured_at) = (spent, now);
        }
        let gives_way = now < self.busy_until
            && now < *self.behind_since.get_or_insert(now) + LONGEST
            && TRICKLE.each_second() < full.each_second();
        if gives_way { TRICKLE } else { full }
    }

    /// Only after the burst does this earn another hold, so lasting load is held just once.
    pub fn caught_up(&mut self, now: Duration) {
        self.behind_since.take_if(|_| now >= self.busy_until);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FULL: Rate = Rate::per_second(50_000.0);

    fn rate_at(second: u64, sends_a_second: u64, give_way: &mut GiveWay) -> f64 {
        let spent = Duration::from_micros(20 * second * sends_a_second);
        give_way.rate(FULL, spent, Duration::from_secs(second)).each_second()
    }

    #[test]
    fn only_a_process_that_is_busy_for_its_cores_gives_way() {
        assert_eq!(rate_at(1, 30_000, &mut GiveWay::new(2)), 1_000.0);
        assert_eq!(rate_at(1, 30_000, &mut GiveWay::new(16)), 50_000.0);
    }

    #[test]
    fn the_full_rate_returns_when_the_burst_ends() {
        let mut give_way = GiveWay::new(2);
        assert_eq!(rate_at(1, 30_000, &mut give_way), 1_000.0);
        assert_eq!(rate_at(3, 10_000, &mut give_way), 50_000.0);
    }

    #[test]
    fn lasting_load_holds_the_store_back_for_five_minutes_and_only_once() {
        let mut give_way = GiveWay::new(2);
        let held = (1..=600).filter(|&second| rate_at(second, 30_000, &mut give_way) < 50_000.0);
        assert_eq!(held.count(), 300);
        give_way.caught_up(Duration::from_secs(600));
        assert_eq!(rate_at(601, 30_000, &mut give_way), 50_000.0);
        give_way.caught_up(Duration::from_secs(603));
        assert_eq!(rate_at(604, 30_000, &mut give_way), 1_000.0);
    }
}
