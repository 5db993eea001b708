//! Counting at the sandbox, which is the judge of every sender.

use std::{
    thread,
    time::{Duration, Instant, SystemTime},
};

use anyhow::{Result, ensure};
use bellwire_sandbox::{Provider, ProviderCounters, Sandbox};

use crate::{cpu::Usage, measurement::Measurement};

/// A run has failed once nothing has moved for this long.
pub const STALL: Duration = Duration::from_secs(60);
pub const POLL: Duration = Duration::from_millis(50);

/// Since the epoch, on the clock that the sandbox uses.
pub fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub struct Arrivals<'a> {
    pub sandbox: &'a Sandbox,
    pub provider: Provider,
}

impl Arrivals<'_> {
    pub fn counters(&self) -> ProviderCounters {
        self.sandbox.counters().of(self.provider).clone()
    }

    pub fn await_addresses(&self, wanted: u64) -> Result<()> {
        let (mut reached, mut moved) = (0, Instant::now());
        loop {
            let count = self.counters().distinct_addresses;
            if count >= wanted {
                return Ok(());
            } else if count > reached {
                (reached, moved) = (count, Instant::now());
            }
            ensure!(moved.elapsed() < STALL, "only {reached} of {wanted} addresses were reached");
            thread::sleep(POLL);
        }
    }

    pub fn last(&self) -> Duration {
        Duration::from_micros(self.counters().last_arrival_us.unwrap_or_default())
    }

    /// Call it once the sender has ended, so that a late repeat is seen too.
    pub fn judge(&self, pushes: u64, began: Duration, cpu: Usage) -> Result<Measurement> {
        let counters = self.counters();
        once_each(&counters, pushes)?;
        let (sending, latency) = (self.last().saturating_sub(began), counters.latency);
        Ok(Measurement { pushes, sending, latency, cpu, peak_memory: None, tail: None })
    }
}

pub fn once_each(counters: &ProviderCounters, addresses: u64) -> Result<()> {
    let &ProviderCounters { requests, accepted, distinct_addresses, .. } = counters;
    ensure!(
        requests == addresses && distinct_addresses == addresses,
        "{addresses} addresses were each to get one push, but the sandbox had {requests} requests \
         and accepted {accepted}, for {distinct_addresses} addresses"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loss_a_repeat_or_both_fail_the_run() {
        let passes = |requests, distinct_addresses| {
            let counters = ProviderCounters { requests, distinct_addresses, ..Default::default() };
            once_each(&counters, 10).is_ok()
        };
        assert!(passes(10, 10));
        assert!(!passes(9, 9) && !passes(11, 10) && !passes(10, 9));
    }
}
