//! Avro records, and the writer schemas that they name.

use std::fmt::Debug;

use apache_avro::{Schema, types::Value as Avro, writer::datum::GenericDatumWriter};
use bellwire_harness::{fuzz, mutations};
use bellwire_schemas::{
    SendRequest,
    avro::{CONTACT, Incoming, Reader, SEND_REQUEST},
    contact::ContactUpdate,
};
use serde_json::{Value, json};

use crate::{bounded, held_within_bounds, records};

fn datum(schema: &str, record: &Value) -> Vec<u8> {
    // The first use of the library settles its limits.
    SendRequest::schema();
    let schema = Schema::parse_str(schema).unwrap();
    let value = Avro::try_from(record.clone()).unwrap().resolve(&schema).unwrap();
    GenericDatumWriter::builder(&schema).build().unwrap().write_value_to_vec(value).unwrap()
}

fn record(name: &str, fields: Value) -> Value {
    json!({"type": "record", "name": name, "fields": fields})
}

fn array(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

/// The least of a send request, and then these fields.
fn request_with(more: impl IntoIterator<Item = Value>) -> String {
    let to = record("To", json!([{"name": "user", "type": ["null", "string"]}]));
    let known = ["id", "service", "category"].map(|name| json!({"name": name, "type": "string"}));
    let fields = known.into_iter().chain([json!({"name": "to", "type": to})]).chain(more);
    record("SendRequest", fields.collect()).to_string()
}

/// What the fields of [`request_with`] take.
const LEAST: &[u8] = b"\x02a\x02s\x02c\x02\x02u";

fn fuzz_records<R: Incoming + PartialEq + Debug>(schema: &str, corpus: &[Value]) {
    let data: Vec<_> = corpus.iter().map(|record| datum(schema, record)).collect();
    let mut reader = Reader::<R>::new(schema).unwrap();
    for (datum, json) in data.iter().zip(corpus) {
        assert_eq!(reader.read(datum).unwrap(), serde_json::from_value(json.clone()).unwrap());
    }
    fuzz(&data, 1500, |input| {
        held_within_bounds(input, || reader.skim(input));
        held_within_bounds(input, || reader.read(input)).is_ok()
    });
}

/// The decoder regrows an array for each block, which the counter takes for a new allocation.
#[test]
fn an_array_of_one_item_blocks_is_read_in_little_memory() {
    let schema = request_with([json!({"name": "extra", "type": array(json!("long"))})]);
    let datum = [LEAST, &b"\x02\x00".repeat(5000), b"\x00"].concat();
    let mut reader = Reader::<SendRequest>::new(&schema).unwrap();
    assert_eq!(held_within_bounds(&datum, || reader.read(&datum)).unwrap().id, "a");
}

#[test]
fn damaged_records_are_refused_or_read() {
    fuzz_records::<SendRequest>(SEND_REQUEST, &records::requests());
    fuzz_records::<ContactUpdate>(CONTACT, &records::updates());
}

#[test]
fn a_damaged_writer_schema_is_refused_or_safe_to_read_with() {
    let every_kind = request_with([
        json!({"name": "e", "type": {"type": "enum", "name": "E", "symbols": ["A"], "default": "A"}}),
        json!({"name": "f", "type": {"type": "fixed", "name": "n.F", "size": 1, "aliases": ["G"]}}),
        json!({"name": "d", "type": {"type": "bytes", "logicalType": "decimal", "precision": 4}}),
        json!({"name": "l", "type": array(array(json!(["null", "To", "n.F", "double"])))}),
        json!({"name": "vars", "type": {"type": "map", "values": ["string", "long"]}, "default": {}}),
    ]);
    let valid = [
        [LEAST, b"\x00f\x02\x01\x02\x04\x00\x04f\x00\x00\x02\x02k\x00\x02v\x00"].concat(),
        datum(SEND_REQUEST, &records::requests()[1]),
    ];
    let mut damaged = std::iter::repeat_with(|| mutations(&valid, 1000)).flatten();
    fuzz(&[&every_kind, SEND_REQUEST], 1000, |input| {
        let text = String::from_utf8_lossy(input);
        let Ok(mut reader) = bounded(input, || Reader::<SendRequest>::new(&text)) else {
            return false;
        };
        let data = valid.iter().cloned().chain(damaged.by_ref().take(2));
        let read = data.filter(|datum| {
            held_within_bounds(datum, || reader.skim(datum));
            held_within_bounds(datum, || reader.read(datum)).is_ok()
        });
        read.count() > 0
    });
}

/// Records `R1` to `R{count}`, each made of `width` of the one before.
fn chain(count: usize, width: usize, first: Value) -> Vec<Value> {
    let link = |n: usize| {
        let part =
            |at| json!({"name": format!("p{at}"), "type": format!("R{}", n - 1), "default": {}});
        record(&format!("R{n}"), (0..width).map(part).collect())
    };
    let types = [record("R0", first)].into_iter().chain((1..=count).map(link));
    types.zip(0..).map(|(it, n)| json!({"name": format!("f{n}"), "type": it})).collect()
}

#[test]
fn writer_schemas_that_would_exhaust_the_stack_or_the_memory_are_refused() {
    let field = |it: Value| vec![json!({"name": "extra", "type": it})];
    let long = "n".repeat(50_000);
    let itself = json!([{"name": "next", "type": "Loop", "default": {}}]);
    let cases = [
        (field(json!({"type": "fixed", "name": "F", "size": 1_u64 << 60})), "fixed type"),
        (field(array(array(json!("null")))), "a few bytes"),
        (field(array(record("Empty", json!([])))), "a few bytes"),
        (field(array(record("Wordy", json!([{"name": long, "type": "int"}])))), "a few bytes"),
        (field(array(json!({"type": "enum", "name": "E", "symbols": [long]}))), "a few bytes"),
        (field(record("Loop", itself)), "in itself"),
        (chain(40, 2, json!([])), "too many parts"),
        (chain(1500, 1, json!([])), "too deep"),
        (field(json!({"type": "int", "doc": long.repeat(6)})), "longer than"),
    ];
    for (fields, cause) in cases {
        let text = request_with(fields);
        let refusal = bounded(text.as_bytes(), || Reader::<SendRequest>::new(&text)).err();
        assert!(refusal.as_ref().is_some_and(|it| it.problem.contains(cause)), "{refusal:?}");
    }
}

#[test]
fn a_wide_but_ordinary_writer_schema_is_read() {
    let optional = |n| json!({"name": format!("a_rather_long_name_{n}"), "type": ["null", "long"]});
    let line = record("Line", (0..200).map(optional).collect());
    let text = request_with([
        json!({"name": "nothing", "type": "null"}),
        json!({"name": "lines", "type": array(json!(["null", line]))}),
        json!({"name": "app", "type": {"type": "string", "logicalType": "uuid"}}),
    ]);
    let app = "00000000-0000-4000-8000-000000000000";
    let datum = [LEAST, b"\x02\x00\x00\x48", app.as_bytes()].concat();
    assert_eq!(Reader::<SendRequest>::new(&text).unwrap().read(&datum).unwrap().app.unwrap(), app);
}

#[test]
fn a_reader_frees_its_schema() {
    SendRequest::schema();
    let make = || drop(Reader::<SendRequest>::new(SEND_REQUEST).unwrap());
    make();
    // A regex in the parser keeps a cache or two.
    let kept = allocation_counter::measure(|| (0..100).for_each(|_| make())).bytes_current;
    assert!(kept < 500_000, "{kept}");
}
