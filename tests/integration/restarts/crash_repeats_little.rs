//! `kill -9` under load loses nothing. Its few repeats collapse on the phone.

use super::load::{Load, MOST_REPEATS};
use crate::support::*;

scenario!(under_load);

fn under_load(rig: &mut Rig) {
    let mut load = Load::new(rig);
    let node = rig.serve();
    load.until_senders(rig, &node, 1);
    rig.await_accepted(2 * MOST_REPEATS);
    node.kill();

    let repeats = load.finish(rig, &rig.serve());
    assert!(repeats <= MOST_REPEATS, "{repeats} repeats");
    let mut collapse_ids = std::collections::BTreeMap::new();
    for request in rig.sandbox.received() {
        let id = &request.headers["apns-collapse-id"];
        assert_eq!(collapse_ids.entry(request.address).or_insert_with(|| id.clone()), id);
    }
}
