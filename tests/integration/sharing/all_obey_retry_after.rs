//! One worker is told to wait, and all do. Afterwards urgent goes first, and nothing is tried twice
//! but what was refused.

use super::kit::*;

scenario!(across_workers on kafka);

const WAIT_S: u64 = 8;

fn across_workers(rig: &mut Rig) {
    rig.set("providers.android.rate", "40/s").set("providers.android.partitions", 2);
    rig.set("providers.android.connections", 1).set("providers.android.timeout", "20s");
    let (node, _other) = (rig.serve(), rig.node("b").roles("deliver:android").start());
    let on_fcm = |make: fn(u64) -> Request| move |n| make(n).on_fcm(&[&token(n)]);
    node.send(requests(100..3000, on_fcm(Request::promotion)));
    eventually("both workers to send", || rig.sandbox.counters().fcm.connections >= 2);

    let quota = Answer { retry_after_s: Some(WAIT_S as u32), ..Answer::new(429, "QUOTA_EXCEEDED") };
    rig.script(Fcm, Behaviour::rules([Rule::new(quota).times(1)]));
    node.await_receipts(|all| all.count(Status::Deferred) == 1);
    node.send(requests(0..10, on_fcm(Request::login_code)));
    await_places(rig, 0..10);
    let refusal = rig.sandbox.received().into_iter().find(|it| !it.accepted()).unwrap();
    eventually("the retry", || rig.sandbox.received_by(&refusal.address).len() == 2);

    let received = rig.sandbox.received();
    let after = |seconds: u64| {
        let from = refusal.arrived_at_us + seconds * 1_000_000;
        &received[received.partition_point(|it| it.arrived_at_us < from)..]
    };
    assert_eq!(after(WAIT_S - 2).len(), after(WAIT_S).len(), "somebody did not wait");
    let last_code = after(WAIT_S).iter().rposition(|it| it.address < token(10));
    assert!(last_code.is_some_and(|place| place < 40), "{last_code:?}");
    assert_eq!(received.iter().filter(|it| !it.accepted()).count(), 1);
    assert_eq!(rig.sandbox.counters().fcm.repeated_addresses, 0);
}
