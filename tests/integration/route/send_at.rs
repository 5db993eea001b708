//! A scheduled request waits for its time, over a restart too.

use crate::support::*;

scenario!(waits);

fn waits(rig: &mut Rig) {
    let node = rig.serve();
    let due = seconds_from_now(4);
    let at = |n, time: Millis| Request::order(n).with("send_at", time);
    node.send([
        at(0, due),
        at(0, due),
        at(1, seconds_from_now(3600)),
        at(2, seconds_from_now(-5)),
        at(3, seconds_from_now(-60)).with("ttl", "30s"),
    ]);
    node.await_receipts(|all| ["n0", "n1"].iter().all(|id| !all.of(id).is_empty()));
    node.stop();
    lose_disk(rig, "a");

    let node = rig.serve();
    let receipts = node.await_settled(4);
    assert_eq!(receipts.of("n0").endings(), "1 accepted, 1 duplicate");
    assert_eq!(receipts.of("n1").story(), ["deferred scheduled"]);
    assert_eq!(receipts.of("n3").story(), ["expired lifetime_over"]);
    rig.assert_accepted_once([0, 2]);
    assert!(arrivals(rig, &token(0))[0] >= due);
}
