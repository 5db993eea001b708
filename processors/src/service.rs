//! What one service may take of the platform.

use std::{collections::BTreeMap, num::NonZero};

use bellwire_schemas::{Channel, Lane, Rate};
use serde::Deserialize;

/// The limits in a `[services.NAME]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Service {
    /// Its share of a provider, against the other services that wait in the same lane.
    pub weight: NonZero<u16>,
    /// For normal and bulk together. The excess waits.
    pub rate: Rate,
    pub urgent_rate: Rate,
    /// Messages in a UTC day. The excess is suppressed.
    pub daily_caps: BTreeMap<Channel, u64>,
    /// It has send topics of its own, and records on the shared ones may not claim to be its.
    pub own_topics: bool,
}

impl Service {
    pub const UNLIMITED: &Self = &Self {
        weight: NonZero::<u16>::MIN,
        rate: Rate::MAX,
        urgent_rate: Rate::MAX,
        daily_caps: BTreeMap::new(),
        own_topics: false,
    };

    pub fn budget(&self, lane: Lane) -> Rate {
        if lane == Lane::Urgent { self.urgent_rate } else { self.rate }
    }
}

impl Default for Service {
    fn default() -> Self {
        Self::UNLIMITED.clone()
    }
}
