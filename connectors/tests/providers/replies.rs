//! The verdict on each answer that a provider is known to give.

use std::time::{Duration, SystemTime};

use bellwire_sandbox::{Answer, Rule};
use bellwire_schemas::{Fault, Reason, Verdict};
use serde_json::json;

use crate::rig::*;

async fn verdict_on(rig: &Rig, caller: &mut Caller, answer: Answer) -> Verdict {
    rig.follow(Rule::new(answer));
    caller.send_one().await
}

async fn assert_verdicts(rig: &Rig, mut caller: Caller, cases: Vec<(Answer, Verdict)>) {
    for (answer, expected) in cases {
        assert_eq!(verdict_on(rig, &mut caller, answer.clone()).await, expected, "{answer:?}");
    }
}

/// One case for each code, all with the same status and kind of verdict.
pub fn each(status: u16, codes: &str, verdict: impl Fn(&str) -> Verdict) -> Vec<(Answer, Verdict)> {
    codes.split_whitespace().map(|code| (Answer::new(status, code), verdict(code))).collect()
}

pub fn raw(status: u16, body: impl ToString) -> Answer {
    Answer { status, body: Some(body.to_string()), ..Answer::default() }
}

pub fn after(seconds: u32, answer: Answer) -> Answer {
    Answer { retry_after_s: Some(seconds), ..answer }
}

pub fn retry(reason: Reason, detail: &str, seconds: Option<u64>) -> Verdict {
    let not_before = seconds.map(Duration::from_secs);
    Verdict::Retry { fault: Fault::new(reason, detail), not_before }
}

pub fn throttle(detail: &str, seconds: u64) -> Verdict {
    let wait = Duration::from_secs(seconds);
    Verdict::Throttle { fault: Fault::new(Reason::Throttled, detail), wait }
}

pub fn too_large(detail: &str) -> Verdict {
    Verdict::Refused(Fault::new(Reason::PayloadTooLarge, detail))
}

#[tokio::test]
async fn apns_answers() {
    let rig = Rig::start();
    let error = |code: &str| retry(Reason::ProviderError, code, None);
    let gone = |code| Answer { timestamp_ms: Some(1_700_000_000_123), ..Answer::new(410, code) };
    let cases = [
        each(400, "BadDeviceToken DeviceTokenNotForTopic", bad_address),
        each(400, "BadCollapseId BadExpirationDate BadMessageId BadPriority", bad_payload),
        each(400, "InvalidPushType PayloadEmpty AReasonFromTheFuture", bad_payload),
        each(400, "MissingDeviceToken", |it| Verdict::Refused(Fault::new(Reason::BadAddress, it))),
        each(400, "BadTopic MissingTopic TopicDisallowed DuplicateHeaders", misconfigured),
        each(400, "IdleTimeout", error),
        each(403, "InvalidProviderToken MissingProviderToken Forbidden", misconfigured),
        each(403, "BadCertificate BadCertificateEnvironment", misconfigured),
        each(403, "BadEnvironmentKeyIdInToken", misconfigured),
        each(404, "BadPath", misconfigured),
        each(405, "MethodNotAllowed", misconfigured),
        each(413, "PayloadTooLarge", too_large),
        each(429, "TooManyRequests", |code| retry(Reason::Throttled, code, None)),
        each(429, "TooManyProviderTokenUpdates", |code| throttle(code, 60)),
        each(500, "InternalServerError", error),
        each(503, "ServiceUnavailable Shutdown", error),
        vec![
            (gone("Unregistered"), dead("Unregistered", Some(1_700_000_000_123))),
            (gone("ExpiredToken"), dead("ExpiredToken", Some(1_700_000_000_123))),
            // From something in between, which knows nothing of the device.
            (raw(410, "<h1>Gone</h1>"), misconfigured("HTTP 410")),
            (raw(302, ""), misconfigured("HTTP 302")),
            (after(7, raw(502, "")), retry(Reason::ProviderError, "HTTP 502", Some(7))),
        ],
    ];
    assert_verdicts(&rig, rig.apns().caller(), cases.concat()).await;
    // The first, and one each after IdleTimeout and Shutdown.
    assert_eq!(rig.sandbox.counters().apns.connections, 3);
}

