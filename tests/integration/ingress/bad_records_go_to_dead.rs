//! A record that cannot be read or is not allowed becomes a dead letter, and the partition moves on.

use crate::support::*;

scenario!(with_reason_and_bytes on kafka);

fn framed(schema_id: u32, datum: &[u8]) -> Letter {
    Letter::of([&[0][..], &schema_id.to_be_bytes(), datum].concat())
}

fn with_reason_and_bytes(rig: &mut Rig) {
    let (_node, kafka) = (rig.serve(), rig.kafka());
    let ours = kafka.register("send.urgent", bellwire_schemas::avro::SEND_REQUEST);
    let foreign = kafka.register("other", r#""string""#);
    let code = Request::login_code;
    let bad = [
        (Letter::of(*b"\xff\xfegarbage"), "unreadable"),
        (Letter::of(""), "unreadable"),
        (Letter { key: Some(b"tombstone".into()), ..Letter::default() }, "unreadable"),
        (Letter::of("[".repeat(100_000)), "invalid_request"),
        (Letter::of([0, 0, 1]), "unreadable"),
        (framed(2_000_000_000, b"\x02a"), "unreadable"),
        (framed(u32::MAX, b"\x02a"), "unreadable"),
        (framed(ours, b"\x04n1\x08au"), "unreadable"),
        (framed(ours, b"\xfe\xff\xff\xff\xff\xff\xff\x7f"), "unreadable"),
        (framed(foreign, b"\x02a"), "unreadable"),
        (code(1).with("service", "marketing").into(), "not_allowed"),
        (code(2).with("category", "unheard_of").into(), "unknown_category"),
        (code(3).with("to.apns", ["not hex"]).into(), "invalid_request"),
        (code(4).with("content.titel", "x").into(), "invalid_request"),
        (code(5).with("content.body", "x".repeat(1_200_000)).into(), "payload_too_large"),
    ];
    let letters = bad.iter().map(|(letter, _)| letter.clone()).chain([code(6).into()]);
    kafka.produce("send.urgent", letters.map(|letter| letter.on_partition(1)));

    // One that waited for the registry may come after later ones.
    let mut dead = kafka.tap("dead").take(bad.len());
    dead.sort_by_key(|letter| letter.headers["bellwire.offset"].parse::<u64>().unwrap());
    for (offset, (letter, (original, reason))) in dead.iter().zip(&bad).enumerate() {
        let header = |name: &str| &*letter.headers[&format!("bellwire.{name}")];
        let origin = ["topic", "partition", "offset"].map(header);
        assert_eq!(origin, ["send.urgent", "1", &offset.to_string()]);
        assert_eq!(header("reason"), *reason, "{:?}", letter.headers);
        assert!((&letter.key, &letter.value) == (&original.key, &original.value), "at {offset}");
    }

    // Those that say whose they are get a receipt as well.
    let receipts = kafka.await_settled(6);
    for (id, (_, reason)) in ["n1", "n2", "n3", "n4", "n5"].into_iter().zip(&bad[10..]) {
        assert_eq!(receipts.of(id).story(), [format!("rejected {reason}")]);
    }
    rig.assert_accepted_once([6]);
}
