//! What each answer from FCM means.

use std::time::Duration;

use bellwire_schemas::{Fault, Millis, Name, Reason, Verdict};
use http::StatusCode;
use serde::Deserialize;

use crate::providers::{bearer::Bearer, http2::Reply, misconfigured};

/// Google asks that no retry come sooner.
const LEAST_RETRY_WAIT: Duration = Duration::from_secs(10);
/// The quota is counted by the minute.
const QUOTA_WAIT: Duration = Duration::from_mins(1);

#[derive(Deserialize)]
struct Success {
    name: Name,
}

#[derive(Deserialize)]
struct Failure {
    error: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    status: Option<String>,
    /// Prose that may quote the request, so it is searched and never kept.
    message: String,
    details: Vec<Detail>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Detail {
    #[serde(rename = "@type")]
    kind: String,
    error_code: Option<String>,
    field_violations: Vec<Violation>,
    /// Of a quota.
    violations: Vec<Violation>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Violation {
    field: String,
    subject: String,
    description: String,
}

pub fn classify(reply: Result<Reply, Verdict>, bearer: &Bearer, sent_at: Millis) -> Verdict {
    let verdict = match reply {
        Ok(reply) if reply.status == StatusCode::OK => {
            let success = serde_json::from_slice::<Success>(&reply.body).ok();
            return Verdict::accepted(success.map(|it| it.name));
        }
        Ok(reply) => classify_error(&reply, bearer, sent_at),
        Err(verdict) => verdict,
    };
    match verdict {
        Verdict::Retry { fault, not_before } => {
            Verdict::Retry { fault, not_before: not_before.max(Some(LEAST_RETRY_WAIT)) }
        }
        other => other,
    }
}

fn classify_error(reply: &Reply, bearer: &Bearer, sent_at: Millis) -> Verdict {
    let error = serde_json::from_slice(&reply.body).map(|it: Failure| it.error).unwrap_or_default();
    let code = error.code().map_or_else(|| reply.status_in_words(), str::to_owned);
    let fault = |reason| Fault::new(reason, &code);
    let quota_wait = || reply.retry_after().unwrap_or(QUOTA_WAIT);

    match (reply.status.as_u16(), code.as_str()) {
        (400..500, "UNREGISTERED") => {
            Verdict::Dead { fault: fault(Reason::DeadAddress), since: None }
        }
        (_, "SENDER_ID_MISMATCH") => Verdict::Suspect(fault(Reason::BadAddress)),
        // Firebase's own key for APNs or Web Push is wrong, which no new token mends.
        (_, "THIRD_PARTY_AUTH_ERROR" | "APNS_AUTH_ERROR") => misconfigured(&code),
        // Not dead: it may be a good address of another kind, put in the wrong field.
        (400, _) if error.blames_the_token() => Verdict::Suspect(fault(Reason::BadAddress)),
        (400, _) if error.message.contains("too big") => {
            Verdict::Refused(fault(Reason::PayloadTooLarge))
        }
        (400, _) => Verdict::Refused(match error.bad_fields().next() {
            Some(field) => Fault::new(Reason::BadPayload, &format!("{code} {field}")),
            None => fault(Reason::BadPayload),
        }),
        (413, _) => Verdict::Refused(fault(Reason::PayloadTooLarge)),
        (401, _) => bearer.refuse(sent_at, &code),
        (429, _) if error.limits_one_target() => {
            Verdict::Retry { fault: fault(Reason::Throttled), not_before: Some(quota_wait()) }
        }
        (429, _) => Verdict::Throttle { fault: fault(Reason::Throttled), wait: quota_wait() },
        (408 | 500.., _) | (_, "UNSPECIFIED_ERROR") => {
            Verdict::Retry { fault: fault(Reason::ProviderError), not_before: reply.retry_after() }
        }
        _ => misconfigured(&code),
    }
}

impl Status {
    /// FCM's own code if there is one, and otherwise Google's general one.
    fn code(&self) -> Option<&str> {
        let own = self.details.iter().filter(|it| it.kind.ends_with(".fcm.v1.FcmError"));
        own.filter_map(|it| it.error_code.as_deref()).next().or(self.status.as_deref())
    }

    fn bad_fields(&self) -> impl Iterator<Item = &str> {
        self.details.iter().flat_map(|it| &it.field_violations).map(|it| it.field.as_str())
    }

    fn blames_the_token(&self) -> bool {
        self.bad_fields().any(|field| field == "message.token")
            || self.message.starts_with("The registration token is not")
    }

    /// A project's own name may hold any word, so a subject that is a project does not count.
    fn limits_one_target(&self) -> bool {
        let violations = self.details.iter().flat_map(|it| &it.violations);
        violations.filter(|it| !it.subject.starts_with("project")).any(|it| {
            let text = format!("{} {}", it.subject, it.description).to_lowercase();
            text.contains("device") || text.contains("topic")
        })
    }
}
