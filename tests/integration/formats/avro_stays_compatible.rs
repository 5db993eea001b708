//! Apache Avro's own checker, in Python, passes each schema both ways against every kept version.

use std::{fs, process::Command};

use bellwire_schemas::avro::{CONTACT, RECEIPT, SEND_REQUEST};

use crate::support::*;

fn objections(one: &str, other: &str) -> String {
    let mut python = Command::new(test_variable("PYTHON"));
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/integration/formats/compatible.py");
    run(python.args([script, one, other]), "").success()
}

#[test]
fn kept_formats_of_avro() {
    let schemas = [("send_request", SEND_REQUEST), ("contact", CONTACT), ("receipt", RECEIPT)];
    for (name, today) in schemas {
        for kept in kept_texts(&format!("{name}.avsc"), || today.to_owned()) {
            assert_eq!(objections(&kept, today), "", "{name}.avsc");
        }
    }
    let files = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/schemas")).unwrap().flatten();
    let files = files.filter(|it| it.path().extension().is_some_and(|it| it == "avsc"));
    assert_eq!(files.count(), schemas.len(), "a schema is not checked");
}

#[test]
fn a_field_without_a_default_can_neither_come_nor_go() {
    let mut wider: Value = serde_json::from_str(RECEIPT).unwrap();
    wider["fields"].as_array_mut().unwrap().push(json!({"name": "cost", "type": "int"}));
    let wider = wider.to_string();
    assert_eq!([objections(RECEIPT, &wider), objections(&wider, RECEIPT)], ["cost\n"; 2]);
}
