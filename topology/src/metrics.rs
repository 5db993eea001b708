//! The measurements of one process, as `/metrics` shows them.

use std::{fmt, sync::atomic::AtomicU64, time::Duration};

use bellwire_schemas::{Lane, Status, operations::Backlog};
use parking_lot::RwLock;
use prometheus_client::{
    encoding::text,
    metrics::{counter::Counter, family::Family, gauge::Gauge, histogram::Histogram},
    registry::{Metric, Registry},
};

use crate::dependencies::Dependency;

/// In seconds: from a login code's wait to a large campaign's.
const LATENCY_BUCKETS: [f64; 15] =
    [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0, 300.0, 900.0, 3600.0];

pub struct Metrics {
    registry: RwLock<Registry>,
    accepted: [Counter; Lane::ALL.len()],
    /// Refused, and applied.
    reloads: [Counter; 2],
    config_refused: Gauge,
    outcomes: Labelled<Counter>,
    latency: Labelled<Histogram>,
    lane_stops: Labelled<Counter>,
    diverted: Labelled<Counter>,
    down: Labelled<Gauge>,
    dead_wave: Labelled<Gauge>,
    in_flight: Labelled<Gauge>,
    dependencies: Labelled<Gauge>,
    backlog: Labelled<Gauge>,
    backlog_age: Labelled<Gauge<f64, AtomicU64>>,
    dead_letters: Labelled<Counter>,
}

