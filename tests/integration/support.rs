//! What most scenarios use.

pub use std::time::{Duration, Instant};
use std::{path::Path, process::Command};

pub use bellwire_harness::*;
pub use bellwire_sandbox::{
    Action, Answer, Behaviour, Fault, Outcome,
    Provider::{Apns, Fcm},
    Rule,
};
pub use bellwire_schemas::{Lane, Millis, Notification, Reason, Receipt, Status};
pub use serde_json::{Value, json};

/// A script of `examples/python`, pointed at the rig's topics and the real registry.
pub fn python(rig: &Rig, script: &str) -> Command {
    let Kafka { brokers, registry, prefix, .. } = rig.kafka();
    let mut command = Command::new(test_variable("PYTHON"));
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/python").join(script));
    command.args(["--brokers", brokers, "--registry", registry, "--prefix", prefix]);
    command
}

/// Produces Avro with `send.py`.
#[track_caller]
pub fn send_avro(rig: &Rig, options: &[&str], requests: &[Request]) {
    run(python(rig, "send.py").args(options), &ndjson(requests)).success();
}

pub fn ndjson(requests: &[Request]) -> String {
    requests.iter().map(|request| format!("{}\n", request.0)).collect()
}

/// Negative for the past.
pub fn seconds_from_now(seconds: i64) -> Millis {
    Millis(Millis::now().0 + seconds * 1000)
}

/// When each request for the address reached the sandbox.
pub fn arrivals(rig: &Rig, address: &str) -> Vec<Millis> {
    let received = rig.sandbox.received_by(address);
    received.iter().map(|request| Millis(request.arrived_at_us as i64 / 1000)).collect()
}

/// Sends a request with a new id, and gives its story once it has this many final receipts.
#[track_caller]
pub fn story_of(node: &Node, request: Request, endings: usize) -> Vec<String> {
    let id = request.0["id"].as_str().unwrap();
    node.send(&request);
    node.await_receipts(|all| all.of(id).settled() >= endings).of(id).story()
}

/// Removes all that a stopped node kept on its disk, if Kafka holds the truth.
pub fn lose_disk(rig: &Rig, node: &str) {
    if rig.deployment == Deployment::Kafka {
        std::fs::remove_dir_all(rig.data_dir(node)).unwrap();
    }
}
