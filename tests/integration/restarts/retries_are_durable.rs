//! Messages that wait for a retry outlast a crash, and on Kafka the loss of the disk.

use crate::support::*;

scenario!(over_a_crash);

fn over_a_crash(rig: &mut Rig) {
    rig.script(Apns, Behaviour::rules([Rule::new(Answer::new(500, "InternalServerError"))]));
    let node = rig.serve();
    node.send(requests(0..10, Request::order));
    node.await_receipts(|all| all.count(Status::Deferred) == 10);
    node.kill();
    lose_disk(rig, "a");

    let node = rig.node("a").start_unready();
    rig.heal();
    let receipts = node.await_settled(10);
    assert_eq!(receipts.summary(), "10 accepted, 10 deferred provider_error");
    assert!(receipts.iter().all(|it| it.status == Status::Deferred || it.attempt > 1));
    assert_eq!(rig.sandbox.counters().apns.distinct_addresses, 10);
}
