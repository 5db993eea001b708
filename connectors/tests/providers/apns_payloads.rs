//! What APNs receives for each kind of content.

use bellwire_sandbox::{Answer, Rule};
use bellwire_schemas::{Lane, Reason, Verdict};
use serde_json::json;

use crate::rig::*;

#[tokio::test]
async fn an_alert_carries_every_field() {
    let rig = Rig::start();
    let message = message(json!({
        "title": "Đã giao", "body": "\"1042\"\n", "badge": 3, "sound": "bell.caf",
        "image": "https://example.com/a.png", "data": {"order": "1042"},
    }));
    let verdicts = rig.apns().caller().send_all(&message).await;
    let received = rig.sandbox.received().remove(0);

    let provider_id = Some(received.reply_id.unwrap().into());
    assert_eq!(verdicts, [Verdict::accepted(provider_id)]);
    let aps = json!({
        "alert": {"title": "Đã giao", "body": "\"1042\"\n"},
        "badge": 3, "sound": "bell.caf", "mutable-content": 1,
    });
    assert_eq!(
        received.body.parse::<serde_json::Value>().unwrap(),
        json!({"aps": aps, "image": "https://example.com/a.png", "order": "1042"})
    );
    assert_eq!(
        json!(received.headers),
        json!({
            "apns-topic": rig.sandbox.apns().topic,
            "apns-push-type": "alert",
            "apns-priority": "10",
            "apns-expiration": (message.expires_at.0 / 1000).to_string(),
            "apns-collapse-id": message.collapse_id(),
        })
    );
}

#[tokio::test]
async fn push_type_and_priority_follow_the_content_and_the_lane() {
    let rig = Rig::start();
    let mut apns = rig.apns().caller();
    let wake = json!({"content-available": 1});
    let cases = [
        (Lane::Urgent, json!({"body": "b"}), json!({"alert": "b"}), "alert", "10"),
        (Lane::Bulk, json!({"title": "t"}), json!({"alert": {"title": "t"}}), "alert", "10"),
        (Lane::Normal, json!({"badge": 0}), json!({"badge": 0}), "alert", "10"),
        (Lane::Urgent, json!({"silent": true, "title": "t"}), wake.clone(), "background", "5"),
        (Lane::Normal, json!({"data": {"k": "v"}}), wake.clone(), "background", "5"),
        (Lane::Normal, json!({"apns": {"payload": {"aps": wake}}}), wake, "background", "5"),
    ];
    for (lane, content, aps, push_type, priority) in cases {
        let (received, body) = rig.arrival(&mut apns, &in_lane(lane, message(content))).await;
        assert_eq!(body["aps"], aps);
        assert_eq!(received.headers["apns-push-type"], push_type, "{aps}");
        assert_eq!(received.headers["apns-priority"], priority, "{aps}");
    }
}

#[tokio::test]
async fn any_collapse_key_gives_a_steady_collapse_id() {
    let rig = Rig::start();
    let mut apns = rig.apns().caller();
    let mut id_for = async |key: &str| {
        let message = message(json!({"title": "t", "collapse_key": key}));
        rig.arrival(&mut apns, &message).await.0.headers["apns-collapse-id"].clone()
    };
    assert_eq!(id_for("order-1042").await, "order-1042");
    for awkward in ["k".repeat(65), "a\r\nb: c".into(), "đơn hàng".into()] {
        assert_eq!(id_for(&awkward).await, id_for(&awkward).await);
        assert_ne!(id_for(&awkward).await, id_for(&format!("{awkward}2")).await);
    }
}

#[tokio::test]
async fn raw_fields_go_on_top() {
    let rig = Rig::start();
    let topic = format!("{}.voip", rig.sandbox.apns().topic);
    let message = message(json!({"title": "t", "sound": "s", "apns": {
        "headers": {
            "APNS-Topic": topic, "apns-push-type": "voip", "apns-expiration": 0,
            "apns-collapse-id": null,
        },
        "payload": {"aps": {"alert": {"subtitle": "u"}, "sound": null}, "call": {"id": 7}},
    }}));
    let (received, body) = rig.arrival(&mut rig.apns().caller(), &message).await;
    assert_eq!(body, json!({"aps": {"alert": {"title": "t", "subtitle": "u"}}, "call": {"id": 7}}));
    assert_eq!(
        json!(received.headers),
        json!({
            "apns-topic": topic, "apns-push-type": "voip", "apns-priority": "10",
            "apns-expiration": "0",
        })
    );
}

