//! What each answer from a push service means.

use std::sync::atomic::Ordering::Relaxed;

use bellwire_schemas::{Millis, Reason, Verdict};

use super::vapid::Token;
use crate::providers::{bearer::Bearer, dead, http1::Reply, refused, suspect};

/// One provider speaks to several services, so no answer slows or stops them all.
pub fn classify(reply: &Reply, token: &Bearer<Token>, sent_at: Millis) -> Verdict {
    let proven = &token.credential.proven;
    if reply.status.is_success() {
        proven.store(true, Relaxed);
        // The `Location` that names the message can hold the subscription's own secret.
        return Verdict::accepted(None);
    }
    let code = &reply.status_in_words();
    match reply.status.as_u16() {
        // The subscription was made for another key.
        401 | 403 if proven.load(Relaxed) => suspect(code),
        401 | 403 => token.refuse(sent_at, code),
        404 | 410 => dead(code),
        413 => refused(Reason::PayloadTooLarge, code),
        400 => refused(Reason::BadPayload, code),
        406 | 429 => reply.retry(Reason::Throttled, code),
        408 | 500.. => reply.retry(Reason::ProviderError, code),
        // The URL came with the address, so the settings are not to blame.
        _ => refused(Reason::BadAddress, code),
    }
}
