//! The people of a run, and the requests that name them.

use std::sync::LazyLock;

use apache_avro::{Schema, writer::datum::GenericDatumWriter};
use bellwire_harness::{fcm_token, token};
use bellwire_schemas::Lane;
use serde::Serialize;
use serde_json::{Value, json};

/// A service and one of its categories, from the harness's configuration.
#[derive(Clone, Copy, PartialEq)]
pub struct Origin {
    pub lane: Lane,
    pub service: &'static str,
    pub category: &'static str,
}

pub const LOGIN: Origin = Origin { lane: Lane::Urgent, service: "auth", category: "login_code" };
pub const ORIGINS: [Origin; 3] = [
    LOGIN,
    Origin { lane: Lane::Normal, service: "orders", category: "order_update" },
    Origin { lane: Lane::Bulk, service: "marketing", category: "promotion" },
];

#[derive(Serialize)]
pub struct To {
    pub user: String,
    apns: Vec<String>,
    fcm: Vec<String>,
}

impl To {
    pub fn person(number: usize) -> Self {
        let (mut apns, mut fcm) = (Vec::new(), Vec::new());
        match number % 2 {
            0 => apns.push(token(number as u64)),
            _ => fcm.push(fcm_token(number as u64)),
        }
        Self { user: format!("u{number}"), apns, fcm }
    }
}

/// The person behind a user id or an address.
pub fn number_in(name: &str) -> Option<usize> {
    name.trim_start_matches(|it: char| !it.is_ascii_digit()).parse().ok()
}

#[derive(Serialize)]
struct Content {
    title: &'static str,
}

#[derive(Serialize)]
pub struct SendRequest {
    id: String,
    service: &'static str,
    category: &'static str,
    pub to: To,
    content: Content,
    pub ttl: Option<String>,
    pub send_at: Option<String>,
}

/// A producer's own schema, with only the fields that it uses. Every edition gets a new id from
/// the registry, and encodes alike.
pub fn schema(edition: Option<u64>) -> Value {
    let (list, maybe) = (json!({"type": "array", "items": "string"}), json!(["null", "string"]));
    let field = |name: &str, kind: &Value| json!({"name": name, "type": kind});
    let record = |name: &str, fields: &[Value]| json!({"type": "record", "name": name, "namespace": "bellwire", "fields": fields});
    let text = json!("string");
    let mut fields = vec![
        field("id", &text),
        field("service", &text),
        field("category", &text),
        field(
            "to",
            &record("To", &[field("user", &text), field("apns", &list), field("fcm", &list)]),
        ),
        field("content", &record("Content", &[field("title", &text)])),
        field("ttl", &maybe),
        field("send_at", &maybe),
    ];
    fields.extend(
        edition.map(|it| json!({"name": format!("e{it}"), "type": "null", "default": null})),
    );
    record("SendRequest", &fields)
}

impl SendRequest {
    pub fn new(number: usize, Origin { service, category, .. }: Origin) -> Self {
        let (id, to, content) =
            (format!("n{number}"), To::person(number), Content { title: "Hello" });
        Self { id, service, category, to, content, ttl: None, send_at: None }
    }

    pub fn avro(&self, schema_id: u32) -> Vec<u8> {
        static SCHEMA: LazyLock<Schema> =
            LazyLock::new(|| Schema::parse_str(&schema(None).to_string()).unwrap());
        static WRITER: LazyLock<GenericDatumWriter> =
            LazyLock::new(|| GenericDatumWriter::builder(&SCHEMA).build().unwrap());
        let mut bytes = [&[0][..], &schema_id.to_be_bytes()].concat();
        WRITER.write_ser(&mut bytes, self).unwrap();
        bytes
    }
}
