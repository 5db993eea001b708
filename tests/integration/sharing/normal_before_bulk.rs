//! With both backed up, normal goes first and bulk keeps a small share.

use super::kit::*;

scenario!(nine_to_one);

fn nine_to_one(rig: &mut Rig) {
    let node = serve_shut(rig);
    queue(
        &node,
        [requests(0..300, Request::promotion), requests(300..600, Request::order)].concat(),
    );
    open(rig, &node, "50/s");
    let bulk = among_first(rig, 100, 0..300);
    assert!((5..=30).contains(&bulk), "{bulk}");
}
