//! A provider's breaker, and what its recent replies say about whose fault a failure is.

use std::time::Duration;

use bellwire_schemas::{Reason, Verdict};

/// Time is a monotonic reading, as in [`crate::Pacer`].
#[derive(Debug, Default)]
pub struct Health {
    last_accepted: Option<Duration>,
    failures_in_a_row: u32,
    outage: Option<Outage>,
}

#[derive(Clone, Copy, Debug)]
struct Outage {
    next_probe: Duration,
    between_probes: Duration,
}

/// How the provider has been treating other messages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Standing {
    /// It has accepted something with these settings, so the app and environment are right.
    pub proven: bool,
    /// It is accepting messages just now.
    pub working: bool,
}

impl Health {
    const FAILURES_TO_OPEN: u32 = 20;
    const FIRST_PROBE: Duration = Duration::from_millis(250);
    const SLOWEST_PROBE: Duration = Duration::from_secs(2);
    const RECENTLY: Duration = Duration::from_secs(15);

    pub fn is_down(&self) -> bool {
        self.outage.is_some()
    }

    pub fn standing(&self, now: Duration) -> Standing {
        let recently = self.last_accepted.is_some_and(|at| now < at + Self::RECENTLY);
        Standing { proven: self.last_accepted.is_some(), working: recently && !self.is_down() }
    }

    /// Zero unless the provider is down, when one message at a time goes as a probe.
    pub fn wait(&self, now: Duration) -> Duration {
        self.outage.map(|it| it.next_probe.saturating_sub(now)).unwrap_or_default()
    }

    pub fn note_try(&mut self, now: Duration) {
        if let Some(outage) = &mut self.outage {
            outage.between_probes = (outage.between_probes * 2).min(Self::SLOWEST_PROBE);
            outage.next_probe = now + outage.between_probes;
        }
    }

    pub fn note_reply(&mut self, verdict: &Verdict, now: Duration) {
        let failed = match verdict {
            Verdict::Accepted { .. } => {
                self.last_accepted = Some(now);
                false
            }
            Verdict::Dead { .. } | Verdict::Stopped(_) => false,
            Verdict::Suspect(_) => self.last_accepted.is_none(),
            Verdict::Retry { fault, .. } => fault.reason != Reason::Throttled,
            Verdict::Misconfigured(_) => true,
            Verdict::Resend | Verdict::Throttle { .. } | Verdict::Refused(_) => return,
        };
        if !failed {
            (self.failures_in_a_row, self.outage) = (0, None);
            return;
        }
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        if self.failures_in_a_row == Self::FAILURES_TO_OPEN {
            let between_probes = Self::FIRST_PROBE;
            self.outage = Some(Outage { next_probe: now + between_probes, between_probes });
        }
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::Fault;

    use super::*;

    #[test]
    fn a_run_of_failures_leaves_only_probes_until_one_succeeds() {
        let failure = Verdict::Misconfigured(Fault::new(Reason::ProviderMisconfigured, ""));
        let (mut health, now) = (Health::default(), Duration::ZERO);
        for _ in 0..20 {
            assert!(health.wait(now).is_zero());
            health.note_reply(&failure, now);
        }
        let probe_at = health.wait(now);
        health.note_try(probe_at);
        assert_eq!((probe_at.as_millis(), health.wait(probe_at).as_millis()), (250, 500));
        health.note_reply(&Verdict::accepted(None), probe_at);
        assert!(health.wait(probe_at).is_zero());
        assert_eq!(health.standing(probe_at), Standing { proven: true, working: true });
    }
}
