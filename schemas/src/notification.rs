//! What a look-up shows.

use serde::{Deserialize, Serialize};

use crate::{Lane, Millis, Name, Reason, Receipt, Status};

/// The state of one notification over all its people and addresses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Notification {
    #[schema(value_type = String)]
    pub service: Name,
    #[schema(value_type = String)]
    pub id: Name,
    #[schema(value_type = Option<String>)]
    pub campaign: Option<Name>,
    #[schema(value_type = String)]
    pub category: Name,
    pub lane: Lane,
    pub status: Status,
    pub reason: Option<Reason>,
    pub taken_at: Millis,
    /// Oldest first.
    pub receipts: Vec<Receipt>,
}