#[test]
fn content_that_would_change_the_request_itself_is_refused() {
    let rig = Rig::start();
    let (apns, topic) = (rig.apns().caller(), rig.sandbox.apns().topic);
    let header = |name: &str, value| json!({"title": "t", "apns": {"headers": {name: value}}});
    let cases = [
        (header("authorization", json!("bearer x")), "raw headers are"),
        (header(":path", json!("/3/device/00")), "raw headers are"),
        (header("connection", json!("close")), "raw headers are"),
        (header("content-length", json!(1)), "raw headers are"),
        (header("apns-id", json!("a\r\nb: c")), "short line"),
        (header("apns-id", json!("a".repeat(256))), "short line"),
        (header("apns-priority", json!([10])), "short line"),
        (header("apns-topic", json!("com.example.other")), "suffix"),
        (header("apns-topic", json!(format!("{topic}2"))), "suffix"),
        (header("apns-topic", json!(null)), "suffix"),
        (json!({"title": "t", "apns": {"aps": {}}}), "only `headers` and `payload`"),
        (json!({"title": "t", "apns": {"payload": "text"}}), "must be an object"),
        (json!({"title": "t", "data": {"aps": "mine"}}), "`aps`"),
        (json!({}), "no title"),
    ];
    for (content, cause) in cases {
        let fault = apns.objection(content);
        assert!(fault.reason == Reason::BadPayload && fault.detail.contains(cause), "{fault:?}");
    }
}

#[tokio::test]
async fn a_callers_own_topic_never_blames_the_settings() {
    let rig = Rig::start();
    let mut apns = rig.apns().caller();
    let topic = format!("{}.no such part", rig.sandbox.apns().topic);
    let message = message(json!({"title": "t", "apns": {"headers": {"apns-topic": topic}}}));
    assert_eq!(apns.send_all(&message).await, [bad_payload("BadTopic")]);

    let topic = format!("{}.voip", rig.sandbox.apns().topic);
    let message = self::message(json!({"title": "t", "apns": {"headers": {"apns-topic": topic}}}));
    for reason in ["TopicDisallowed", "DeviceTokenNotForTopic"] {
        rig.follow(Rule::new(Answer::new(400, reason)));
        assert_eq!(apns.send_all(&message).await, [bad_payload(reason)]);
    }
    rig.follow(Rule::new(Answer::new(403, "InvalidProviderToken")));
    assert_eq!(retry_reason(&apns.send_all(&message).await[0]), Some(Reason::ProviderError));
}

#[tokio::test]
async fn a_callers_push_type_that_the_topic_does_not_suit_never_blames_the_settings() {
    let rig = Rig::start();
    let message = message(json!({"title": "t", "apns": {"headers": {"apns-push-type": "voip"}}}));
    assert_eq!(rig.apns().caller().send_all(&message).await, [bad_payload("BadTopic")]);
}

#[tokio::test]
async fn the_size_limit_is_exact() {
    let rig = Rig::start();
    let mut apns = rig.apns().caller();
    let topic = format!("{}.voip", rig.sandbox.apns().topic);
    let voip = json!({"headers": {"apns-push-type": "voip", "apns-topic": topic}});
    for (raw, limit) in [(json!(null), 4096), (voip, 5120)] {
        let of_size = |size: usize| json!({"body": "x".repeat(size - r#"{"aps":{"alert":""}}"#.len()), "apns": raw});
        assert_eq!(rig.arrival(&mut apns, &message(of_size(limit))).await.0.body.len(), limit);
        assert_eq!(apns.objection(of_size(limit + 1)).reason, Reason::PayloadTooLarge);
    }
}

#[tokio::test]
async fn a_token_cannot_change_the_path() {
    let rig = Rig::start();
    let message = alerts(1).for_recipients(vec![recipient("../../other?x".into())]);
    let verdicts = rig.apns().caller().send_all(&message).await;
    assert!(matches!(&verdicts[0], Verdict::Refused(fault) if fault.reason == Reason::BadAddress));
    assert_eq!(rig.sandbox.counters().apns.requests, 0);
}
