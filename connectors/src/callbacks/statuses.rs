//! The two formats that Bellwire defines: a webhook gateway's status, and an app's report.

use bellwire_schemas::{Fault, Name, Reason, Reference, Rejection, Status, json};
use serde::Deserialize;

use super::{Event, open};
use crate::links::{Links, Purpose};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct GatewayStatus {
    status: Status,
    reason: Option<Reason>,
    code: Option<Name>,
}

pub(super) fn of_gateway(reference: Reference, body: &[u8]) -> Result<Event, Rejection> {
    let GatewayStatus { status, reason, code } = json::read(body)?;
    let fault = match (status, reason.unwrap_or(Reason::Undelivered)) {
        (Status::Delivered | Status::Opened, _) => None,
        (
            Status::Failed,
            reason @ (Reason::Undelivered
            | Reason::BadAddress
            | Reason::DeadAddress
            | Reason::SmsStop),
        ) => Some(Fault::new(reason, &code.unwrap_or_default())),
        (Status::Failed, _) => {
            let known = "one of undelivered, bad_address, dead_address and sms_stop";
            return Err(Rejection::invalid("reason", known));
        }
        _ => return Err(Rejection::invalid("status", "one of delivered, opened and failed")),
    };
    Ok(Event::result(reference, status, fault))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct AppReport {
    token: String,
    status: Status,
}

pub(super) fn of_app(links: &Links, body: &[u8]) -> Result<Event, Rejection> {
    let AppReport { token, status } = json::read(body)?;
    if !matches!(status, Status::Delivered | Status::Opened) {
        return Err(Rejection::invalid("status", "either delivered or opened"));
    }
    Ok(Event::result(open(links, Purpose::Report, &token)?, status, None))
}
