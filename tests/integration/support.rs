//! What most scenarios use.

pub use std::time::{Duration, Instant};
use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub use bellwire_harness::*;
pub use bellwire_sandbox::{
    Action, Answer, Behaviour, Fault, Outcome,
    Provider::{Apns, Fcm},
    Rule,
};
pub use bellwire_schemas::{Lane, Millis, Notification, Reason, Receipt, Status};
pub use serde_json::{Value, json};

/// A file of the project, by its path from the root.
pub fn project_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A script of `examples/python`, pointed at the rig's topics and the real registry.
pub fn python(rig: &Rig, script: &str) -> Command {
    let Kafka { brokers, registry, prefix, .. } = rig.kafka();
    let mut command = Command::new(test_variable("PYTHON"));
    command.arg(project_file("examples/python").join(script));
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

/// The phone number of person `number`.
pub fn phone(number: u64) -> String {
    format!("+849{number:08}")
}

pub fn mailbox(number: u64) -> String {
    format!("u{number}@example.org")
}

/// An `order_update` to one address on one channel, in place of the APNs token.
pub fn order_to(number: u64, channel: &str, address: impl serde::Serialize) -> Request {
    Request::order(number).with("to.apns", json!([])).with(&format!("to.{channel}"), address)
}

/// Adds the sandbox's relay as `mail`, and sends `order_update` by it.
pub fn by_mail(rig: &mut Rig) -> &mut Rig {
    rig.configure(&rig.sandbox.smtp().toml("mail"))
        .configure("[categories.order_update]\nchannels = ['email']\ntransactional = true")
}

/// Stages and fires the campaign `spring`, of `order_update`s.
#[track_caller]
pub fn fire_spring(rig: &Rig, node: &Node, csv: &str, rate: &str) {
    std::fs::write(rig.folder().join("spring.csv"), csv).unwrap();
    let create = "campaign create spring --service orders --category order_update --title Hello \
                  --body Spring --audience spring.csv --rate";
    node.cli(&create.split(' ').chain([rate]).collect::<Vec<_>>()).success();
    node.cli(&["campaign", "fire", "spring"]).success();
}

/// The sandbox accepted each of these addresses once, and no other.
#[track_caller]
pub fn assert_once_each(accepted: Vec<String>, expected: impl IntoIterator<Item = String>) {
    let mut both = [accepted, expected.into_iter().collect()];
    both.iter_mut().for_each(|addresses| addresses.sort());
    assert_eq!(both[0], both[1]);
}

/// Waits until `/metrics` has the line, such as `provider_down{provider="ios"} 1`.
#[track_caller]
pub fn await_metric(node: &Node, line: &str) {
    let line = format!("bellwire_{line}");
    eventually(&line, || node.get("/metrics").text.lines().any(|it| it == line));
}

/// Waits until an error with all of these words is logged.
#[track_caller]
pub fn await_alert(node: &Node, words: &[&str]) {
    let is_alert = |line: &str| line.contains("ERROR") && words.iter().all(|it| line.contains(it));
    eventually(&format!("an alert with {words:?}"), || node.process.stderr().lines().any(is_alert));
}
