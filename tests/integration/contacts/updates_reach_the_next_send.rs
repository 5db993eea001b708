//! An acknowledged update is seen by the next request that names only the user, on any node.

use super::common::*;

scenario!(added_replaced_and_removed);

fn added_replaced_and_removed(rig: &mut Rig) {
    let node = rig.use_cql().serve();
    let other = (rig.deployment == Deployment::Kafka).then(|| rig.node("b").roles("api").start());
    let writer = other.as_ref().unwrap_or(&node);
    let send = |id, endings| story_of(&node, order_for("an", id), endings);

    assert_eq!(send("first", 1), ["rejected no_address"]);
    update(writer, "PUT", "an", json!({"apns": [token(1)], "email": "An@Example.com"}));
    assert_eq!(send("first", 2), ["rejected no_address", "accepted"]);
    assert_eq!(send("first", 3)[2], "duplicate");

    update(writer, "PATCH", "an", json!({"apns": [token(2)], "locale": "vi"}));
    let both = json!({"apns": [token(1), token(2)], "email": "an@example.com", "locale": "vi"});
    assert_eq!(contacts(&node, "an"), both);
    update(writer, "PATCH", "an", json!({"remove": [token(1), "email"]}));
    assert_eq!(contacts(&node, "an"), json!({"apns": [token(2)], "locale": "vi"}));
    let code = by_user(Request::login_code(0).with("to.user", "an"));
    assert_eq!(story_of(&node, code, 1), ["accepted"]);

    // A request with an address of its own goes there alone.
    assert_eq!(story_of(&node, Request::order(3).with("to.user", "an"), 1), ["accepted"]);

    // A scheduled one is looked up when its time comes.
    let soon = seconds_from_now(10);
    update(writer, "PUT", "bo", json!({"apns": [token(9)]}));
    node.send([
        order_for("an", "later").with("send_at", soon),
        order_for("bo", "never").with("send_at", soon),
    ]);
    update(writer, "PUT", "an", json!({"apns": [token(4)]}));
    update(writer, "PUT", "bo", json!({}));
    let receipts = node.await_settled(7);
    assert_eq!(receipts.of("later").story(), ["deferred scheduled", "accepted"]);
    node.await_status("orders", "never", Status::Rejected);
    assert!(arrivals(rig, &token(4))[0] >= soon);
    assert_eq!(contacts(&node, "an"), json!({"apns": [token(4)]}));
    rig.assert_accepted_once(1..=4);
}
