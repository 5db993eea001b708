//! Login codes overtake a backlog that has used up the provider's quota.

use crate::support::*;

scenario!(past_a_backlog);

fn past_a_backlog(rig: &mut Rig) {
    rig.set("providers.ios.rate", "10/s");
    let node = rig.node("a").roles("api,route,store").start();
    node.send(
        [requests(100..400, Request::promotion), requests(400..700, Request::order)].concat(),
    );
    node.await_status("orders", "n699", Status::Queued);
    node.send(requests(0..5, Request::login_code));
    (0..5).for_each(|n| drop(node.await_status("auth", &format!("n{n}"), Status::Queued)));
    node.stop();

    // A second's worth of each other lane lay on the provider's topics before the codes did.
    let node = rig.serve();
    let places = |codes: std::ops::Range<u64>| {
        wait_for("the codes to arrive", || {
            let accepted = rig.accepted();
            let place = |n| accepted.iter().position(|address| *address == token(n));
            codes.clone().map(place).collect::<Option<Vec<_>>>()
        })
    };
    let first = places(0..5);
    assert!(first.iter().all(|place| *place < 5 + 15), "{first:?}");

    rig.await_accepted(15);
    node.send(requests(5..10, Request::login_code));
    let later = places(5..10);
    assert!(later.iter().all(|place| *place < 300), "{later:?}");
}
