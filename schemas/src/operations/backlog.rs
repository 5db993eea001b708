//! What waits where, and how the providers are doing.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Channel, Lane, Millis, Name, Rate, names::named_enum};

named_enum! {
    PipelineStage {
        /// On a send topic, and not yet read.
        Intake = "intake",
        /// In an audience, and not yet fed.
        Campaigns = "campaigns",
        Route = "route",
        Deliver = "deliver",
        Callbacks = "callbacks",
        Receipts = "receipts",
        Store = "store",
    }
}

named_enum! {
    BacklogState {
        Waiting = "waiting",
        InFlight = "in_flight",
        /// Of a campaign that is armed, or about to start.
        Upcoming = "upcoming",
        Paused = "paused",
        /// Not due yet.
        Later = "later",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Backlog {
    pub stage: PipelineStage,
    /// Absent where a channel has not been chosen, or no longer matters.
    pub channel: Option<Channel>,
    #[schema(value_type = Option<String>)]
    pub provider: Option<Name>,
    pub lane: Option<Lane>,
    pub state: BacklogState,
    pub notifications: u64,
    /// For how long the oldest has been due at this stage.
    pub age_seconds: f64,
}

/// Addresses a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Throughput {
    pub accepted: f64,
    pub deferred: f64,
    pub failed: f64,
}

/// Over all workers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ProviderHealth {
    #[schema(value_type = String)]
    pub name: Name,
    pub channel: Channel,
    pub standby: bool,
    pub quota: Rate,
    /// A worker's breaker is open.
    pub down: bool,
    pub paused: bool,
    /// It has asked for a wait until then.
    pub held_until: Option<Millis>,
    pub throughput: Throughput,
}
