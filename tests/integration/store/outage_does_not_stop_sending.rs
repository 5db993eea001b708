//! Sending goes on while the store is away, and the store catches up with no restart.

use crate::support::*;

scenario!(and_it_catches_up on kafka);

fn and_it_catches_up(rig: &mut Rig) {
    let store = Proxy::to(&test_variable("CQL"));
    let node = rig.use_cql().set("store.nodes", vec![store.address.to_string()]).serve();
    node.send(requests(0..100, Request::order));
    node.await_status("orders", "n0", Status::Accepted);

    store.cut();
    node.send(requests(100..200, Request::order));
    assert_eq!(rig.kafka().await_settled(200).summary(), "200 accepted");
    node.get("/v1/notifications/orders/n0").expect(503);
    node.await_ready();

    store.mend();
    (0..200).for_each(|n| drop(node.await_status("orders", &format!("n{n}"), Status::Accepted)));

    // Nor does an outage spoil a clean stop, or a start.
    store.cut();
    node.send(Request::order(200));
    node.await_settled(201);
    node.stop();
    let node = rig.serve();
    store.mend();
    node.await_status("orders", "n200", Status::Accepted);
    rig.assert_accepted_once(0..=200);
}
