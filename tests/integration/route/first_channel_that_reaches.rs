//! A person gets a message on the first channel that can reach them, not on all.

use crate::support::*;

scenario!(in_order);

fn in_order(rig: &mut Rig) {
    // No provider serves SMS here.
    let node = rig.set("categories.order_update.channels", vec!["sms", "fcm", "apns"]).serve();
    let everywhere =
        |n| Request::order(n).with("to.fcm", [fcm_token(n)]).with("to.sms", "+12025550100");
    node.suppress(json!({"user": "u2", "channel": "fcm"}));
    node.send([
        everywhere(0),
        Request::order(1),
        everywhere(2),
        everywhere(3).with("channels", ["apns", "fcm"]),
        everywhere(4).with("channels", ["sms"]),
        everywhere(5).with("category", "promotion"),
    ]);
    node.post("/v1/notifications", everywhere(6).with("channels", ["email"])).expect(403);

    let receipts = node.await_settled(8);
    assert_eq!(receipts.of("n2").story(), ["suppressed opted_out", "accepted"]);
    assert_eq!(receipts.of("n4").story(), ["rejected no_provider"]);
    let mut accepted = rig.accepted();
    accepted.sort();
    assert_eq!(accepted, [token(1), token(2), token(3), token(5), fcm_token(0), fcm_token(5)]);
}
