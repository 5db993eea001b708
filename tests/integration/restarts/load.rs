//! A backlog that keeps the provider busy for as long as a scenario needs.

use crate::support::*;

pub const EACH_SECOND: u64 = 300;
const STREAMS: u64 = 30;
const BACKLOG: u64 = 2 * EACH_SECOND;

/// What was on the wire, and half a second of sends, with the throttle's 30 ms of burst.
pub const MOST_REPEATS: u64 = STREAMS + EACH_SECOND * 530 / 1000 + 1;

pub struct Load {
    sent: u64,
}

impl Load {
    pub fn new(rig: &mut Rig) -> Self {
        rig.set("providers.ios.rate", format!("{EACH_SECOND}/s"));
        // A request that timed out on a busy machine would be repeated, and rightly.
        rig.set("providers.ios.connections", 1).set("providers.ios.timeout", "20s");
        let max_streams = Some(STREAMS as u32);
        rig.script(Apns, Behaviour { latency_ms: 40, max_streams, ..Behaviour::default() });
        Self { sent: 0 }
    }

    /// Keeps up the backlog, on all three lanes, until the condition holds.
    #[track_caller]
    pub fn until(&mut self, rig: &Rig, node: &Node, what: &str, holds: impl Fn() -> bool) {
        let lanes = [Request::login_code, Request::order, Request::promotion];
        eventually(what, || {
            let wanted = rig.sandbox.counters().apns.distinct_addresses + BACKLOG;
            if wanted > self.sent {
                node.send(requests(self.sent..wanted, |n| lanes[n as usize % 3](n)));
                self.sent = wanted;
            }
            holds()
        });
    }

    /// Until this many processes, counted from the start, have each sent a hundred.
    #[track_caller]
    pub fn until_senders(&mut self, rig: &Rig, node: &Node, processes: usize) {
        self.until(rig, node, "another process to be sending", || {
            // Each has one connection.
            let mut counts = std::collections::BTreeMap::<_, u64>::new();
            for request in rig.sandbox.received() {
                *counts.entry(request.connection).or_default() += 1;
            }
            counts.values().filter(|count| **count >= 100).count() >= processes
        });
    }

    /// Everything has one receipt, and has arrived. Gives the number of repeats.
    #[track_caller]
    pub fn finish(self, rig: &Rig, node: &Node) -> u64 {
        let receipts = node.await_settled(self.sent as usize);
        assert_eq!(receipts.endings(), format!("{} accepted", self.sent));
        let ids: std::collections::BTreeSet<_> = receipts.iter().map(|it| &it.id).collect();
        let seen = rig.sandbox.counters().apns;
        assert_eq!((ids.len() as u64, seen.distinct_addresses), (self.sent, self.sent));
        seen.repeated_addresses
    }
}
