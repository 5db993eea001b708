//! Which accepted messages a provider reports on afterwards, and how.

use serde::{Deserialize, Serialize};

use crate::SignatureVersion;

/// With this in force, a dead address is accepted and then reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Callbacks {
    /// Every nth accepted message fails too.
    pub fail_every: Option<u64>,
    /// Why those fail: SNS's `FailureType`, Twilio's `ErrorCode`, or for mail `Permanent/General`,
    /// `Transient/MailboxFull`, `Complaint/abuse` and the like. Default: as a dead address does.
    pub reason: Option<String>,
    /// Reports the others as delivered. SNS has no such event.
    pub delivered: bool,
    pub delay_ms: u32,
    /// Where SNS and SES post. Without it their events go on the account's queue. Twilio posts to each request's
    /// `StatusCallback`, and here if there is none.
    pub url: Option<String>,
    /// Queues the bare event, with no envelope or signature.
    pub raw: bool,
    pub signature_version: SignatureVersion,
}
