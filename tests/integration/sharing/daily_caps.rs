//! A daily cap stops one service on one channel, across lanes and restarts.

use super::kit::*;

scenario!(outlast_a_restart);

fn outlast_a_restart(rig: &mut Rig) {
    let node = rig.set("services.auth.daily_caps.apns", 10).serve();
    let own = |n| Request::order(n).with("service", "auth");
    node.send(requests(0..30, own));
    assert_eq!(node.await_settled(30).endings(), "10 accepted, 20 suppressed daily_cap");
    node.stop();
    lose_disk(rig, "a");

    let node = rig.serve();
    assert_eq!(story_of(&node, own(30), 1), ["suppressed daily_cap"]);
    assert_eq!(story_of(&node, Request::login_code(31), 1), ["suppressed daily_cap"]);
    assert_eq!(story_of(&node, own(32).on_fcm(&["device"]), 1), ["accepted"]);
    assert_eq!(story_of(&node, Request::order(33), 1), ["accepted"]);
    assert_eq!(rig.accepted().len(), 12);
}
