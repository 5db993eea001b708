//! `kill -9` in a paced campaign: everyone is reached, few twice, and it is not finished early.

use super::kit::*;

scenario!(everyone_is_reached);

const STREAMS: u32 = 10;
/// What was on the wire, and half a second at 50 a second, with the throttle's burst.
const MOST_REPEATS: u64 = STREAMS as u64 + 25 + 2;

fn everyone_is_reached(rig: &mut Rig) {
    rig.configure("[providers.ios]\nrate = '50/s'\nconnections = 1\ntimeout = '20s'");
    rig.script(Apns, Behaviour { max_streams: Some(STREAMS), ..Behaviour::default() });
    let node = rig.serve();
    create(&node, "sale", &people(0..1000), &["--rate", "50/s"]);
    campaign(&node, "fire sale");
    rig.await_accepted(200);
    node.kill();
    lose_disk(rig, "a");

    let node = rig.serve();
    assert_eq!(ending(&node, "sale"), "done: 1000 accepted");
    let seen = rig.sandbox.counters().apns;
    assert_eq!(seen.distinct_addresses, 1000);
    assert!(seen.repeated_addresses <= MOST_REPEATS, "{} repeats", seen.repeated_addresses);
    let finished_at = view(&node, "sale").finished_at.unwrap();
    assert!(finished_at.0 >= seen.last_arrival_us.unwrap() as i64 / 1000);
    assert_eq!(node.await_settled(1000).endings(), "1000 accepted");
}
