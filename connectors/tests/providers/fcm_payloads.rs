//! What FCM receives for each kind of content.

use std::time::Duration;

use bellwire_schemas::{Lane, Millis, Reason, Verdict};
use serde_json::{Value, json};

use crate::rig::*;

#[tokio::test]
async fn an_alert_carries_every_field_to_each_platform() {
    let rig = Rig::start();
    let mut fcm = rig.fcm().caller();
    let image = "https://example.com/a.png";
    let mut message = message(json!({
        "title": "Đã giao", "body": "\"1042\"\n", "badge": 3, "sound": "bell", "image": image,
        "data": {"order": "1042"},
    }));
    let now = Millis::now();
    (fcm.clock, message.expires_at) = (Some(now), now + Duration::from_secs(90));
    let verdicts = fcm.send_all(&message).await;
    let received = rig.sandbox.received().remove(0);

    let reply: Value = received.reply.unwrap().parse().unwrap();
    let provider_id = Some(reply["name"].as_str().unwrap().into());
    assert_eq!(verdicts, [Verdict::accepted(provider_id)]);
    let expected = json!({
        "token": device(0),
        "notification": {"title": "Đã giao", "body": "\"1042\"\n", "image": image},
        "data": {"order": "1042"},
        "android": {
            "priority": "HIGH",
            "ttl": "90s",
            "notification": {"tag": message.collapse_id(), "sound": "bell", "notification_count": 3},
        },
        "apns": {
            "headers": {
                "apns-push-type": "alert",
                "apns-priority": "10",
                "apns-expiration": (message.expires_at.0 / 1000).to_string(),
                "apns-collapse-id": message.collapse_id(),
            },
            "payload": {"aps": {"badge": 3, "sound": "bell", "mutable-content": 1}},
            "fcm_options": {"image": image},
        },
        "webpush": {"headers": {"TTL": "90", "Urgency": "high"}},
    });
    assert_eq!(received.body.parse::<Value>().unwrap(), json!({"message": expected}));
}

#[tokio::test]
async fn priority_and_display_follow_the_content_and_the_lane() {
    let rig = Rig::start();
    let mut fcm = rig.fcm().caller();
    let cases = [
        (Lane::Bulk, json!({"title": "t"}), true, "HIGH", "alert"),
        (Lane::Normal, json!({"fcm": {"notification": {"title": "t"}}}), true, "HIGH", "alert"),
        (Lane::Normal, json!({"badge": 1}), false, "HIGH", "alert"),
        (Lane::Normal, json!({"data": {"k": "v"}}), false, "NORMAL", "background"),
        (Lane::Urgent, json!({"silent": true, "title": "t"}), false, "HIGH", "background"),
    ];
    for (lane, content, shows, priority, push_type) in cases {
        let (_, body) = rig.arrival(&mut fcm, &in_lane(lane, message(content))).await;
        let sent = &body["message"];
        assert_eq!(sent.get("notification").is_some(), shows, "{sent}");
        assert_eq!(sent["android"].get("notification").is_some(), shows, "{sent}");
        assert_eq!(sent["android"]["priority"], priority, "{sent}");
        assert_eq!(sent["apns"]["headers"]["apns-push-type"], push_type, "{sent}");
        let wakes = sent["apns"]["payload"]["aps"]["content-available"] == 1;
        assert_eq!(wakes, push_type == "background", "{sent}");
    }
}

#[tokio::test]
async fn the_lifetime_is_what_remains_at_the_send_up_to_four_weeks() {
    let rig = Rig::start();
    let mut fcm = rig.fcm().caller();
    let message = message(json!({"title": "t"}));
    for (left_ms, ttl) in [(1999, "1s"), (-5000, "0s"), (100 * 86_400_000, "2419200s")] {
        fcm.clock = Some(Millis(message.expires_at.0 - left_ms));
        assert_eq!(rig.arrival(&mut fcm, &message).await.1["message"]["android"]["ttl"], ttl);
    }
}

#[tokio::test]
async fn raw_fields_go_on_top() {
    let rig = Rig::start();
    let mut fcm = rig.fcm().caller();
    let raw = json!({
        "android": {"ttl": "5s", "priority": null, "notification": {"channel_id": "orders"}},
        "webpush": {"headers": {"TTL": "7", "Urgency": null}, "fcm_options": {"link": "/orders"}},
        "apns": null,
        "data": {"more": "2"},
    });
    let content = json!({"title": "t", "collapse_key": "k", "data": {"one": "1"}, "fcm": raw});
    let expected = json!({
        "token": device(0),
        "notification": {"title": "t"},
        "data": {"one": "1", "more": "2"},
        "android": {
            "ttl": "5s", "collapse_key": "k", "notification": {"tag": "k", "channel_id": "orders"},
        },
        "webpush": {"headers": {"TTL": "7"}, "fcm_options": {"link": "/orders"}},
    });
    assert_eq!(rig.arrival(&mut fcm, &message(content)).await.1["message"], expected);

    // Every section that Bellwire writes is left empty.
    let raw = json!({
        "apns": null,
        "android": {"priority": null, "ttl": null},
        "webpush": {"headers": {"Urgency": null, "TTL": null}},
    });
    assert_eq!(
        rig.arrival(&mut fcm, &message(json!({"fcm": raw}))).await.1["message"],
        json!({"token": device(0), "android": {}, "webpush": {"headers": {}}})
    );

    let unknown = message(json!({"title": "t", "fcm": {"android": {"colour": "red"}}}));
    assert_eq!(fcm.send_all(&unknown).await, [bad_payload("INVALID_ARGUMENT message.android")]);
}

#[test]
fn content_that_names_another_target_or_a_reserved_key_is_refused() {
    let fcm = Rig::start().fcm().caller();
    let targets = ["token", "fid", "topic", "condition"];
    let cases = [
        (json!({"fcm": {"android": 1}}), "must be an object"),
        (json!({"data": {"from": "me"}}), "reserves"),
        (json!({"fcm": {"data": {"google.x": "1"}}}), "reserves"),
        (json!({}), "no title"),
    ];
    let targets = targets.map(|name| (json!({"title": "t", "fcm": {name: "x"}}), name));
    for (content, cause) in cases.into_iter().chain(targets) {
        let fault = fcm.objection(content);
        assert!(fault.reason == Reason::BadPayload && fault.detail.contains(cause), "{fault:?}");
    }
}

#[tokio::test]
async fn the_size_limit_counts_text_keys_and_values() {
    let rig = Rig::start();
    let mut fcm = rig.fcm().caller();
    let data = |size: usize| json!({"key": "\"".repeat(size - "title".len() - "key".len())});
    let plain = |size| json!({"title": "title", "data": data(size)});
    let raw = |size| json!({"title": "title", "fcm": {"data": data(size)}});
    for (fits, too_large) in [(plain(4096), plain(4097)), (raw(4096), raw(4097))] {
        assert_accepted(&fcm.send_all(&message(fits)).await);
        assert_eq!(fcm.objection(too_large).reason, Reason::PayloadTooLarge);
    }
    let huge = json!({"fcm": {"android": {"data": data(20_000)}}});
    assert_eq!(fcm.objection(huge).reason, Reason::PayloadTooLarge);
}

#[tokio::test]
async fn a_token_stays_text() {
    let rig = Rig::start();
    let token = r#"x","topic":"everyone"#;
    let message = alerts(1).for_recipients(vec![recipient(token.into())]);
    assert_eq!(rig.fcm().caller().send_all(&message).await, [bad_address("INVALID_ARGUMENT")]);
    assert_eq!(rig.sandbox.received()[0].address, token);
}
