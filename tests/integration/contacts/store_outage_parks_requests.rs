//! While the store is away, requests that name only a user wait or expire, and all else goes on.

use super::common::*;

scenario!(even_over_a_restart on kafka);

fn even_over_a_restart(rig: &mut Rig) {
    let store = Proxy::to(&test_variable("CQL"));
    let node = rig.use_cql().set("store.nodes", vec![store.address.to_string()]).serve();
    eventually("the store", || node.post("/v1/contacts", registrations(0..1000)).status == 200);

    store.cut();
    node.post("/v1/contacts", registrations([5000])).expect(503);
    let late = registrations([2000]).remove(0).to_string();
    rig.kafka().produce("contacts", [Letter::of(late)]);
    node.send(requests(0..998, |n| by_user(Request::order(n))));
    node.send([by_user(Request::login_code(998)), by_user(Request::order(0))]);
    node.send(by_user(Request::order(999)).with("ttl", "2s"));
    node.send(requests(1000..1100, Request::order));
    assert_eq!(node.await_settled(101).summary(), "100 accepted, 1 expired lifetime_over");
    rig.assert_accepted_once(1000..1100);

    node.stop();
    lose_disk(rig, "a");
    let node = rig.serve();
    store.mend();
    let summary = node.await_settled(1101).summary();
    assert_eq!(summary, "1099 accepted, 1 duplicate, 1 expired lifetime_over");
    rig.assert_accepted_once((0..999).chain(1000..1100));
    eventually("the topic's update", || contacts(&node, "u2000") == json!({"apns": [token(2000)]}));
}
