//! Nodes that join and leave under load lose nothing and repeat nothing.

use crate::support::*;

scenario!(under_load on kafka);

fn under_load(rig: &mut Rig) {
    let mut load = super::load::Load::new(rig);
    let first = rig.serve();
    load.until_senders(rig, &first, 1);
    let second = rig.node("b").start_unready();
    load.until_senders(rig, &first, 2);
    first.stop();
    let third = rig.node("c").start_unready();
    load.until_senders(rig, &second, 3);
    third.stop();
    assert_eq!(load.finish(rig, &second), 0);
}
