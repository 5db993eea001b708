use apache_avro::types::Value as Avro;
use serde_json::{Value, json};

use super::*;
use crate::{Millis, Outcome, Reason, Status, Subject};

type RequestReader = Reader<SendRequest>;

fn datum(schema: &str, record: &Value) -> Vec<u8> {
    LazyLock::force(&SEND_REQUEST_SCHEMA);
    let schema = Schema::parse_str(schema).unwrap();
    let value = Avro::try_from(record.clone()).unwrap().resolve(&schema).unwrap();
    GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(value).unwrap()
}

fn full_request() -> Value {
    json!({
        "id": "a", "service": "s", "category": "c", "channels": ["push", "sms"], "ttl": "5m",
        "template": "t", "vars": {"name": "An"},
        "send_at": "2030-01-01T00:00:00Z",
        "to": {"user": "u", "apns": ["ab"], "sms": "+84901234567", "webpush": ["{\"endpoint\":\"e\"}"],
               "registered_at": "2029-01-01T00:00:00Z"},
        "content": {"title": "t", "data": {"k": "v"}, "badge": 3, "apns": "{\"payload\":{}}",
                    "html": "<p>h</p>", "sms": "s", "wns": "{}", "webpush": "{}", "email": "{}"}
    })
}

#[test]
fn avro_and_json_give_the_same_request() {
    let mut reader = RequestReader::new(SEND_REQUEST).unwrap();
    let read = reader.read(&datum(SEND_REQUEST, &full_request())).unwrap();
    assert_eq!(read, serde_json::from_value(full_request()).unwrap());
    assert!(!reader.needs_resolving);
}

#[test]
fn avro_and_json_give_the_same_contact_update() {
    let update = json!({"user": "u", "replace": true, "remove": ["sms"], "fcm": ["t"],
        "devices": [{"channel": "apns", "address": "ab", "app": "rider"}], "locale": "vi",
        "registered_at": "2029-01-01T00:00:00Z"});
    let mut reader = Reader::<ContactUpdate>::new(CONTACT).unwrap();
    let read = reader.read(&datum(CONTACT, &update)).unwrap();
    assert_eq!(read, serde_json::from_value(update).unwrap());
    assert!(!reader.needs_resolving);
}

#[test]
fn a_newer_writer_schema_resolves() {
    let mut schema: Value = serde_json::from_str(SEND_REQUEST).unwrap();
    let added = json!({"name": "later", "type": {"type": "array", "items": "int"}, "default": [1]});
    schema["fields"].as_array_mut().unwrap().insert(1, added);
    let schema = schema.to_string();
    let read = RequestReader::new(&schema).unwrap().read(&datum(&schema, &full_request()));
    assert_eq!(read.unwrap(), serde_json::from_value(full_request()).unwrap());
}

#[test]
fn an_older_writer_schema_resolves() {
    let schema = json!({"type": "record", "name": "SendRequest", "fields": [
        {"name": "service", "type": "string"}, {"name": "id", "type": "string"},
        {"name": "category", "type": "string"},
        {"name": "to", "type": {"type": "record", "name": "To", "fields": [{"name": "user", "type": "string"}]}},
    ]})
    .to_string();
    let record = json!({"id": "a", "service": "s", "category": "c", "to": {"user": "u"}});
    let read = RequestReader::new(&schema).unwrap().read(&datum(&schema, &record));
    assert_eq!(read.unwrap(), serde_json::from_value(record).unwrap());
}

#[test]
fn a_bad_value_is_named() {
    let mut request = full_request();
    request["ttl"] = json!("soon");
    let read =
        Reader::<SendRequest>::new(SEND_REQUEST).unwrap().read(&datum(SEND_REQUEST, &request));
    assert_eq!(read.unwrap_err().field, "ttl");
}

#[test]
fn every_truncation_is_refused() {
    let whole = datum(SEND_REQUEST, &full_request());
    let mut reader = RequestReader::new(SEND_REQUEST).unwrap();
    for length in 0..whole.len() {
        assert!(reader.read(&whole[..length]).is_err(), "cut at {length}");
    }
}

#[test]
fn a_recursive_writer_schema_is_refused() {
    let schema = r#"{"type":"record","name":"R","fields":[{"name":"next","type":["null","R"]}]}"#;
    assert!(RequestReader::new(schema).is_err());
}

#[test]
fn a_receipt_has_the_same_fields_in_avro_and_json() {
    let outcome = Outcome::new(Some("u".into()), Status::Failed, Some(Reason::Timeout), Millis(5));
    // No two are alike, since they are written by their places.
    let receipt = Receipt {
        service: "service".into(),
        id: "id".into(),
        campaign: Some("campaign".into()),
        category: "category".into(),
        channel: Some(crate::Channel::Sms),
        provider: Some("provider".into()),
        address_hash: Some("hash".into()),
        detail: Some("detail".into()),
        attempt: 3,
        provider_id: Some("provider id".into()),
        segments: Some(2),
        until: Some(Millis(6)),
        ..Receipt::new(&Subject::default(), outcome)
    };
    let bytes = ReceiptWriter::new(7).write(&receipt);
    let (id, mut datum) = unframe(&bytes).unwrap();
    let reader = GenericDatumReader::builder(&RECEIPT_SCHEMA).build().unwrap();
    let read = Value::try_from(reader.read_value(&mut datum).unwrap()).unwrap();
    let mut expected = serde_json::to_value(&receipt).unwrap();
    (expected["at"], expected["until"]) = (json!(5), json!(6));
    assert_eq!((id, read), (7, expected));
}
