//! Only the same service, id, category and recipient is a repeat, and a rejection uses up no id.

use crate::support::*;

scenario!(all_four_must_match);

fn all_four_must_match(rig: &mut Rig) {
    let node = rig.serve();
    let same_id = |n| Request::order(n).with("id", "x");
    node.post("/v1/notifications", same_id(0).with("to.apns", ["not hex"])).expect(422);
    // It is valid, so only route can find that no channel of the category reaches the person.
    let by_email = same_id(0).with("to", json!({"user": "u0", "email": "an@example.com"}));
    assert_eq!(story_of(&node, by_email, 1), ["rejected no_address"]);

    node.send([
        same_id(0),
        same_id(1),
        same_id(2).with("to.user", "u0").with("service", "marketing"),
        same_id(3).with("to.user", "u0").with("category", "promotion"),
        same_id(4).with("to.user", "u0").with("content.body", "Other words"),
    ]);
    let summary = node.await_settled(6).summary();
    assert_eq!(summary, "4 accepted, 1 duplicate, 1 rejected no_address");
    rig.assert_accepted_once(0..4);

    eventually("the look-up to list everyone, and the repeat to change nothing", || {
        let found = node.await_status("orders", "x", Status::Accepted);
        Receipts(found.receipts).count(Status::Accepted) == 3
    });
}
