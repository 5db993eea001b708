//! The contacts topic takes JSON and Avro in any order, and what it cannot read goes to `dead`.

use super::common::*;

scenario!(late_repeated_and_bad on kafka);

fn late_repeated_and_bad(rig: &mut Rig) {
    let (node, kafka) = (rig.serve(), rig.kafka());
    let aged = |update: Value, age: i64| Letter {
        timestamp: Some(seconds_from_now(-age)),
        ..Letter::of(update.to_string())
    };
    let (old, new) = (
        aged(json!({"user": "an", "apns": [token(1), token(2)], "locale": "en"}), 60),
        aged(json!({"user": "an", "remove": [token(2)], "locale": "vi"}), 30),
    );
    // A writer's own smaller schema: `bo`, and a list that holds `fcm-1`.
    let schema = json!({"type": "record", "name": "ContactUpdate", "fields": [
        {"name": "user", "type": "string"},
        {"name": "fcm", "type": {"type": "array", "items": "string"}},
    ]});
    let id = kafka.register("contacts", &schema.to_string()).to_be_bytes();
    let avro = |datum: &[u8]| Letter::of([&[0][..], &id, datum].concat());
    let bad = [
        (Letter::of("{not json"), "unreadable"),
        (Letter { key: Some(b"an".into()), ..Letter::default() }, "unreadable"),
        (avro(b"\x04b"), "unreadable"),
        (aged(json!({"user": "an", "sms": "0901"}), 0), "invalid_request"),
    ];
    let letters = bad.iter().map(|(letter, _)| letter.clone());
    let letters = letters.chain([new, old.clone(), old, avro(b"\x04bo\x02\x0afcm-1\x00")]);
    kafka.produce("contacts", letters.map(|letter| letter.on_partition(2)));

    for (letter, (original, reason)) in kafka.tap("dead").take(bad.len()).iter().zip(&bad) {
        assert_eq!(letter.headers["bellwire.topic"], "contacts");
        assert_eq!(
            (&letter.value, &*letter.headers["bellwire.reason"]),
            (&original.value, *reason)
        );
    }
    eventually("the last update", || contacts(&node, "bo") == json!({"fcm": [fcm_token(1)]}));
    assert_eq!(contacts(&node, "an"), json!({"apns": [token(1)], "locale": "vi"}));

    kafka.produce("send.normal", [order_for("an", "a"), order_for("bo", "b")]);
    assert_eq!(kafka.await_settled(2).summary(), "2 accepted");
    let mut accepted = rig.accepted();
    accepted.sort();
    assert_eq!(accepted, [token(1), fcm_token(1)]);
}
