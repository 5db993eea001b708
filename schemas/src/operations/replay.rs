//! Sending again what did not go out.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Name, Rate, Reason, Status, names::named_enum};

/// Every field that is given must match.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReplayRequest {
    /// With `reason` and `provider`, it must match one receipt of the address.
    pub status: Option<Status>,
    pub reason: Option<Reason>,
    #[schema(value_type = Option<String>)]
    pub provider: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub service: Option<Name>,
    #[schema(value_type = Option<String>)]
    pub campaign: Option<Name>,
    /// A send topic, with or without the prefix.
    pub topic: Option<String>,
    pub partition: Option<u32>,
    pub first_offset: Option<u64>,
    pub last_offset: Option<u64>,
    /// When it was taken in.
    pub since: Option<Millis>,
    pub until: Option<Millis>,
    /// People a second. Default: 1000/s.
    pub rate: Option<Rate>,
    /// How many to name of those sent, and of those skipped for each cause. Default 20, at most 1000.
    pub list: Option<u16>,
    /// Without it, nothing is sent.
    pub execute: bool,
}

named_enum! {
    Skip {
        Accepted = "accepted",
        Pending = "pending",
        OtherChannel = "other_channel",
        Suppressed = "suppressed",
        Expired = "expired",
        Cancelled = "cancelled",
        Duplicate = "duplicate",
        Rejected = "rejected",
        NoOriginal = "no_original",
    }
}

impl Skip {
    pub const fn in_words(self) -> &'static str {
        match self {
            Self::Accepted => "a provider has accepted it",
            Self::Pending => "it is still on its way",
            Self::OtherChannel => "it went by another channel",
            Self::Suppressed => {
                "an opt-out, a dead address or another rule stops it, or it went into a digest"
            }
            Self::Expired => "its lifetime is over",
            Self::Cancelled => "it was cancelled",
            Self::Duplicate => "it was a repeat of another request",
            Self::Rejected => "it would be rejected, or has no address left",
            Self::NoOriginal => "it is a digest, or its request or audience is gone",
        }
    }
}

/// Counts people: a request has one, and a campaign many.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ReplayReport {
    /// False for a dry run.
    pub executed: bool,
    /// Handed back to the pipeline, or in a dry run would be.
    pub replayed: u64,
    pub skipped: BTreeMap<Skip, u64>,
    pub named: Vec<ReplayItem>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct ReplayItem {
    #[schema(value_type = String)]
    pub service: Name,
    /// The request's id, or the campaign's name.
    #[schema(value_type = String)]
    pub id: Name,
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    /// Absent if it is replayed.
    pub skipped: Option<Skip>,
}
