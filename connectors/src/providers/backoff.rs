//! Spaces out attempts to connect or to fetch a credential.

use std::time::Duration;

use bellwire_schemas::{Fault, Reason, Verdict};
use tokio::time::Instant;

const FIRST: Duration = Duration::from_millis(200);
/// Also the longest that a provider's recovery goes unnoticed.
const LONGEST: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
    hold: Option<(Instant, Fault)>,
}

impl Backoff {
    /// Attempts that were made together and fail during one hold count once.
    pub fn fail(&mut self, fault: Fault) {
        if self.holding().is_none() {
            let most = FIRST.saturating_mul(2u32.saturating_pow(self.failures)).min(LONGEST);
            self.hold = Some((Instant::now() + most.mul_f64(0.5 + fastrand::f64() / 2.0), fault));
            self.failures = self.failures.saturating_add(1);
        }
    }

    pub fn is_failing(&self) -> bool {
        self.failures > 0
    }

    /// The last failure, for as long as it is too soon to try again.
    pub fn holding(&self) -> Option<Verdict> {
        let (until, fault) = self.hold.as_ref()?;
        let left = until.checked_duration_since(Instant::now())?;
        Some(match fault.reason {
            Reason::ProviderMisconfigured => Verdict::Misconfigured(fault.clone()),
            _ => Verdict::Retry { fault: fault.clone(), not_before: Some(left) },
        })
    }
}
