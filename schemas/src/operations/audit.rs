//! The proof that all that was taken in is accounted for.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Name, Status, names::named_enum};

/// A period, or else a campaign.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct AuditRequest {
    /// Default: 24 hours before `until`.
    pub since: Option<Millis>,
    /// Default: now.
    pub until: Option<Millis>,
    #[schema(value_type = Option<String>)]
    pub campaign: Option<Name>,
}

named_enum! {
    Gap {
        NoOutcome = "no_outcome",
        Unsettled = "unsettled",
        NoReceipt = "no_receipt",
    }
}

impl Gap {
    pub const fn in_words(self) -> &'static str {
        match self {
            Self::NoOutcome => "it was taken in, and has no outcome so far",
            Self::Unsettled => "it is due, and has no final status",
            Self::NoReceipt => "its receipt is not on the receipts topic",
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct AuditReport {
    pub since: Millis,
    pub until: Millis,
    /// Requests, campaigns' people and digests.
    pub taken_in: u64,
    /// Those that have ended, and as `deferred` those that wait for a time still to come.
    pub by_status: BTreeMap<Status, u64>,
    /// Records so damaged that a dead letter is all that they have.
    pub dead_letters: u64,
    /// Found on the receipts topic.
    pub receipts: u64,
    /// Empty if everything is accounted for.
    pub missing: BTreeMap<Gap, u64>,
    /// The first hundred of each kind.
    pub named: Vec<Missing>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Missing {
    pub gap: Gap,
    /// Empty, with `id`, if the record cannot be read.
    #[schema(value_type = String)]
    pub service: Name,
    /// The request's id, or the campaign's name.
    #[schema(value_type = String)]
    pub id: Name,
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    /// Where it was taken in; absent for a digest.
    pub topic: Option<String>,
    pub partition: u32,
    pub offset: u64,
}
