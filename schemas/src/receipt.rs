//! The public form of an outcome (`receipt.avsc`).

use serde::{Deserialize, Serialize};

use crate::{Channel, Digest, Lane, Millis, Name, Outcome, Reason, Status, Subject, avro};

/// One change of status at one address. It holds no message text and no address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Receipt {
    pub event_id: String,
    #[schema(value_type = String)]
    pub service: Name,
    #[schema(value_type = String)]
    pub id: Name,
    #[schema(value_type = Option<String>)]
    pub campaign: Option<Name>,
    #[schema(value_type = String)]
    pub category: Name,
    pub lane: Lane,
    #[schema(value_type = Option<String>)]
    pub user: Option<Name>,
    pub channel: Option<Channel>,
    #[schema(value_type = Option<String>)]
    pub provider: Option<Name>,
    pub address_hash: Option<String>,
    pub status: Status,
    pub reason: Option<Reason>,
    #[schema(value_type = Option<String>)]
    pub detail: Option<Name>,
    pub attempt: u16,
    #[schema(value_type = Option<String>)]
    pub provider_id: Option<Name>,
    pub delivery_tracked: bool,
    /// The parts that an SMS is billed as.
    pub segments: Option<u16>,
    /// When a deferred message is next due.
    pub until: Option<Millis>,
    pub at: Millis,
}

impl Receipt {
    /// From a record of the receipts topic, in either encoding.
    pub fn event_id_in(record: &[u8]) -> Option<Digest> {
        #[derive(Deserialize)]
        struct Known<'a> {
            event_id: &'a str,
        }
        let digits = match avro::unframe(record) {
            // It is the first field of every version, after one byte of length.
            Some((_, datum)) => datum.get(1..=2 * size_of::<Digest>())?,
            None => serde_json::from_slice::<Known>(record).ok()?.event_id.as_bytes(),
        };
        hex::FromHex::from_hex(digits).ok().map(Digest)
    }

    pub fn new(subject: &Subject, outcome: Outcome) -> Self {
        Self {
            event_id: outcome.event_id(subject).to_string(),
            service: subject.service.clone(),
            id: subject.id.clone(),
            campaign: subject.campaign().map(Name::from),
            category: subject.category.clone(),
            lane: subject.lane,
            user: outcome.user,
            channel: outcome.target.as_ref().map(|target| target.channel),
            address_hash: outcome.target.as_ref().map(|target| target.address_hash.to_string()),
            provider: outcome.target.map(|target| target.provider),
            status: outcome.status,
            reason: outcome.reason,
            detail: outcome.detail,
            attempt: outcome.attempt,
            provider_id: outcome.provider_id,
            delivery_tracked: outcome.delivery_tracked,
            segments: outcome.segments,
            until: outcome.until,
            at: outcome.at,
        }
    }
}
