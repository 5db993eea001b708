//! A service's key neither sees nor cancels another service's notifications.

use super::kit::*;

scenario!(keep_to_their_service);

fn keep_to_their_service(rig: &mut Rig) {
    let node = rig.serve();
    assert_eq!(story_of(&node, Request::order(0), 1), ["accepted"]);
    node.await_status("orders", "n0", Status::Accepted);
    reload(rig.set("services.orders.rate", SHUT), &node);
    queue(&node, requests(1..10, Request::order));

    let other = node.with_key(rig.key_of("marketing"));
    other.get("/v1/notifications/orders/n0").expect(403);
    other.get("/v1/receipts?service=orders").expect(403);
    assert_eq!(other.receipts().len(), 0);
    let history = |key: &Client| key.get("/v1/users/u0/notifications").expect(200).text;
    assert!(history(&node).contains("n0") && !history(&other).contains("n0"));
    other.call("DELETE", "/v1/notifications/orders/n5").reply().expect(403);
    other.post("/v1/cancellations", json!({"service": "orders", "all": true})).expect(403);
    other.call("POST", "/v1/providers/ios/confirm-stale").reply().expect(403);
    let own = other.post("/v1/cancellations", json!({"all": true})).expect(200);
    assert_eq!(own.json::<Value>()["service"], "marketing");

    reload(rig.set("services.orders.rate", "max"), &node);
    assert_eq!(node.await_settled(19).endings(), "10 accepted, 9 duplicate");
}