#[tokio::test]
async fn fcm_says_dead_only_by_its_code_whatever_the_wording() {
    let rig = Rig::start();
    let wordings = ["Requested entity was not found.", "NotRegistered", "Device unregistered.", ""];
    let gone = |text| (Answer::new(404, "UNREGISTERED").message(text), dead("UNREGISTERED", None));
    let other_detail = json!({"@type": "type.googleapis.com/other", "errorCode": "UNREGISTERED"});
    let look_alikes = vec![
        (Answer::new(404, "NOT_FOUND").message("UNREGISTERED"), misconfigured("NOT_FOUND")),
        (raw(404, "<h1>Not Found</h1>"), misconfigured("HTTP 404")),
        (raw(404, json!({"error": {"details": [other_detail]}})), misconfigured("HTTP 404")),
    ];
    let cases = [wordings.map(gone).to_vec(), look_alikes];
    assert_verdicts(&rig, rig.fcm().caller(), cases.concat()).await;
}

#[tokio::test]
async fn fcm_quota_credential_and_other_errors_spare_the_address() {
    let rig = Rig::start();
    let error = |code: &str| retry(Reason::ProviderError, code, Some(10));
    let invalid = || Answer::new(400, "INVALID_ARGUMENT");
    let naming = |field: &str| Answer { field: Some(field.into()), ..invalid() };
    let quota = |subject, description| {
        let violations = [json!({"subject": subject, "description": description})];
        let detail = json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": violations});
        raw(429, json!({"error": {"status": "RESOURCE_EXHAUSTED", "details": [detail]}}))
    };
    let cases = [
        each(400, "INVALID_ARGUMENT", bad_payload),
        each(401, "THIRD_PARTY_AUTH_ERROR APNS_AUTH_ERROR", misconfigured),
        each(403, "SENDER_ID_MISMATCH", bad_address),
        each(403, "PERMISSION_DENIED", misconfigured),
        each(429, "QUOTA_EXCEEDED", |code| throttle(code, 60)),
        each(500, "INTERNAL UNSPECIFIED_ERROR", error),
        each(503, "UNAVAILABLE", error),
        vec![
            (naming("message.token"), bad_address("INVALID_ARGUMENT")),
            (
                invalid().message("The registration token is not a valid FCM registration token"),
                bad_address("INVALID_ARGUMENT"),
            ),
            (naming("message.android.ttl"), bad_payload("INVALID_ARGUMENT message.android.ttl")),
            (invalid().message("Android message is too big"), too_large("INVALID_ARGUMENT")),
            (after(5, Answer::new(429, "QUOTA_EXCEEDED")), throttle("QUOTA_EXCEEDED", 5)),
            (after(u32::MAX, raw(429, "")), throttle("HTTP 429", 3600)),
            (
                quota("", "Device message rate exceeded"),
                retry(Reason::Throttled, "RESOURCE_EXHAUSTED", Some(60)),
            ),
            (quota("project:device-hub", "Send requests"), throttle("RESOURCE_EXHAUSTED", 60)),
            (raw(502, "<!DOCTYPE html>"), error("HTTP 502")),
            (after(1, Answer::new(503, "UNAVAILABLE")), error("UNAVAILABLE")),
            (
                after(45, Answer::new(503, "UNAVAILABLE")),
                retry(Reason::ProviderError, "UNAVAILABLE", Some(45)),
            ),
            (raw(200, "not JSON"), Verdict::accepted(None)),
        ],
    ];
    assert_verdicts(&rig, rig.fcm().caller(), cases.concat()).await;
    assert_eq!(rig.sandbox.counters().oauth_tokens, 1);
}

#[tokio::test]
async fn retry_after_may_be_a_date() {
    let rig = Rig::start();
    let date = httpdate::fmt_http_date(SystemTime::now() + Duration::from_mins(10));
    let answer = Answer { headers: [("retry-after".into(), date)].into(), ..raw(429, "") };
    let verdict = verdict_on(&rig, &mut rig.fcm().caller(), answer).await;
    let Verdict::Throttle { wait, .. } = verdict else { panic!("{verdict:?}") };
    assert!((540..=600).contains(&wait.as_secs()), "{wait:?}");
}
