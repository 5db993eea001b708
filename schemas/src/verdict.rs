//! The one classification of a provider's reply, which drives retry, throttle and suppression.

use std::time::Duration;

use crate::{LONGEST_NAME, Millis, Name, Reason};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Accepted(Acceptance),
    /// The provider never acted on the request (GOAWAY, a refused stream, a credential that has
    /// since been renewed), so it goes again at once and costs nothing.
    Resend,
    /// It may work later: a server error, a timeout, no connection, one device's own rate limit.
    Retry {
        fault: Fault,
        not_before: Option<Duration>,
    },
    /// The whole account must slow down.
    Throttle {
        fault: Fault,
        wait: Duration,
    },
    /// Credentials or settings are wrong. The message is held, and the address is never blamed.
    Misconfigured(Fault),
    /// A bad address, which a wrong app or environment also looks like. It is final only once the
    /// provider has accepted some other message.
    Suspect(Fault),
    /// The address is gone, as of `since` if the provider says when.
    Dead {
        fault: Fault,
        since: Option<Millis>,
    },
    /// The number has answered STOP, and the provider sends it nothing until it answers START.
    Stopped(Fault),
    /// Final for this message, and for nothing else.
    Refused(Fault),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Acceptance {
    pub provider_id: Option<Name>,
    /// Whether a callback can say that it was delivered.
    pub delivery_tracked: bool,
    /// The parts that an SMS is billed as.
    pub segments: Option<u16>,
}

impl Acceptance {
    /// An id goes into every record of its outcome, so one of no sane length is left out.
    pub fn new(provider_id: Option<Name>) -> Self {
        Self { provider_id: provider_id.filter(|id| id.len() <= LONGEST_NAME), ..Self::default() }
    }
}

impl Verdict {
    pub fn fault(&self) -> Option<&Fault> {
        match self {
            Self::Accepted(_) | Self::Resend => None,
            Self::Retry { fault, .. } | Self::Throttle { fault, .. } | Self::Dead { fault, .. } => {
                Some(fault)
            }
            Self::Misconfigured(fault)
            | Self::Suspect(fault)
            | Self::Stopped(fault)
            | Self::Refused(fault) => Some(fault),
        }
    }

    pub fn accepted(provider_id: Option<Name>) -> Self {
        Self::Accepted(Acceptance::new(provider_id))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub reason: Reason,
    /// The provider's own code, such as `BadCollapseId`. It goes into receipts, so it holds no
    /// message text and no address.
    pub detail: Name,
}

impl Fault {
    pub fn new(reason: Reason, detail: &str) -> Self {
        Self { reason, detail: detail[..detail.floor_char_boundary(120)].into() }
    }
}
