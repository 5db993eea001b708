//! What a provider's verdict means for one recipient.

use std::time::Duration;

use bellwire_schemas::{Acceptance, Fault, Millis, Reason, Recipient, Status, Verdict};

use crate::Standing;

const MOST_STRIKES: u8 = 10;
const LONGEST_BACKOFF: Duration = Duration::from_secs(300);

/// Where a recipient stands after a try, or after the last check.
#[derive(Clone, Debug, PartialEq)]
pub enum Fate {
    Accepted(Acceptance),
    /// `Failed`, `Suppressed`, `Expired` or `Cancelled`.
    Ended {
        status: Status,
        fault: Fault,
    },
    /// It failed, and the address is to be marked.
    Dead {
        fault: Fault,
        since: Millis,
    },
    Deferred {
        fault: Fault,
        until: Millis,
        strike: bool,
    },
    /// It goes to the channel's other provider.
    Diverted,
    /// Not tried: it waits for its campaign to be resumed.
    Paused {
        campaign: u64,
    },
    /// Not tried: an operator has paused its provider, channel, lane or service.
    Halted,
    /// Not tried, for a reason of Bellwire's own that earns no receipt.
    Held {
        until: Millis,
    },
}

impl Fate {
    pub fn ended(status: Status, reason: Reason) -> Self {
        Self::Ended { status, fault: Fault::new(reason, "") }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Try<'a> {
    pub recipient: &'a Recipient,
    pub sent_at: Millis,
    pub expires_at: Millis,
    pub standing: Standing,
    /// Random, from 0 to 1.
    pub jitter: f64,
}

/// `None`: send it again at once.
pub fn judge(verdict: Verdict, attempt: Try, now: Millis) -> Option<Fate> {
    let Try { recipient, standing, .. } = attempt;
    let backoff = Duration::from_secs(1 << recipient.attempts.min(16)).min(LONGEST_BACKOFF);
    let defer = |fault, at_least: Duration, strike| {
        // The jitter comes on top, so that retries held to one time do not return as one wave.
        let wait = at_least.max(backoff / 2) + (backoff / 2).mul_f64(attempt.jitter);
        Fate::Deferred { fault, until: (now + wait).min(attempt.expires_at), strike }
    };
    let failed = |fault| Fate::Ended { status: Status::Failed, fault };

    Some(match verdict {
        Verdict::Resend => return None,
        Verdict::Accepted(acceptance) => Fate::Accepted(acceptance),
        Verdict::Refused(fault) => failed(fault),
        Verdict::Suspect(fault) if standing.proven => failed(fault),
        Verdict::Suspect(fault) | Verdict::Misconfigured(fault) => {
            defer(fault, Duration::ZERO, false)
        }
        Verdict::Throttle { fault, wait } => defer(fault, wait, false),
        Verdict::Dead { fault, since } => {
            let since = since.unwrap_or(attempt.sent_at).min(now);
            // Without a time from the provider, its word is as new as the request.
            if recipient.registered_at.is_some_and(|at| since < at && at <= now) {
                failed(fault)
            } else {
                Fate::Dead { fault, since }
            }
        }
        Verdict::Stopped(fault) => Fate::Dead { fault, since: attempt.sent_at },
        Verdict::Retry { fault, not_before } => {
            let own_fault = matches!(fault.reason, Reason::ProviderError | Reason::Timeout);
            let strike = standing.working && own_fault;
            if strike && recipient.strikes + 1 >= MOST_STRIKES {
                failed(Fault { reason: Reason::OutOfAttempts, ..fault })
            } else {
                defer(fault, not_before.unwrap_or_default(), strike)
            }
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const WORKING: Standing = Standing { proven: true, working: true };

    fn fate(verdict: Verdict, recipient: &Recipient, standing: Standing) -> Fate {
        let (sent_at, expires_at) = (Millis(900), Millis(1_000_000));
        judge(verdict, Try { recipient, sent_at, expires_at, standing, jitter: 1.0 }, Millis(1000))
            .unwrap()
    }

    fn fault() -> Fault {
        Fault::new(Reason::ProviderError, "500")
    }

    #[test]
    fn an_outage_costs_no_attempts_and_a_message_that_alone_fails_runs_out() {
        let retry = || Verdict::Retry { fault: fault(), not_before: None };
        let weary = Recipient { attempts: 400, strikes: 9, ..Recipient::default() };
        let deferred = Fate::Deferred { fault: fault(), until: Millis(301_000), strike: false };
        assert_eq!(fate(retry(), &weary, Standing::default()), deferred);
        let fault = Fault::new(Reason::OutOfAttempts, "500");
        assert_eq!(fate(retry(), &weary, WORKING), Fate::Ended { status: Status::Failed, fault });
    }

    #[test]
    fn retry_after_is_a_floor_and_the_lifetime_a_ceiling() {
        for (seconds, until) in [(30, 31_500), (5000, 1_000_000)] {
            let verdict = Verdict::Throttle { fault: fault(), wait: Duration::from_secs(seconds) };
            let expected = Fate::Deferred { fault: fault(), until: Millis(until), strike: false };
            assert_eq!(fate(verdict, &Recipient::default(), WORKING), expected);
        }
    }

    #[test]
    fn a_bad_token_is_final_only_once_the_settings_are_proven() {
        let judge = |standing| fate(Verdict::Suspect(fault()), &Recipient::default(), standing);
        assert!(matches!(judge(Standing::default()), Fate::Deferred { strike: false, .. }));
        assert!(matches!(judge(WORKING), Fate::Ended { status: Status::Failed, .. }));
    }

    #[test]
    fn a_registration_newer_than_the_providers_word_leaves_no_mark() {
        let recipient = Recipient { registered_at: Some(Millis(500)), ..Recipient::default() };
        let judge = |since| fate(Verdict::Dead { fault: fault(), since }, &recipient, WORKING);
        assert!(matches!(judge(Some(Millis(400))), Fate::Ended { .. }));
        assert_eq!(judge(Some(Millis(600))), Fate::Dead { fault: fault(), since: Millis(600) });
        assert_eq!(judge(None), Fate::Dead { fault: fault(), since: Millis(900) });
    }
}
