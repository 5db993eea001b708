//! The next channel is used when the first has no live address, or all its addresses fail for good.

use super::setup::*;
use crate::support::*;

scenario!(no_live_address on embedded);
scenario!(once_every_device_has_failed_and_over_a_crash);
scenario!(unless_switched_off on embedded);

fn with_dead_token(number: u64) -> Request {
    order_to(number, "sms", phone(number)).with("to.apns", [dead_token(0)])
}

fn no_live_address(rig: &mut Rig) {
    let node = push_then_sms(rig).serve();
    node.send([order_to(1, "sms", phone(1)), with_dead_token(2)]);
    assert_eq!(endings(&node, "n1", 1), ["sms accepted"]);
    assert_eq!(endings(&node, "n2", 2), ["apns failed", "sms accepted"]);
    node.send(with_dead_token(3));
    assert_eq!(endings(&node, "n3", 2), ["apns suppressed", "sms accepted"]);
    let waited = run(
        &mut node.command(&["send", "-", "--wait"]),
        &ndjson(&[with_dead_token(4).with("to.apns", [dead_token(4)])]),
    );
    assert!(waited.success().contains("accepted"));
    assert_once_each(rig.accepted(), (1..=4).map(phone));
}

fn once_every_device_has_failed_and_over_a_crash(rig: &mut Rig) {
    rig.script(Fcm, Behaviour::rules([Rule::new(Answer::new(500, "INTERNAL"))]));
    let node = push_then_sms(rig).serve();
    let with_two =
        |n, fcm| with_dead_token(n).with("to.apns", [dead_token(n)]).with("to.fcm", [fcm]);
    node.send([with_two(1, "dead-too"), with_two(2, "alive")]);
    node.await_receipts(|all| all.count(Status::Failed) == 2 && all.count(Status::Deferred) == 2);
    // Its fallback shows that route has read outcomes which came after those failures.
    node.send(with_dead_token(3).with("to.user", "u1"));
    endings(&node, "n3", 2);
    assert_eq!(rig.accepted(), [phone(3)]);
    node.kill();
    lose_disk(rig, "a");

    rig.heal();
    let node = rig.serve();
    assert_eq!(endings(&node, "n1", 3), ["apns failed", "fcm failed", "sms accepted"]);
    assert_eq!(endings(&node, "n2", 2), ["apns failed", "fcm accepted"]);
    assert_once_each(rig.accepted(), [phone(1), "alive".into(), phone(3)]);
}

fn unless_switched_off(rig: &mut Rig) {
    let node = push_then_sms(rig).set("categories.order_update.fallback", false).serve();
    node.send(with_dead_token(1));
    assert_eq!(endings(&node, "n1", 1), ["apns failed"]);
    // An address that is already known to be dead is still passed over.
    node.send(with_dead_token(2));
    assert_eq!(endings(&node, "n2", 2), ["apns suppressed", "sms accepted"]);
    node.stop();
    assert_eq!(rig.accepted(), [phone(2)]);
}
