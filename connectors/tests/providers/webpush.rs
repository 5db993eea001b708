//! Web Push: what the browser decrypts, VAPID tokens and replies.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use bellwire_sandbox::{Behaviour, Credentials, Provider::Webpush, Received};
use bellwire_schemas::{Channel, Millis, Reason, address::Address};
use serde_json::{Value, json};

use crate::{account::*, replies::*, rig::*};

fn decrypted(received: &Received) -> Value {
    received.content.as_ref().unwrap().parse().unwrap()
}

#[tokio::test]
async fn the_browser_decrypts_the_content() {
    let rig = Rig::start();
    let webpush = rig.account(Webpush);
    let admitted = Address::parse(Channel::Webpush, webpush.address(0)).unwrap().text;
    let message =
        to(admitted, json!({"title": AWKWARD, "data": {"k": "v"}, "collapse_key": "đơn"}));
    let received = webpush.arrival(&message).await;
    assert_eq!(decrypted(&received), json!({"title": AWKWARD, "tag": "đơn", "data": {"k": "v"}}));
    assert_eq!(received.headers["urgency"], "high");
    assert!((3500..=3600).contains(&received.headers["ttl"].parse().unwrap()));
    let again = webpush.arrival(&message).await;
    assert_eq!(again.headers["topic"], received.headers["topic"]);
    assert_ne!(again.body, received.body);

    let raw =
        json!({"payload": {"icon": "i.png", "tag": null}, "headers": {"TTL": 0, "Topic": null}});
    let received = webpush.arrival(&webpush.message(json!({"body": "b", "webpush": raw}))).await;
    assert_eq!(decrypted(&received), json!({"body": "b", "icon": "i.png", "data": {}}));
    assert_eq!((&*received.headers["ttl"], received.headers.get("topic")), ("0", None));
}

#[tokio::test]
async fn content_may_fill_the_record_and_no_more() {
    let rig = Rig::start();
    let webpush = rig.account(Webpush);
    let of_size =
        |bytes: usize| json!({"data": {"k": "x".repeat(bytes - r#"{"data":{"k":""}}"#.len())}});
    let received = webpush.arrival(&webpush.message(of_size(3993))).await;
    assert_eq!((decrypted(&received), &*received.headers["urgency"]), (of_size(3993), "normal"));
    webpush.assert_objections(&[
        (of_size(3994), "the limit is 3993"),
        (json!({"webpush": {"title": "t"}}), "takes only"),
    ]);
}

#[tokio::test]
async fn only_allowed_origins_and_real_keys_are_sent_to() {
    let rig = Rig::start();
    let webpush = rig.account(Webpush);
    let other_origin = &rig.sandbox.twilio().endpoint;
    let unlisted = webpush.with(json!({"endpoint": other_origin}));
    assert_eq!(
        unlisted.caller().send_one().await,
        bad_address("the endpoint is not at a known push service or in `origins`")
    );
    let mut subscription = rig.sandbox.webpush_subscription("a");
    subscription.keys.p256dh = BASE64.encode([4; 65]);
    let mut caller = Caller { address: json!(subscription).to_string(), ..webpush.caller() };
    assert_eq!(caller.send_one().await, unusable("`p256dh` is not a point on the curve"));
    assert_eq!(rig.sandbox.counters(), Default::default());

    let listed = unlisted.with(json!({"origins": [rig.sandbox.webpush().endpoint]}));
    assert_accepted(&[listed.caller().send_one().await]);
}

#[tokio::test]
async fn a_token_is_renewed_in_time_and_a_refusal_blames_the_key_until_it_has_worked() {
    let rig = Rig::start();
    let webpush = rig.account(Webpush);
    let mut caller = webpush.caller();
    for hours in [0, 5, 13, 30] {
        rig.sandbox.set_clock_offset(Webpush, hours * 3600);
        caller.clock = Some(Millis::now() + Duration::from_hours(hours as u64));
        assert_accepted(&[caller.send_one().await]);
    }
    webpush.behave(Behaviour { credentials: Some(Credentials::Revoked), ..Behaviour::default() });
    assert_eq!(caller.send_one().await, bad_address("HTTP 403"));

    rig.sandbox.set_clock_offset(Webpush, 0);
    webpush.behave(Behaviour::default());
    let another_key = webpush.with(json!({"key_file": rig.sandbox.apns().key_file}));
    assert_eq!(another_key.caller().send_past_resends().await, (1, misconfigured("HTTP 403")));
    webpush.assert_unopenable(&[
        (json!({"subject": "push@example.com"}), "mailto:"),
        (json!({"key_file": rig.write("junk", "hunter2")}), "not a P-256 private key"),
        (json!({"origins": ["http://127.0.0.1:1"]}), "`origins` must start with https://"),
    ]);
}

#[tokio::test]
async fn answers() {
    let cases = [
        statuses(&[400], bad_payload),
        statuses(&[413], too_large),
        statuses(&[404, 410], gone),
        statuses(&[405], unusable),
        statuses(&[500, 503], server_error),
        vec![(after(9, status(429)), retry(Reason::Throttled, "HTTP 429", Some(9)))],
    ];
    Rig::start().account(Webpush).assert_verdicts(cases.concat()).await;
}
