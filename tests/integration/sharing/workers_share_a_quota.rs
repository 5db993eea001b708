//! Three workers on four partitions keep to one rate between them, and take over a dead one's part.

use super::kit::*;
use crate::restarts::load::{EACH_SECOND, Load, MOST_REPEATS};

scenario!(through_a_join_and_a_death on kafka);

fn through_a_join_and_a_death(rig: &mut Rig) {
    let mut load = Load::new(rig.set("providers.ios.partitions", 4));
    let (first, second) = (rig.serve(), rig.node("b").start_unready());
    load.until_senders(rig, &first, 2);
    let _third = rig.node("c").start_unready();
    load.until_senders(rig, &first, 3);

    // A slow machine sends less, so this bound holds on any.
    let sent = || rig.sandbox.counters().apns.requests;
    let (began, before) = (Instant::now(), sent());
    load.until(rig, &first, "more to be sent", || sent() > before + 4 * EACH_SECOND);
    let (count, seconds) = (sent() - before, began.elapsed().as_secs_f64());
    let on_the_wire = 100.0;
    assert!(
        count as f64 <= 1.05 * EACH_SECOND as f64 * seconds + on_the_wire,
        "{count} in {seconds}"
    );

    second.kill();
    assert!(load.finish(rig, &first) <= MOST_REPEATS);
}
