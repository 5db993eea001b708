//! Messages that expire while the provider is down are never sent, and the others are.

use crate::support::*;

scenario!(expired_stay_unsent);

fn expired_stay_unsent(rig: &mut Rig) {
    rig.script(Apns, Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
    let node = rig.serve();
    let brief = |n| Request::order(n).with("ttl", "2s");
    node.send(requests(0..50, brief));
    assert_eq!(node.await_settled(50).endings(), "50 expired lifetime_over");

    node.send(requests(50..100, |n| if n % 2 == 0 { brief(n) } else { Request::order(n) }));
    let over = Instant::now() + Duration::from_secs(2);
    // The other provider is not held up.
    assert_eq!(story_of(&node, Request::order(100).on_fcm(&[&token(100)]), 1), ["accepted"]);
    std::thread::sleep(over - Instant::now());
    rig.heal();

    assert_eq!(node.await_settled(101).endings(), "26 accepted, 75 expired lifetime_over");
    rig.assert_accepted_once((51..100).step_by(2).chain([100]));
}
