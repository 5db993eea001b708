//! An audit passes when the log accounts for everything, and otherwise names what is missing.

use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
};

use super::kit::*;
use crate::campaigns::kit::{campaign, create, ending, people};

scenario!(accounts_for_every_kind);
scenario!(names_what_is_not_sent);
scenario!(fails_when_a_receipt_is_withheld on kafka);

#[track_caller]
fn gaps(node: &Node, flags: &str) -> (Vec<(Gap, u64)>, Vec<String>) {
    let report: AuditReport =
        serde_json::from_str(&command(node, &format!("audit --json {flags}")).failure()).unwrap();
    let mut named: Vec<_> = report.named.iter().map(|it| it.id.to_string()).collect();
    named.sort();
    (report.missing.into_iter().collect(), named)
}

fn accounts_for_every_kind(rig: &mut Rig) {
    use Status::*;
    refuse_once(rig, [1]);
    let node = rig.serve();
    node.suppress(json!({"user": "u2"}));
    node.send(Request::order(3).with("send_at", seconds_from_now(3600)));
    node.send([0, 0, 1, 2].map(Request::order));
    node.send(Request::login_code(4));
    create(&node, "sale", &people(10..20), &[]);
    assert!(command(&node, "audit --campaign sale").failure().contains("not started"));
    campaign(&node, "fire sale");
    ending(&node, "sale");
    node.await_settled(15);
    let unreadable = u64::from(rig.deployment == Deployment::Kafka);
    if unreadable > 0 {
        rig.kafka().produce("send.bulk", [Letter::of("not JSON")]);
        rig.kafka().tap("dead").take(1);
    }

    let report = audited(&node, "");
    let counts = [(Accepted, 12), (Deferred, 1), (Failed, 1), (Suppressed, 1), (Duplicate, 1)];
    assert_eq!(report.by_status, counts.into());
    assert_eq!((report.taken_in, report.dead_letters), (16 + unreadable, unreadable));
    assert_eq!(report.receipts, 16);
    assert_eq!(audited(&node, "--campaign sale").taken_in, 10);
    assert_eq!(audited(&node, "--until 1h").taken_in, 0);
    assert!(command(&node, "audit").success().ends_with("everything is accounted for\n"));
}

fn names_what_is_not_sent(rig: &mut Rig) {
    let node = rig.node("a").roles("api").start();
    node.send(requests(0..2, Request::order));
    create(&node, "sale", &people(5..6), &[]);
    campaign(&node, "fire sale");
    let names = ["n0", "n1", "sale"].map(String::from).to_vec();
    assert_eq!(gaps(&node, ""), (vec![(Gap::NoOutcome, 3)], names));
    node.stop();

    let node = rig.node("a").roles("api,route").start();
    eventually("route", || {
        let rows: Vec<Backlog> = node.get("/v1/lag").expect(200).json();
        rows.iter().all(|row| row.stage != PipelineStage::Intake || row.notifications == 0)
    });
    assert!(gaps(&node, "").0.contains(&(Gap::Unsettled, 2)));
    node.stop();

    let node = rig.serve();
    node.await_settled(3);
    assert_eq!(audited(&node, "").by_status, [(Status::Accepted, 3)].into());
}

fn fails_when_a_receipt_is_withheld(rig: &mut Rig) {
    let node = rig.set("kafka.partitions", 1).node("a").roles("api,route,deliver").start();
    story_of(&node, Request::order(0), 1);

    // The receipts stage is made to begin after those outcomes.
    let (kafka, mut skip) = (rig.kafka(), TopicPartitionList::new());
    let group: BaseConsumer =
        kafka.client_config().set("group.id", kafka.topic("receipts")).create().unwrap();
    let topic = kafka.topic("outcomes.normal");
    let (_, end) = group.fetch_watermarks(&topic, 0, PATIENCE).unwrap();
    skip.add_partition_offset(&topic, 0, Offset::Offset(end)).unwrap();
    group.commit(&skip, CommitMode::Sync).unwrap();
    let _receipts = rig.node("b").roles("receipts").start();
    node.send(requests(1..10, Request::order));
    kafka.await_settled(9);

    assert_eq!(gaps(&node, ""), (vec![(Gap::NoReceipt, 1)], vec!["n0".into()]));
    let words = command(&node, "audit").failure();
    assert!(words.contains("orders/n0 to u0 (send.normal, partition 0, offset 0)"), "{words}");
}
