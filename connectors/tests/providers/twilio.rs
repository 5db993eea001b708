//! Twilio: the form, segments and replies.

use std::time::Duration;

use bellwire_connectors::links::{Links, Purpose};
use bellwire_sandbox::{Provider::Twilio, Rule};
use bellwire_schemas::{Acceptance, Channel, Digest, Fault, Millis, Reason, Verdict};
use serde_json::json;

use crate::{account::*, replies::*, rig::*};

#[tokio::test]
async fn a_text_carries_its_validity_and_a_callback_that_names_the_attempt() {
    let rig = Rig::start();
    let twilio = rig.account(Twilio);
    let mut message = twilio.message(json!({"body": "other", "sms": AWKWARD.repeat(2)}));
    (message.recipients[0].user, message.recipients[0].attempts) = (Some("u1".into()), 2);
    let mut caller = twilio.caller();
    caller.clock = Some(Millis(message.expires_at.0 - 90_000));
    let verdicts = caller.send_all(&message).await;

    let (sent, provider_id) = (form(&rig.last()), rig.last().reply_id.map(Into::into));
    let expected = Acceptance { provider_id, delivery_tracked: true, segments: Some(2) };
    assert_eq!(verdicts, [Verdict::Accepted(expected)]);
    assert_eq!((&sent["Body"], &*sent["ValidityPeriod"]), (&AWKWARD.repeat(2), "90"));
    let token = sent["StatusCallback"].strip_prefix(&format!("{PUBLIC_URL}/callbacks/main/"));
    let reference = caller.links.open(Purpose::Status, token.unwrap()).unwrap();
    assert_eq!((reference.subject, reference.user), (message.subject, Some("u1".into())));
    assert_eq!((reference.attempt, reference.target.channel), (3, Channel::Sms));
    assert_eq!(reference.target.address_hash, Digest::of_address(&sent["To"]));
}

#[tokio::test]
async fn a_messaging_service_with_no_public_url_is_untracked_and_counted_here() {
    let rig = Rig::start();
    let service = rig.sandbox.twilio().messaging_service_sid;
    let twilio = rig.account(Twilio).with(json!({"from": service}));
    twilio.follow(Rule::new(raw(201, r#"{"sid": "SM1", "num_segments": "0"}"#)));
    let mut message = twilio.message(json!({"title": "other", "body": "a".repeat(307)}));
    message.expires_at = Millis::now() + Duration::from_hours(24);
    let mut caller = Caller { links: Links::new([0; 32], None), ..twilio.caller() };
    let expected =
        Acceptance { provider_id: Some("SM1".into()), delivery_tracked: false, segments: Some(3) };
    assert_eq!(caller.send_all(&message).await, [Verdict::Accepted(expected)]);
    assert_eq!(
        json!(form(&rig.last())),
        json!({"To": twilio.address(0), "MessagingServiceSid": service, "Body": "a".repeat(307),
            "ValidityPeriod": "36000"})
    );
}

#[tokio::test]
async fn wrong_content_and_settings_are_named() {
    let rig = Rig::start();
    let twilio = rig.account(Twilio);
    twilio.arrival(&twilio.message(json!({"body": "đ".repeat(1600)}))).await;
    twilio.assert_objections(&[
        (json!({"body": "a".repeat(1601)}), "1601 characters"),
        (json!({"data": {"k": "v"}}), "needs `sms`"),
        (json!({"body": "b", "silent": true}), "never silent"),
    ]);
    twilio.assert_unopenable(&[
        (json!({"account_sid": "AC1/../2"}), "`account_sid`"),
        (json!({"endpoint": "http://127.0.0.1:1"}), "https://"),
    ]);
    twilio.with(json!({"auth_token": "hunter2"})).assert_check_fails("20003").await;
    let stranger = twilio.with(json!({"from": "+15005550007"}));
    assert_eq!(stranger.caller().send_one().await, misconfigured("21606"));
}

#[tokio::test]
async fn answers() {
    let cases = [
        each(400, "21610", |it| Verdict::Stopped(Fault::new(Reason::SmsStop, it))),
        each(400, "21211 21614 21635", gone),
        each(400, "21408 21608", bad_address),
        each(400, "21612 30004 30005 30006", unusable),
        each(400, "21617", too_large),
        each(400, "21602 30007 99999", bad_payload),
        each(400, "30002 21212 21606 21609 21701 30034", misconfigured),
        each(401, "20003", misconfigured),
        each(404, "20404", misconfigured),
        each(429, "20429", |it| throttle(it, 1)),
        each(400, "30001", |it| throttle(it, 1)),
        each(500, "20500", server_error),
        vec![(after(7, status(429)), throttle("20429", 7))],
    ];
    Rig::start().account(Twilio).assert_verdicts(cases.concat()).await;
}
