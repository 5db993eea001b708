//! What one node has seen, the next owner of the partition knows, and so does the first when it returns.

use crate::support::*;

scenario!(sends_once on kafka);

fn sends_once(rig: &mut Rig) {
    let first = rig.serve();
    first.send(requests(0..30, Request::order));
    first.await_settled(30);

    let second = rig.node("b").start();
    second.send(requests(0..60, Request::order));
    assert_eq!(second.await_settled(90).summary(), "60 accepted, 30 duplicate");

    first.stop();
    second.send(requests(0..90, Request::order));
    assert_eq!(second.await_settled(180).summary(), "90 accepted, 90 duplicate");

    // Its files are now out of date.
    let first = rig.serve();
    second.stop();
    first.send(requests(0..90, Request::order));
    assert_eq!(first.await_settled(270).summary(), "90 accepted, 180 duplicate");
    rig.assert_accepted_once(0..90);
}
