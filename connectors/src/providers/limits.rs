//! The settings that bound every provider's requests.

use std::{num::NonZeroUsize, time::Duration};

use anyhow::{Result, ensure};
use bellwire_schemas::{Lane, Span};

#[derive(Clone, Copy)]
pub struct Limits {
    /// For a request, and for opening a connection.
    pub timeout: Duration,
    pub connections: usize,
}

impl Limits {
    pub fn new(
        timeout: Option<Span>,
        connections: Option<NonZeroUsize>,
        default_connections: usize,
    ) -> Result<Self> {
        let timeout = timeout.map_or(Duration::from_secs(10), |span| span.0);
        let connections = connections.map_or(default_connections, NonZeroUsize::get);
        ensure!(timeout <= Duration::from_mins(5), "`timeout` is at most 5m");
        ensure!(connections <= 4096, "`connections` is at most 4096");
        Ok(Self { timeout, connections })
    }
}

/// How many requests may be in flight for `lane` to start another. A tenth is kept for urgent.
pub fn share(lane: Lane, most: usize) -> usize {
    if lane == Lane::Urgent || most < 2 { most } else { most - most.div_ceil(10) }
}
