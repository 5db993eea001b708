//! The `[callbacks]` table, and a provider's `events` table.

use std::{num::NonZeroU16, path::PathBuf, time::Duration};

use bellwire_schemas::{Rate, Secret, Span};
use serde::Deserialize;
use url::Url;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CallbackSettings {
    /// How long an event waits for the acceptance that it names to reach the store.
    pub match_for: Span,
    /// Reports from apps that one process takes.
    pub report_rate: Rate,
    pub reports_in_flight: NonZeroU16,
}

impl Default for CallbackSettings {
    fn default() -> Self {
        Self {
            match_for: Span(Duration::from_hours(1)),
            report_rate: Rate::per_second(2000.0),
            reports_in_flight: const { NonZeroU16::new(256).unwrap() },
        }
    }
}

/// Where Amazon reports on the messages of an `sns` provider, or of an `smtp` one that is SES.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventSettings {
    /// ARNs. Amazon signs for anybody's topic, so only these are believed.
    pub topics: Vec<String>,
    /// SQS queues that are subscribed to them.
    #[serde(default)]
    pub queues: Vec<Url>,
    /// The queues may hold events with no envelope, and so with no signature.
    #[serde(default)]
    pub raw: bool,
    /// SES publishes deliveries too.
    #[serde(default)]
    pub deliveries: bool,
    /// For each queue, in each process.
    pub readers: Option<NonZeroU16>,
    // An `sns` provider lends its own values for the rest.
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    pub access_key_id: Option<String>,
    pub secret_access_key: Option<Secret>,
}
