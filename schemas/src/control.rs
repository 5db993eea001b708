//! What every node is told: commands, which all fold alike, and signals between workers.

use serde::{Deserialize, Serialize};

use crate::{
    Millis, Name,
    campaign::{Act, Action, Totals},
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
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Signal {
    /// For each lane, the first offset of a deliver partition that has not been started.
    Progress { provider: Name, partition: u32, offsets: [u64; 3] },
    /// The provider asked one worker to wait, and all obey.
    Hold { provider: Name, until: Millis },
    /// `None` once the campaign has been deleted.
    Tally { campaign: u64, partition: u32, totals: Option<Box<Totals>> },
    /// The audiences whose first chunks a route partition has at hand.
    Loaded { partition: u32, audiences: Vec<u64>, at: Millis },
    /// A deliver partition's worker has its connections and credentials, or else this problem.
    Warm { provider: Name, partition: u32, problem: Option<Name>, at: Millis },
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
            Self::Hold { provider, .. } => format!("hold/{provider}"),
        }
    }
}
