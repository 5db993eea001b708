//! What each answer from SNS means.

use std::time::Duration;

use aws_smithy_runtime_api::client::identity::Identity;
use bellwire_schemas::{Acceptance, Millis, Reason, Verdict};
use roxmltree::Document;

use crate::providers::{
    bearer::Bearer, dead, http1::Reply, misconfigured, refused, retry, suspect, throttle,
};

/// The quotas are counted by the second.
const THROTTLE_WAIT: Duration = Duration::from_secs(1);

pub fn classify(
    reply: &Reply,
    segments: Option<u16>,
    credentials: &Bearer<Identity>,
    sent_at: Millis,
) -> Verdict {
    let document = str::from_utf8(&reply.body).ok().and_then(|text| Document::parse(text).ok());
    let field = |name| document.as_ref()?.descendants().find(|it| it.has_tag_name(name))?.text();
    let status = reply.status.as_u16();
    if reply.status.is_success() {
        let provider_id = field("MessageId").map(Into::into);
        return Verdict::Accepted(Acceptance { segments, ..Acceptance::new(provider_id) });
    }
    let code = &field("Code").map_or_else(|| format!("HTTP {status}"), str::to_owned);
    // Prose that may quote the request, so it is searched and never kept.
    let says = |words| field("Message").is_some_and(|message| message.contains(words));

    match (status, code.as_str()) {
        (_, "EndpointDisabled") => dead(code),
        (_, "InvalidParameter") if says("No endpoint found") => dead(code),
        (_, "InvalidParameter") if says("TargetArn") || says("PhoneNumber") => suspect(code),
        (_, "InvalidParameter") if says("too long") => refused(Reason::PayloadTooLarge, code),
        (413, _) => refused(Reason::PayloadTooLarge, code),
        (_, "InvalidParameter" | "ParameterValueInvalid" | "ValidationException")
        | (_, "InvalidParameterValue" | "ValidationError") => refused(Reason::BadPayload, code),
        (429, _) => throttle(code, THROTTLE_WAIT),
        _ if code.contains("Throttl") => throttle(code, THROTTLE_WAIT),
        // The source of the credentials may have newer ones.
        (_, "ExpiredToken" | "ExpiredTokenException" | "InvalidClientTokenId") => {
            credentials.refuse(sent_at, code)
        }
        (408 | 500.., _) => retry(Reason::ProviderError, code),
        _ => misconfigured(code),
    }
}
