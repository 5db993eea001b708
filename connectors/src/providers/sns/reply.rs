//! What each answer from SNS means.

use std::time::Duration;

use aws_sdk_sns::{
    Client,
    error::{ProvideErrorMetadata, SdkError},
    operation::publish::{PublishError, PublishOutput},
};
use bellwire_schemas::{Acceptance, Millis, Reason, Verdict};

use super::transport::Unanswered;
use crate::providers::{
    bearer::Bearer, dead, failure, http1::root_cause, misconfigured, refused, retry, suspect,
    throttle,
};

/// The quotas are counted by the second.
const THROTTLE_WAIT: Duration = Duration::from_secs(1);

pub fn classify(
    reply: Result<PublishOutput, SdkError<PublishError>>,
    segments: Option<u16>,
    client: &Bearer<Client>,
    sent_at: Millis,
) -> Verdict {
    let accepted =
        |provider_id| Verdict::Accepted(Acceptance { segments, ..Acceptance::new(provider_id) });
    let error = match reply {
        Ok(output) => return accepted(output.message_id.map(Into::into)),
        Err(error) => error,
    };
    let Some(status) = error.raw_response().map(|response| response.status().as_u16()) else {
        return match root_cause(&error).downcast_ref() {
            Some(Unanswered(fault)) => failure(fault.clone()),
            None => misconfigured(&format!("the SDK: {error}")),
        };
    };
    let code = &error.code().map_or_else(|| format!("HTTP {status}"), str::to_owned);
    // Prose that may quote the request, so it is searched and never kept.
    let says = |words| error.message().is_some_and(|message| message.contains(words));

    match (status, code.as_str()) {
        // Only its body could not be read.
        (200, _) => accepted(None),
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
            client.refuse(sent_at, code)
        }
        (408 | 500.., _) => retry(Reason::ProviderError, code),
        _ => misconfigured(code),
    }
}
