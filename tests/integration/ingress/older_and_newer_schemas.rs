//! Writers' schemas with fewer or more fields than Bellwire's resolve.

use crate::support::*;

scenario!(both_resolve on kafka);

fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "namespace": "bellwire", "fields": fields})
}

fn older() -> Value {
    let to = json!([
        {"name": "apns", "type": {"type": "array", "items": "string"}},
        {"name": "user", "type": "string"},
    ]);
    let content = json!([{"name": "title", "type": "string"}, {"name": "body", "type": "string"}]);
    let fields = json!([
        {"name": "service", "type": "string"},
        {"name": "id", "type": "string"},
        {"name": "category", "type": "string"},
        {"name": "to", "type": record("To", to)},
        {"name": "content", "type": record("Content", content)},
    ]);
    record("SendRequest", fields)
}

fn newer() -> Value {
    let mut schema: Value = serde_json::from_str(bellwire_schemas::avro::SEND_REQUEST).unwrap();
    let added = json!({"name": "trace", "type": ["null", "string"], "default": null});
    for fields in ["/fields/3/type/fields", "/fields/4/type/fields", "/fields"] {
        schema.pointer_mut(fields).unwrap().as_array_mut().unwrap().insert(1, added.clone());
    }
    schema
}

fn both_resolve(rig: &mut Rig) {
    let _node = rig.serve();
    let traced =
        |n| Request::order(n).with("trace", "t").with("to.trace", "t").with("content.trace", "t");
    // A topic each, since the registry judges compatibility by topic.
    let writers = [
        ("normal", older(), requests(0..2, Request::order)),
        ("bulk", newer(), requests(2..4, traced)),
    ];
    for (lane, schema, requests) in writers {
        let path = rig.folder().join("writer.avsc");
        std::fs::write(&path, schema.to_string()).unwrap();
        send_avro(rig, &["--lane", lane, "--schema", path.to_str().unwrap()], &requests);
    }

    let receipts = rig.kafka().await_settled(4);
    assert_eq!(receipts.summary(), "4 accepted");
    rig.assert_accepted_once(0..4);
    for n in 0..4 {
        assert!(rig.sandbox.received_by(&token(n))[0].body.contains(&format!("Message {n}")));
        assert_eq!(receipts.of(&format!("n{n}"))[0].user, Some(format!("u{n}").into()));
    }
}
