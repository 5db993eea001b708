//! Mutations of the providers' replies, which the sandbox sends as they are.

use std::time::Duration;

use bellwire_harness::mutations;
use bellwire_sandbox::{Answer, Provider, Rule};
use bellwire_schemas::Verdict;
use serde_json::json;

use crate::{replies::raw, rig::*};

const STATUSES: [u16; 9] = [200, 201, 400, 404, 410, 413, 429, 500, 503];
const RETRY_AFTER: [&str; 2] = ["120", "Fri, 31 Dec 2100 23:59:59 GMT"];

/// What goes into receipts and timers stays within bounds, and only a 2xx is an acceptance.
async fn fuzz_replies(
    caller: &mut Caller,
    follow: impl Fn(Rule),
    statuses: &[u16],
    corpus: &[String],
) {
    let cases = mutations(corpus, 150).zip(mutations(&RETRY_AFTER, 150));
    for ((body, wait), &status) in cases.zip(statuses.iter().cycle()) {
        let wait = wait.into_iter().filter(|it| matches!(it, b' '..=b'~')).map(char::from);
        let headers =
            [("retry-after".to_owned(), wait.take(100).collect::<String>().trim().into())];
        let answer =
            Answer { headers: headers.into(), ..raw(status, String::from_utf8_lossy(&body)) };
        follow(Rule::new(answer.clone()));
        let verdict = caller.send_one().await;
        let is_sound = match &verdict {
            Verdict::Accepted(it) => {
                status < 300 && it.provider_id.as_ref().is_none_or(|id| id.len() <= 256)
            }
            Verdict::Throttle { wait, .. } | Verdict::Retry { not_before: Some(wait), .. } => {
                *wait <= Duration::from_hours(1)
            }
            Verdict::Dead { .. } => status >= 400,
            other => other.fault().is_none_or(|fault| fault.detail.len() <= 120),
        };
        assert!(is_sound, "{verdict:?} for {answer:?}");
    }
}

#[tokio::test]
async fn fuzz_replies_over_http2() {
    let rig = Rig::start();
    let details = json!([
        {"@type": "type.googleapis.com/google.firebase.fcm.v1.FcmError", "errorCode": "UNREGISTERED"},
        {"fieldViolations": [{"field": "message.data"}], "violations": [{"subject": "device"}]},
    ]);
    let corpus = [
        json!({"reason": "Unregistered", "timestamp": 1_700_000_000_123_i64}),
        json!({"name": "projects/p/messages/1"}),
        json!({"error": {"status": "INVALID_ARGUMENT", "message": "too big", "details": details}}),
    ];
    let corpus = corpus.map(|it| it.to_string());
    for mut caller in [rig.apns().caller(), rig.fcm().caller()] {
        fuzz_replies(&mut caller, |rule| rig.follow(rule), &STATUSES, &corpus).await;
    }
}

#[tokio::test]
async fn fuzz_replies_over_http1() {
    let rig = Rig::start();
    let corpus = [
        r#"{"sid": "SM1", "id": "g1", "num_segments": "2"}"#,
        r#"{"code": 21211, "message": "m"}"#,
        "<PublishResponse><PublishResult><MessageId>m1</MessageId></PublishResult></PublishResponse>",
        "<ErrorResponse><Error><Code>EndpointDisabled</Code><Message>m</Message></Error></ErrorResponse>",
    ];
    for account in crate::account::HTTP1.map(|provider| rig.account(provider)) {
        let (mut caller, corpus) = (account.caller(), corpus.map(String::from));
        fuzz_replies(&mut caller, |rule| account.follow(rule), &STATUSES, &corpus).await;
    }
}

#[tokio::test]
async fn fuzz_replies_over_smtp() {
    let rig = Rig::start();
    let account = rig.account(Provider::Smtp);
    let mut caller = account.caller();
    let corpus = ["5.1.1 <an@example.com>: User unknown", "4.7.1 Daily quota exceeded"];
    for (text, status) in mutations(&corpus, 150).zip([450, 550, 554].into_iter().cycle()) {
        // A reply that lacks its last line is only waited for.
        let text = String::from_utf8_lossy(&text).replace(['\r', '\n'], " ");
        account.follow(Rule::new(Answer { status, ..Answer::default() }.message(&text)));
        let verdict = caller.send_one().await;
        let is_sound = verdict.fault().is_some_and(|fault| !fault.detail.contains('@'));
        let is_dead = matches!(verdict, Verdict::Dead { .. });
        assert!(is_sound && (status >= 500 || !is_dead), "{verdict:?} for {status} {text}");
    }
}

#[tokio::test]
async fn an_id_too_long_for_a_receipt_is_left_out() {
    let rig = Rig::start();
    let twilio = rig.account(Provider::Twilio);
    for (length, kept) in [(256, true), (257, false)] {
        let id = "1".repeat(length);
        let rule = Rule::new(raw(200, json!({"name": id, "sid": id})));
        rig.follow(rule.clone());
        let from_fcm = rig.fcm().caller().send_one().await;
        twilio.follow(rule);
        for verdict in [from_fcm, twilio.caller().send_one().await] {
            let Verdict::Accepted(acceptance) = verdict else { panic!("{verdict:?}") };
            assert_eq!(acceptance.provider_id.as_deref(), kept.then_some(&*id));
        }
    }
}
