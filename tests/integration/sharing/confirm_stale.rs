//! A provider that calls every address dead is believed once an operator says so.

use super::kit::*;

scenario!(ends_the_doubt);

fn ends_the_doubt(rig: &mut Rig) {
    let node = rig.serve();
    rig.script(Apns, Behaviour::rules([Rule::new(Answer::new(410, "Unregistered"))]));
    node.send(requests(0..250, Request::order));
    node.await_receipts(|all| all.iter().any(|it| it.reason == Some(Reason::DeadWave)));

    assert!(node.cli(&["confirm-stale", "iso"]).failure().contains("no provider"));
    node.cli(&["confirm-stale", "ios"]).success();
    assert_eq!(node.await_settled(250).endings(), "250 failed dead_address");
}
