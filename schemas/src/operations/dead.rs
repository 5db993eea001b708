//! Dead letters.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{Millis, Reason};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct DeadLetter {
    /// Its offset on the dead topic.
    pub number: u64,
    pub at: Millis,
    pub reason: Reason,
    pub detail: String,
    /// Where it came from, without the prefix.
    pub topic: String,
    pub partition: u32,
    pub offset: u64,
    pub bytes: usize,
    /// It was too large to keep whole.
    pub cut: bool,
    pub requeued: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct DeadPage {
    /// Newest first.
    pub letters: Vec<DeadLetter>,
    /// The `before` of the next page. Absent on the last; others too may be short.
    pub next: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OpenedLetter {
    pub letter: DeadLetter,
    /// The value, with U+FFFD for whatever is not UTF-8.
    pub text: String,
    /// The value as it came.
    pub hex: String,
}

/// Give `letters` or `all`.
#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RequeueRequest {
    pub letters: Vec<u64>,
    pub all: bool,
    pub reason: Option<Reason>,
    pub since: Option<Millis>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct RequeueReport {
    pub requeued: u64,
    /// Left alone, since they have been requeued before.
    pub already: u64,
    /// Cut short, or from a topic that is not public or no longer exists.
    pub impossible: u64,
}
