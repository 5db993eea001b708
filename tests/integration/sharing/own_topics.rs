//! A service with its own topics is believed only there, and nobody else is.

use super::kit::*;

scenario!(vouch_for_their_service on kafka);

fn vouch_for_their_service(rig: &mut Rig) {
    let node = rig.set("services.auth.own_topics", true).serve();
    let kafka = rig.kafka();
    kafka.produce("send.urgent", [Request::login_code(0)]);
    kafka.produce("send.auth.normal", [Request::order(1)]);
    assert_eq!(node.await_settled(2).endings(), "2 rejected not_allowed");
    assert_eq!(kafka.tap("dead").take(2).len(), 2);

    let unnamed = Request::login_code(2).with("service", "");
    kafka.produce("send.auth.urgent", [Request::login_code(0), unnamed]);
    // The category still decides the lane.
    kafka.produce("send.auth.bulk", [Request::login_code(3)]);
    node.send(Request::login_code(4));
    let receipts = node.await_settled(6);
    assert_eq!(receipts.endings(), "4 accepted, 2 rejected not_allowed");
    assert!(receipts.iter().all(|it| it.service == "auth"), "{receipts:?}");
    rig.assert_accepted_once([0, 2, 3, 4]);
}
