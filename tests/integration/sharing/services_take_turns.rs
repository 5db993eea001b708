//! Within a lane, services share a provider by weight, however much each has queued.

use super::kit::*;

scenario!(a_flood_holds_nobody_up);
scenario!(by_weight);

fn a_flood_holds_nobody_up(rig: &mut Rig) {
    let node = serve_shut(rig);
    queue(&node, requests(20..620, Request::order));
    queue(&node, requests(0..20, rival));
    open(rig, &node, "100/s");
    let latecomers = await_places(rig, 0..20);
    assert!(latecomers[19] < 60, "{latecomers:?}");

    open(rig, &node, "max");
    rig.await_accepted(620);
    rig.assert_accepted_once(0..620);
}

fn by_weight(rig: &mut Rig) {
    let node = serve_shut(rig.set("services.marketing.weight", 3));
    queue(&node, [requests(0..300, Request::order), requests(300..600, rival)].concat());
    open(rig, &node, "200/s");
    let heavy = among_first(rig, 200, 300..600);
    assert!((140..=160).contains(&heavy), "{heavy}");
}
