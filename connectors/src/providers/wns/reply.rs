//! What each answer from WNS means.

use std::time::Duration;

use bellwire_schemas::{Millis, Reason, Verdict};

use crate::providers::{bearer::Bearer, dead, http1::Reply, misconfigured, refused, suspect};

const THROTTLE_WAIT: Duration = Duration::from_secs(10);

pub fn classify(reply: &Reply, bearer: &Bearer, sent_at: Millis) -> Verdict {
    let says = |status: &str| {
        reply.header("x-wns-status").is_some_and(|it| it.eq_ignore_ascii_case(status))
    };
    let code = || reply.status_in_words();
    match reply.status.as_u16() {
        200 | 406 if says("channelthrottled") => reply.retry(Reason::Throttled, "channelthrottled"),
        200 if says("dropped") => refused(Reason::ProviderError, "dropped"),
        200 => Verdict::accepted(reply.header("x-wns-msg-id").map(Into::into)),
        400 => refused(Reason::BadPayload, &code()),
        413 => refused(Reason::PayloadTooLarge, &code()),
        401 => bearer.refuse(sent_at, &code()),
        // The channel is another app's, or the credentials are.
        403 => suspect(&code()),
        410 if blocks_the_sender(reply) => misconfigured("Domain Blocked"),
        404 | 410 => dead(&code()),
        406 | 429 => reply.throttle(&code(), THROTTLE_WAIT),
        408 | 500.. => reply.retry(Reason::ProviderError, &code()),
        _ => misconfigured(&code()),
    }
}

/// Microsoft names this answer without saying where the name appears, so both places are read.
fn blocks_the_sender(reply: &Reply) -> bool {
    let phrase = reply.extra.as_ref().and_then(|it| str::from_utf8(it.as_bytes()).ok());
    let mut texts = [phrase, reply.header("x-wns-error-description")].into_iter().flatten();
    texts.any(|text| text.to_ascii_lowercase().contains("blocked"))
}
