//! Each role can run in a process of its own, and does only its own part.

use crate::support::*;

scenario!(one_process_each on kafka);

fn one_process_each(rig: &mut Rig) {
    rig.use_cql();
    let start = |role: &str| rig.node(&role.replace(':', "-")).roles(role).start();
    let (api, route, _store) = (start("api"), start("route"), start("store"));
    route.post("/v1/notifications", Request::order(0)).expect(404);
    api.send(requests(0..10, |n| Request::order(n).with("to.fcm", [fcm_token(n)])));
    api.await_status("orders", "n9", Status::Queued);
    assert_eq!(rig.sandbox.received(), []);

    let _ios = start("deliver:ios");
    api.await_settled(10);
    rig.assert_accepted_once(0..10);

    // Made on one node, and honoured by another that route has already written to.
    api.suppress(json!({"user": "u3"}));
    let (_android, _receipts) = (start("deliver:android"), start("receipts"));
    assert_eq!(rig.kafka().await_settled(20).summary(), "19 accepted, 1 suppressed opted_out");
    assert_eq!(rig.accepted().len(), 19);
    api.await_status("orders", "n9", Status::Accepted);
}
