//! A node that wakes after its partitions have moved on repeats no more than a crash would.

use super::load::{Load, MOST_REPEATS};
use crate::support::*;

scenario!(and_rejoins on kafka);

fn and_rejoins(rig: &mut Rig) {
    let mut load = Load::new(rig);
    let mut zombie = rig.serve();
    load.until_senders(rig, &zombie, 1);
    zombie.process.freeze();
    let heir = rig.node("b").start();
    load.until_senders(rig, &heir, 2);

    zombie.process.thaw();
    heir.stop();
    let repeats = load.finish(rig, &zombie);
    assert!(repeats <= MOST_REPEATS, "{repeats} repeats");
}
