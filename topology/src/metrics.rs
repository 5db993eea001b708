//! The measurements of one process, as `/metrics` shows them.

use std::fmt;

use bellwire_schemas::Lane;
use parking_lot::RwLock;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family},
    registry::{Metric, Registry},
};

pub struct Metrics {
    registry: RwLock<Registry>,
    accepted: [Counter; Lane::ALL.len()],
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let by_lane = Family::<_, Counter>::default();
        let metrics = Self {
            registry: RwLock::new(Registry::with_prefix("bellwire")),
            accepted: Lane::ALL.map(|lane| by_lane.get_or_create_owned(&[("lane", lane.as_str())])),
        };
        metrics.register("requests_accepted", "Send requests taken in over HTTP", by_lane);
        metrics
    }

    /// The name gains the prefix `bellwire_`. A clone of the metric updates it.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.registry.write().register(name, help, metric);
    }

    /// In the OpenMetrics text format.
    pub fn render(&self) -> Result<String, fmt::Error> {
        let mut page = String::new();
        text::encode(&mut page, &self.registry.read()).map(|()| page)
    }

    pub(crate) fn count_accepted(&self, lane: Lane, requests: usize) {
        self.accepted[lane as usize].inc_by(requests as u64);
    }
}
