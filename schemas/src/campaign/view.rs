//! How a campaign is counted and shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::StagingReport;
use crate::{Channel, Content, Millis, Name, Rate, Reason, Span, Status, names::named_enum};

named_enum! {
    CampaignState {
        Staging = "staging",
        Staged = "staged",
        Armed = "armed",
        Scheduled = "scheduled",
        Running = "running",
        Paused = "paused",
        Done = "done",
        /// Its lifetime ended before anyone was sent to.
        Expired = "expired",
        Cancelled = "cancelled",
    }
}

/// One partition's counts for a campaign, or their sum.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Totals {
    /// By status. People with no outcome yet are in neither.
    pub people: [u64; Status::ALL.len()],
    pub addresses: [u64; Status::ALL.len()],
    /// People first handed over, by the time since the start in steps of one percent.
    pub curve: BTreeMap<u16, u64>,
    /// Acceptances in each of the last few seconds that had any, by Unix second.
    pub recent: BTreeMap<i64, u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct CampaignView {
    #[schema(value_type = String)]
    pub name: Name,
    #[schema(value_type = String)]
    pub service: Name,
    #[schema(value_type = String)]
    pub category: Name,
    pub content: Content,
    pub state: CampaignState,
    /// Everyone in the audience has a final status.
    pub finished: bool,
    pub created_at: Millis,
    pub staged_at: Option<Millis>,
    pub audience: Option<StagingReport>,
    /// People by status. They add up to the audience's `people`.
    pub counts: BTreeMap<Status, u64>,
    pub address_counts: BTreeMap<Status, u64>,
    pub pace: Rate,
    pub ramp: Option<Span>,
    /// The limit that the health URL has brought about, in sends a second.
    pub braked_to: Option<f64>,
    /// Acceptances a second, of late.
    pub rate: f64,
    /// For what is left to send.
    pub forecast: Option<Forecast>,
    pub handed_over: HandOver,
    /// Armed, and every worker has reported.
    pub ready: bool,
    /// What an armed campaign still waits for.
    pub not_ready: Vec<String>,
    #[schema(value_type = Option<String>)]
    pub fired_by: Option<Name>,
    pub fired_at: Option<Millis>,
    pub starts_at: Option<Millis>,
    pub finished_at: Option<Millis>,
    /// Only in the answer to `fire`: somebody else was first.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub already_fired: bool,
}

/// The least time that sending can take, however many workers there are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Forecast {
    pub seconds: f64,
    /// The pace, quota or rule that sets it; absent if none does.
    pub limited_by: Option<String>,
    /// The time that each provider's quota alone asks for.
    #[schema(value_type = BTreeMap<String, f64>)]
    pub quota_seconds: BTreeMap<Name, f64>,
    /// The lifetime ends first, so some would expire.
    pub outlasts_lifetime: bool,
}

/// Seconds from the start until this share of the people who can be reached was handed over.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct HandOver {
    pub p50: Option<f64>,
    pub p95: Option<f64>,
    pub p99: Option<f64>,
}

/// So many people had been handed over by so long after the start.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct CurvePoint {
    pub seconds: f64,
    pub people: u64,
}

/// The message as one person would get it, on the first channel that reaches them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Sample {
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    pub channel: Channel,
    /// Absent if there is a `problem`.
    pub content: Option<Content>,
    /// Why it cannot be worded for this person, who will be rejected.
    pub problem: Option<String>,
}

/// One address of one person, or a person who has none.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExportRow {
    pub user: Option<Name>,
    pub channel: Option<Channel>,
    pub address: Option<String>,
    pub status: Status,
    pub reason: Option<Reason>,
    pub locale: Option<Name>,
    pub time_zone: Option<Name>,
    pub vars: BTreeMap<Name, String>,
}