/// Every label's values come from the configuration or from a fixed list.
type Labelled<M> = Family<Vec<(&'static str, String)>, M>;

pub(crate) struct ProviderMetrics {
    outcomes: [[Counter; Status::ALL.len()]; Lane::ALL.len()],
    latency: [Histogram; Lane::ALL.len()],
    pub lane_stops: [Counter; Lane::ALL.len()],
    pub diverted: Counter,
    pub down: Gauge,
    pub dead_wave: Gauge,
    pub in_flight: Gauge,
}

impl ProviderMetrics {
    pub fn count(&self, lane: Lane, status: Status) {
        self.outcomes[lane as usize][status as usize].inc();
    }

    pub fn note_latency(&self, lane: Lane, latency: Duration) {
        self.latency[lane as usize].observe(latency.as_secs_f64());
    }
}

impl Metrics {
    pub(crate) fn new() -> Self {
        let by_lane = Family::<_, Counter>::default();
        let by_result = Family::<_, Counter>::default();
        let metrics = Self {
            registry: RwLock::new(Registry::with_prefix("bellwire")),
            accepted: Lane::ALL.map(|lane| by_lane.get_or_create_owned(&[("lane", lane.as_str())])),
            reloads: ["refused", "applied"]
                .map(|it| by_result.get_or_create_owned(&[("result", it)])),
            config_refused: Gauge::default(),
            outcomes: Family::default(),
            latency: Family::new_with_constructor(|| Histogram::new(LATENCY_BUCKETS)),
            lane_stops: Family::default(),
            diverted: Family::default(),
            down: Family::default(),
            dead_wave: Family::default(),
            in_flight: Family::default(),
            dependencies: Family::default(),
            backlog: Family::default(),
            backlog_age: Family::default(),
            dead_letters: Family::default(),
        };
        metrics.register(
            "provider_outcomes",
            "What became of messages at a provider",
            metrics.outcomes.clone(),
        );
        metrics.register(
            "latency_seconds",
            "From being taken in to being accepted",
            metrics.latency.clone(),
        );
        metrics.register(
            "lane_stops",
            "Times that a lane stopped for urgent",
            metrics.lane_stops.clone(),
        );
        metrics.register(
            "provider_diverted",
            "Messages handed to the partner provider",
            metrics.diverted.clone(),
        );
        metrics.register("config_reloads", "Changes of the configuration", by_result);
        metrics.register(
            "config_refused",
            "1 while the last change stands refused",
            metrics.config_refused.clone(),
        );
        metrics.register("provider_down", "1 while the breaker is open", metrics.down.clone());
        metrics.register(
            "provider_dead_wave",
            "1 while dead addresses are doubted",
            metrics.dead_wave.clone(),
        );
        metrics.register("in_flight", "Requests open at a provider", metrics.in_flight.clone());
        metrics.register(
            "dependency_up",
            "1 while the server answers",
            metrics.dependencies.clone(),
        );
        metrics.register("backlog", "Notifications in the cluster", metrics.backlog.clone());
        metrics.register(
            "backlog_age_seconds",
            "How long the oldest has been due",
            metrics.backlog_age.clone(),
        );
        metrics.register("dead_letters", "Records set aside", metrics.dead_letters.clone());
        metrics.register("requests_accepted", "Send requests taken in over HTTP", by_lane);
        metrics
    }

    /// The name gains the prefix `bellwire_`. A clone of the metric updates it.
    pub fn register(&self, name: &str, help: &str, metric: impl Metric) {
        self.registry.write().register(name, help, metric);
    }

    pub fn count_reload(&self, applied: bool) {
        self.reloads[usize::from(applied)].inc();
        self.config_refused.set((!applied).into());
    }

    /// In the OpenMetrics text format.
    pub fn render(&self, backlog: &[Backlog]) -> Result<String, fmt::Error> {
        // Held alone, so that another scrape does not find the backlog half filled.
        let (registry, mut page) = (self.registry.write(), String::new());
        self.backlog.clear();
        self.backlog_age.clear();
        for row in backlog {
            let labels = [
                ("stage", Some(row.stage.as_str())),
                ("channel", row.channel.map(|it| it.as_str())),
                ("provider", row.provider.as_deref()),
                ("lane", row.lane.map(|it| it.as_str())),
                ("state", Some(row.state.as_str())),
            ];
            let labels = labels.map(|(key, value)| (key, value.unwrap_or_default().into())).into();
            self.backlog.get_or_create(&labels).set(row.notifications as i64);
            self.backlog_age.get_or_create(&labels).set(row.age_seconds);
        }
        text::encode(&mut page, &registry).map(|()| page)
    }

    pub(crate) fn set_dependency(&self, dependency: Dependency, answers: bool) {
        let labels = vec![("dependency", dependency.name().into())];
        self.dependencies.get_or_create(&labels).set(answers.into());
    }

    pub(crate) fn is_away(&self, dependency: Dependency) -> bool {
        let labels = vec![("dependency", dependency.name().into())];
        self.dependencies.get(&labels).is_some_and(|up| up.get() == 0)
    }

    pub(crate) fn dead_letters(&self, group: &str) -> Counter {
        self.dead_letters.get_or_create_owned(&vec![("group", group.into())])
    }

    pub(crate) fn provider(&self, name: &str) -> ProviderMetrics {
        let labels = |more: &[(&'static str, &str)]| {
            [("provider", name)]
                .iter()
                .chain(more)
                .map(|(key, value)| (*key, (*value).to_owned()))
                .collect()
        };
        ProviderMetrics {
            outcomes: Lane::ALL.map(|lane| {
                Status::ALL.map(|status| {
                    self.outcomes.get_or_create_owned(&labels(&[
                        ("lane", lane.as_str()),
                        ("status", status.as_str()),
                    ]))
                })
            }),
            latency: Lane::ALL
                .map(|lane| self.latency.get_or_create_owned(&labels(&[("lane", lane.as_str())]))),
            lane_stops: Lane::ALL.map(|lane| {
                self.lane_stops.get_or_create_owned(&labels(&[("lane", lane.as_str())]))
            }),
            diverted: self.diverted.get_or_create_owned(&labels(&[])),
            down: self.down.get_or_create_owned(&labels(&[])),
            dead_wave: self.dead_wave.get_or_create_owned(&labels(&[])),
            in_flight: self.in_flight.get_or_create_owned(&labels(&[])),
        }
    }

    pub(crate) fn count_accepted(&self, lane: Lane, requests: usize) {
        self.accepted[lane as usize].inc_by(requests as u64);
    }
}
