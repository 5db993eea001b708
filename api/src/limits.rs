//! The bounds on what callers can make this process hold, and for how long.

use std::{num::NonZero, thread, time::Duration};

/// In bytes.
pub const LARGEST_BODY: usize = 16 << 20;
/// Send requests in one call.
pub const MOST_REQUESTS: usize = 10_000;
/// A body up to this size never waits behind larger ones, for memory or for a thread. A connection
/// carries one body at a time, so the limit on connections bounds their sum.
pub const SMALL_BODY: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Limits {
    pub connections: usize,
    /// For a call's headers, and so also for an idle connection.
    pub header_timeout: Duration,
    pub body_timeout: Duration,
    /// For calls in progress at a stop.
    pub drain_timeout: Duration,
    /// Bytes, for all bodies that are not small.
    pub body_memory: usize,
    /// Large bodies being parsed at once.
    pub parsers: usize,
    /// Each has a thread and a reader of the log.
    pub streams: usize,
    pub streams_per_key: usize,
    /// Campaigns' stagings and exports together. Each has a thread.
    pub transfers: usize,
    pub transfers_per_key: usize,
    /// For a transfer that makes no progress, since its whole length has no limit.
    pub idle_timeout: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 4096,
            header_timeout: Duration::from_secs(20),
            body_timeout: Duration::from_secs(30),
            drain_timeout: Duration::from_secs(10),
            body_memory: 128 << 20,
            parsers: thread::available_parallelism().map_or(1, NonZero::get),
            streams: 64,
            streams_per_key: 16,
            transfers: 12,
            transfers_per_key: 4,
            idle_timeout: Duration::from_secs(120),
        }
    }
}
