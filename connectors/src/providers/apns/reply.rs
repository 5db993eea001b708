//! What each answer from APNs means.

use std::{sync::Arc, time::Duration};

use bellwire_schemas::{Fault, Millis, Reason, Verdict};
use http::{HeaderName, StatusCode};
use serde::Deserialize;

use crate::providers::{bearer::Bearer, http2::Reply, misconfigured};

const THROTTLE_WAIT: Duration = Duration::from_mins(1);

static ID: HeaderName = HeaderName::from_static("apns-id");

/// What a reply's meaning depends on, besides the reply.
pub struct Sent {
    pub at: Millis,
    pub bearer: Option<Arc<Bearer>>,
    /// The message's raw headers decide which topic is right, so the settings are not to blame.
    pub callers_topic: bool,
}

/// a2's type for this fails on a reason that it does not know.
#[derive(Deserialize)]
struct Rejection {
    reason: String,
    /// In milliseconds.
    timestamp: Option<i64>,
}

impl Sent {
    pub fn classify(&self, reply: &Reply) -> Verdict {
        if reply.status == StatusCode::OK {
            let id = reply.headers.get(&ID).and_then(|id| id.to_str().ok());
            return Verdict::accepted(id.map(Into::into));
        }
        let Rejection { reason, timestamp } = serde_json::from_slice(&reply.body)
            .unwrap_or_else(|_| Rejection { reason: reply.status_in_words(), timestamp: None });
        let fault = |kind| Fault::new(kind, &reason);
        let retry = |kind| Verdict::Retry { fault: fault(kind), not_before: reply.retry_after() };

        match (reply.status.as_u16(), reason.as_str()) {
            (410, "Unregistered" | "ExpiredToken") => {
                Verdict::Dead { fault: fault(Reason::DeadAddress), since: timestamp.map(Millis) }
            }
            (_, "BadTopic" | "TopicDisallowed" | "DeviceTokenNotForTopic")
                if self.callers_topic =>
            {
                Verdict::Refused(fault(Reason::BadPayload))
            }
            (_, "BadDeviceToken" | "DeviceTokenNotForTopic") => {
                Verdict::Suspect(fault(Reason::BadAddress))
            }
            (_, "MissingDeviceToken") => Verdict::Refused(fault(Reason::BadAddress)),
            (_, "BadTopic" | "MissingTopic" | "TopicDisallowed" | "DuplicateHeaders") => {
                misconfigured(&reason)
            }
            (_, "ExpiredProviderToken" | "UnrelatedKeyIdInToken") => self.renew(reply, &reason),
            (_, "TooManyProviderTokenUpdates") => Verdict::Throttle {
                fault: fault(Reason::Throttled),
                wait: reply.retry_after().unwrap_or(THROTTLE_WAIT),
            },
            (_, "IdleTimeout" | "Shutdown") => {
                reply.reconnect();
                retry(Reason::ProviderError)
            }
            (413, _) => Verdict::Refused(fault(Reason::PayloadTooLarge)),
            (400, _) => Verdict::Refused(fault(Reason::BadPayload)),
            (429, _) => retry(Reason::Throttled),
            // Either the credentials are wrong or they do not cover that topic. Retrying neither
            // loses the message in the first case nor stops the others in the second.
            (403, _) if self.callers_topic => retry(Reason::ProviderError),
            (408 | 500.., _) => retry(Reason::ProviderError),
            _ => misconfigured(&reason),
        }
    }

    /// The new token goes on a new connection, where APNs has no earlier one to compare it with.
    fn renew(&self, reply: &Reply, reason: &str) -> Verdict {
        let Some(bearer) = &self.bearer else { return misconfigured(reason) };
        let verdict = bearer.refuse(self.at, reason);
        if verdict == Verdict::Resend {
            reply.reconnect();
        }
        verdict
    }
}
