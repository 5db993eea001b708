//! What every node is told: commands, which all fold alike, and signals between workers.

use std::{collections::BTreeMap, ops::Range};

use serde::{Deserialize, Serialize};

use crate::{
    Channel, Lane, Millis, Name,
    campaign::{Act, Action, Totals},
    operations::{Scope, Throughput},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Command {
    /// The first of these names the deployment, so that state cached from another is never used.
    /// Its secret seals the links in messages, so it is never shown.
    Found {
        deployment: u64,
        secret: [u8; 32],
    },
    Campaign {
        campaign: u64,
        act: Act,
        action: Action,
    },
    Cancel {
        act: Act,
        what: Cancellation,
    },
    /// The provider's dead addresses are real until then, however many there are.
    ConfirmStale {
        act: Act,
        provider: Name,
        until: Millis,
    },
    Pause {
        act: Act,
        scope: Scope,
    },
    Resume {
        act: Act,
        scope: Scope,
    },
    /// These offsets of the dead topic have gone back to where they came from.
    Requeued {
        act: Act,
        letters: Vec<Range<u64>>,
    },
    /// Changes nothing, and is only for the record.
    Noted {
        act: Act,
        what: String,
    },
}

/// Single events of one service that were taken in between two times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Cancellation {
    #[schema(value_type = String)]
    pub service: Name,
    #[schema(value_type = Option<String>)]
    pub category: Option<Name>,
    /// Just this request, in whatever category.
    #[schema(value_type = Option<String>)]
    pub id: Option<Name>,
    pub since: Millis,
    pub until: Millis,
}

impl Cancellation {
    pub fn covers(&self, service: &str, category: &str) -> bool {
        self.service == service && self.category.as_ref().is_none_or(|it| it == category)
    }
}

/// What one route partition has sent on capped channels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// Since the Unix epoch.
    pub day: i64,
    /// By service.
    pub counts: BTreeMap<(Name, Channel), u64>,
}

/// Notifications that wait together in one partition's state.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Pile {
    pub provider: Option<Name>,
    pub lane: Option<Lane>,
    pub service: Option<Name>,
    pub campaign: Option<u64>,
    pub count: u64,
    /// Of the first, if it waits for a time.
    pub due: Option<Millis>,
    /// A sender has them in hand.
    pub begun: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    /// For each lane, the first offset of a deliver partition that has not been started.
    Progress {
        provider: Name,
        partition: u32,
        offsets: [u64; 3],
    },
    /// The provider asked one worker to wait, and all obey.
    Hold {
        provider: Name,
        until: Millis,
    },
    /// `None` once the campaign has been deleted.
    Tally {
        campaign: u64,
        partition: u32,
        totals: Option<Box<Totals>>,
    },
    /// The audiences whose first chunks a route partition has at hand.
    Loaded {
        partition: u32,
        audiences: Vec<u64>,
        at: Millis,
    },
    /// A deliver partition's worker has its connections and credentials, or else this problem.
    Warm {
        provider: Name,
        partition: u32,
        problem: Option<Name>,
        at: Millis,
    },
    /// A worker's breaker was open at that time, or with `None` has closed.
    Down {
        provider: Name,
        at: Option<Millis>,
    },
    Spent {
        urgent: bool,
        partition: u32,
        spent: Spent,
    },
    Waiting {
        group: Name,
        partition: u32,
        piles: Vec<Pile>,
    },
    /// From the worker whose lowest partition this is.
    Throughput {
        provider: Name,
        partition: u32,
        at: Millis,
        of_late: Throughput,
    },
}

impl Signal {
    /// A signal replaces the last one with its key.
    pub fn key(&self) -> String {
        match self {
            Self::Progress { provider, partition, .. } => {
                format!("progress/{provider}/{partition}")
            }
            Self::Tally { campaign, partition, .. } => format!("tally/{campaign}/{partition}"),
            Self::Loaded { partition, .. } => format!("loaded/{partition}"),
            Self::Warm { provider, partition, .. } => format!("warm/{provider}/{partition}"),
            Self::Down { provider, .. } => format!("down/{provider}"),
            Self::Spent { urgent, partition, .. } => format!("spent/{urgent}/{partition}"),
            Self::Hold { provider, .. } => format!("hold/{provider}"),
            Self::Waiting { group, partition, .. } => format!("waiting/{group}/{partition}"),
            Self::Throughput { provider, partition, .. } => {
                format!("throughput/{provider}/{partition}")
            }
        }
    }
}
