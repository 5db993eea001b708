//! Tells the cluster how fast this worker is getting answers.

use std::time::Duration;

use bellwire_schemas::{Millis, Name, Signal, Status, operations::Throughput};

use crate::{
    plant::uptime,
    runner::{Desk, IDLE},
};

pub struct Meter {
    counts: [u32; Status::ALL.len()],
    since: Duration,
}

impl Meter {
    /// A worker that has been silent for this long is sending nothing.
    pub const GOOD_FOR: Duration = Duration::from_millis(2500);

    pub fn new() -> Self {
        Self { counts: Default::default(), since: uptime() }
    }

    pub fn count(&mut self, status: Status) {
        self.counts[status as usize] += 1;
    }

    pub fn tell(&mut self, desk: &mut Desk, provider: &Name) {
        let passed = uptime() - self.since;
        if passed < IDLE {
            return;
        }
        let counts = std::mem::replace(self, Self::new()).counts;
        let [accepted, deferred, failed] = [Status::Accepted, Status::Deferred, Status::Failed]
            .map(|status| f64::from(counts[status as usize]) / passed.as_secs_f64());
        let of_late = Throughput { accepted, deferred, failed };
        if of_late != Throughput::default()
            && let Some(partition) = desk.active().into_iter().min()
        {
            let (provider, at) = (provider.clone(), Millis::now());
            desk.outbox.signal(&Signal::Throughput { provider, partition, at, of_late });
        }
    }
}
