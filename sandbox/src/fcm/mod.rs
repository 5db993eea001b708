//! Firebase Cloud Messaging, HTTP v1.

mod message;
mod oauth;
mod schema;

use bytes::Bytes;
use http::{Method, Response, header::CONTENT_TYPE};
use serde_json::json;

pub(crate) use oauth::{Authority, TokenRequest};

use crate::{
    Answer, Credentials,
    provider::{Findings, Request, Session, StandIn, Verdict, json_reply},
};

pub(crate) const PROJECT_ID: &str = "bellwire-sandbox";
pub(crate) const CLIENT_EMAIL: &str = "sender@bellwire-sandbox.iam.gserviceaccount.com";
pub(crate) const KEY_ID: &str = "5a4db0c5a4db0c5a4db0c5a4db0c5a4db0c5a4db";

/// Statuses of Google's front end, which come without an FCM `errorCode`.
const FRONT_END_REASONS: [&str; 3] = ["UNAUTHENTICATED", "PERMISSION_DENIED", "NOT_FOUND"];

pub(crate) struct Fcm {
    pub oauth: Authority,
}

impl StandIn for Fcm {
    fn check(
        &self,
        request: &Request,
        _: &mut Session,
        now: i64,
        findings: &mut Findings,
    ) -> Verdict {
        let Request { head, body, .. } = request;
        let project = head
            .uri
            .path()
            .strip_prefix("/v1/projects/")
            .and_then(|rest| rest.strip_suffix("/messages:send"));
        let project = project
            .filter(|_| head.method == Method::POST)
            .ok_or_else(|| Answer::new(404, "NOT_FOUND"))?;
        let validity = message::check(body, &mut findings.address);

        if !self.oauth.leases.cover(request, now, findings) {
            return Err(Answer::new(401, "UNAUTHENTICATED").into());
        }
        if project != PROJECT_ID {
            return Err(Answer::new(403, "PERMISSION_DENIED").into());
        }
        if head
            .headers
            .get(CONTENT_TYPE)
            .is_some_and(|kind| !kind.as_bytes().starts_with(b"application/json"))
        {
            return Err(invalid_argument(None, "The content type must be application/json."));
        }
        validity
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        let serial = request.serial;
        json_reply(format!(r#"{{"name":"projects/{PROJECT_ID}/messages/0:{serial}"}}"#))
    }

    fn refuse(&self, _: &Request, answer: &Answer) -> Response<Bytes> {
        let (status, usual_message) = match answer.status {
            400 => ("INVALID_ARGUMENT", "Request contains an invalid argument."),
            401 => ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
            403 => ("PERMISSION_DENIED", "The caller does not have permission."),
            404 => ("NOT_FOUND", "Requested entity was not found."),
            429 => ("RESOURCE_EXHAUSTED", "Quota exceeded."),
            500 => ("INTERNAL", "Internal error encountered."),
            503 => ("UNAVAILABLE", "The service is currently unavailable."),
            _ => ("UNKNOWN", "Unknown error."),
        };
        let message = answer.message.as_deref().unwrap_or(usual_message);
        let violation = answer.field.as_ref().map(|field| {
            let violations = [json!({"field": field, "description": message})];
            json!({"@type": "type.googleapis.com/google.rpc.BadRequest", "fieldViolations": violations})
        });
        let code = answer.reason.as_deref().filter(|reason| !FRONT_END_REASONS.contains(reason));
        let code = code.map(|code| json!({"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": code}));

        let mut error = json!({"code": answer.status, "message": message, "status": status});
        if violation.is_some() || code.is_some() {
            error["details"] = violation.into_iter().chain(code).collect();
        }
        json_reply(json!({"error": error}))
    }

    fn dead_address(&self, _: &str) -> Answer {
        Answer::new(404, "UNREGISTERED")
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::new(429, "QUOTA_EXCEEDED")
    }

    fn bad_credentials(&self, _: Credentials) -> Answer {
        Answer::new(401, "UNAUTHENTICATED")
    }
}

fn invalid_argument(field: Option<&str>, message: impl Into<String>) -> Box<Answer> {
    Box::new(Answer {
        field: field.map(String::from),
        ..Answer::new(400, "INVALID_ARGUMENT").message(message)
    })
}
