//! What a run leaves for the judge. All times are from the machine's one clock.

use std::time::Duration;

use bellwire_schemas::{Millis, Status, operations::AuditReport};

/// One submitted notification. It has a person and an address of its own, named by its number.
#[derive(Clone, Debug, Default)]
pub struct Case {
    /// `None` for a campaign's recipient.
    pub service: Option<&'static str>,
    /// `None` if it outlives the run.
    pub expires_at: Option<Millis>,
    pub order: Option<Order>,
    /// Oldest first.
    pub arrivals: Vec<Arrival>,
    /// Its final receipts, but for `duplicate`.
    pub endings: Vec<Ending>,
    pub stored: Stored,
}

impl Case {
    pub fn accepted_at(&self) -> Option<Millis> {
        self.arrivals.iter().find(|it| it.accepted).map(|it| it.at)
    }
}

/// An opt-out or a cancel.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// What it ends a notification with.
    pub status: Status,
    pub acknowledged_at: Millis,
}

/// A request, as the sandbox saw it.
#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub at: Millis,
    pub accepted: bool,
    /// A process has one at a time for each provider.
    pub connection: u64,
    /// A hash of the id by which a phone would show two as one.
    pub collapse_id: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub struct Ending {
    pub status: Status,
    pub at: Millis,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Stored {
    #[default]
    NotAsked,
    Missing,
    As(Status),
}

/// The reasons for which a send may be forgotten and made again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Crash,
    Freeze,
    /// The log could not be written.
    Outage,
    /// Requests timed out, or connections were reset.
    Provider,
    /// A process lost its place in the log though the harness had done nothing to it.
    Starvation,
}

#[derive(Clone, Copy, Debug)]
pub struct Incident {
    pub cause: Cause,
    pub from: Millis,
    pub until: Millis,
}

#[derive(Debug, Default)]
pub struct Evidence {
    pub cases: Vec<Case>,
    pub incidents: Vec<Incident>,
    /// After each node's death, how long it was until every partition sent again.
    pub resumptions: Vec<Duration>,
    /// Requests for an address that nobody submitted.
    pub strangers: u64,
    /// The fault after which sending did not resume.
    pub stuck_after: Option<String>,
    pub audit: AuditReport,
}
