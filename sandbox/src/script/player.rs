//! Plays one provider's behaviour: keeps count of its rules and its rate limit.

use super::{Action, Behaviour, Credentials, RateLimit, Rule};

#[derive(Default)]
pub(crate) struct Player {
    pub behaviour: Behaviour,
    /// How many requests each rule has matched.
    matches: Vec<u64>,
    /// The part of the rate limit's burst that is used up, as of `spent_at_us`.
    spent: f64,
    spent_at_us: u64,
    /// How many accepted messages could have had a callback.
    pub reportable: u64,
}

/// What the script wants done with a valid request.
pub(crate) enum Cue {
    Proceed,
    Deny(Credentials),
    Throttle { retry_after_s: Option<u32> },
    Act(Box<Action>),
}

impl Player {
    pub fn new(behaviour: Behaviour) -> Self {
        Self { matches: vec![0; behaviour.rules.len()], behaviour, ..Self::default() }
    }

    pub fn cue(&mut self, address: &str, now_us: u64) -> Cue {
        if let Some(credentials) = self.behaviour.credentials {
            return Cue::Deny(credentials);
        }
        if let Some(limit) = self.behaviour.rate_limit
            && !self.admit(limit, now_us)
        {
            return Cue::Throttle { retry_after_s: limit.retry_after_s };
        }
        for (rule, matches) in self.behaviour.rules.iter().zip(&mut self.matches) {
            if rule.covers(address) {
                *matches += 1;
                if rule.fires_on(*matches) {
                    return Cue::Act(Box::new(rule.action.clone()));
                }
            }
        }
        Cue::Proceed
    }

    fn admit(&mut self, limit: RateLimit, now_us: u64) -> bool {
        let elapsed_s = now_us.saturating_sub(self.spent_at_us) as f64 / 1e6;
        self.spent = (self.spent - elapsed_s * f64::from(limit.per_second)).max(0.0);
        self.spent_at_us = self.spent_at_us.max(now_us);
        let admitted = self.spent + 1.0 <= f64::from(limit.burst.unwrap_or(limit.per_second));
        if admitted {
            self.spent += 1.0;
        }
        admitted
    }
}

impl Rule {
    fn covers(&self, address: &str) -> bool {
        self.address.as_ref().is_none_or(|wanted| wanted == address)
            && self.prefix.as_ref().is_none_or(|prefix| address.starts_with(prefix))
    }

    /// `nth` counts matches from 1.
    fn fires_on(&self, nth: u64) -> bool {
        let (nth, every) = (nth.saturating_sub(self.after), self.every.unwrap_or(1));
        nth > 0 && nth.is_multiple_of(every) && self.times.is_none_or(|times| nth / every <= times)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_counts_only_its_own_matches() {
        let mut player = Player::new(Behaviour::rules([Rule::new(Action::Reset)
            .prefix("a")
            .after(1)
            .every(3)
            .times(2)]));
        let fired: Vec<u64> = (1..=20)
            .filter(|_| {
                assert!(matches!(player.cue("b", 0), Cue::Proceed));
                matches!(player.cue("ab", 0), Cue::Act(_))
            })
            .collect();
        assert_eq!(fired, [4, 7]);
    }

    #[test]
    fn the_rate_limit_refills_with_time_up_to_its_burst() {
        let rate_limit = Some(RateLimit { per_second: 10, ..RateLimit::default() });
        let mut player = Player::new(Behaviour { rate_limit, ..Behaviour::default() });
        let mut admitted_at =
            |now_us| (0..50).filter(|_| matches!(player.cue("a", now_us), Cue::Proceed)).count();
        assert_eq!([admitted_at(0), admitted_at(500_000), admitted_at(60_000_000)], [10, 5, 10]);
    }
}
