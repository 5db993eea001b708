//! A clean stop under load loses nothing and repeats nothing.

use crate::support::*;

scenario!(under_load);

fn under_load(rig: &mut Rig) {
    let mut load = super::load::Load::new(rig);
    for run in 1..=3 {
        let node = rig.serve();
        load.until_senders(rig, &node, run);
        node.stop();
    }
    assert_eq!(load.finish(rig, &rig.serve()), 0);
}
