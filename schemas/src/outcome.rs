//! Changes of status, from which receipts and delivery state are both derived.

use serde::{Deserialize, Serialize};

use crate::{Channel, Digest, Millis, Name, Reason, Status, Subject};

/// Outcomes of one message. A record of an outcomes topic is a list of these.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub subject: Subject,
    pub outcomes: Vec<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub user: Option<Name>,
    /// As in [`Recipient::seat`](crate::Recipient::seat).
    pub seat: u32,
    /// Absent when the outcome concerns the person and no one address.
    pub target: Option<Target>,
    pub status: Status,
    pub reason: Option<Reason>,
    /// The provider's error code or the field at fault; never text or an address.
    pub detail: Option<Name>,
    pub attempt: u16,
    pub provider_id: Option<Name>,
    pub delivery_tracked: bool,
    pub segments: Option<u16>,
    /// When a deferred message is next due.
    pub until: Option<Millis>,
    /// Said by route: if this channel fails, the person's next one will be tried.
    pub has_fallback: bool,
    pub at: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    pub channel: Channel,
    pub provider: Name,
    pub address_hash: Digest,
}

/// One attempt at one address: all that a callback needs to become an outcome.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    pub subject: Subject,
    pub user: Option<Name>,
    pub seat: u32,
    pub target: Target,
    pub attempt: u16,
    pub sent_at: Millis,
}

impl Outcome {
    pub fn new(user: Option<Name>, status: Status, reason: Option<Reason>, at: Millis) -> Self {
        Self {
            user,
            seat: 0,
            target: None,
            status,
            reason,
            detail: None,
            attempt: 0,
            provider_id: None,
            delivery_tracked: false,
            segments: None,
            until: None,
            has_fallback: false,
            at,
        }
    }

    /// The same for the same event, however often it is read or stored.
    pub fn event_id(&self, subject: &Subject) -> Digest {
        let reason = self.reason.map_or(0, |reason| reason as u64 + 1);
        let numbers = [
            subject.origin.source.number(),
            subject.origin.offset,
            subject.taken_at.0 as u64,
            u64::from(subject.origin.partition) << 32 | u64::from(self.seat),
            u64::from(subject.generation) << 48
                | u64::from(self.attempt) << 32
                | reason << 8
                | self.status as u64,
        ];
        let address = self.target.as_ref().map(|it| it.address_hash).unwrap_or_default();
        Digest::of_parts(&[numbers.map(u64::to_le_bytes).as_flattened(), &address.0])
    }
}
