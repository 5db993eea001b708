//! What each answer from Twilio means.

use std::time::Duration;

use bellwire_schemas::{Acceptance, Fault, Name, Reason, Verdict};
use serde::Deserialize;

use crate::providers::{dead, http1::Reply, misconfigured, refused, suspect};

const THROTTLE_WAIT: Duration = Duration::from_secs(1);

#[derive(Default, Deserialize)]
struct Created {
    sid: Option<Name>,
    num_segments: Option<Name>,
}

#[derive(Deserialize)]
struct Failure {
    code: u32,
}

/// `segments` is our own count: Twilio's is zero until a messaging service has chosen a sender.
pub fn classify(reply: &Reply, segments: u16, delivery_tracked: bool) -> Verdict {
    if reply.status.is_success() {
        let Created { sid, num_segments } = serde_json::from_slice(&reply.body).unwrap_or_default();
        let theirs = num_segments.and_then(|it| it.parse().ok()).filter(|count| *count > 0);
        let segments = theirs.or(Some(segments));
        return Verdict::Accepted(Acceptance {
            delivery_tracked,
            segments,
            ..Acceptance::new(sid)
        });
    }
    let code = serde_json::from_slice(&reply.body).ok().map(|it: Failure| it.code);
    let detail = &code.map_or_else(|| reply.status_in_words(), |code| code.to_string());
    match (reply.status.as_u16(), code.unwrap_or_default()) {
        (_, 21610) => Verdict::Stopped(Fault::new(Reason::SmsStop, detail)),
        // Not a number, not a mobile one, a landline.
        (_, 21211 | 21614 | 21635) => dead(detail),
        // The account may not send to this region, or as a trial to this number. Holding these
        // for ever would let one country's numbers trip the breaker for all.
        (_, 21408 | 21608) => suspect(detail),
        // No number, the sender's own, no route to it, blocked by it, unknown to its carrier.
        (_, 21604 | 21266 | 21612 | 30004..=30006) => refused(Reason::BadAddress, detail),
        (413, _) | (_, 21617) => refused(Reason::PayloadTooLarge, detail),
        (429, _) | (_, 20429 | 21611 | 30001) => reply.throttle(detail, THROTTLE_WAIT),
        // The account, the sender, the messaging service, the callback's URL.
        (_, 20003 | 20005 | 30002)
        | (_, 21212 | 21603 | 21606 | 21659 | 21660 | 30032 | 30034)
        | (_, 21701..=21705)
        | (_, 21609) => misconfigured(detail),
        (408 | 500.., _) | (_, 30003 | 30008) => reply.retry(Reason::ProviderError, detail),
        (400, _) => refused(Reason::BadPayload, detail),
        _ => misconfigured(detail),
    }
}
