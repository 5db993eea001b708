//! When replies slow down, more requests are kept open, within the provider's limit on streams.

use super::kit::*;

scenario!(widen_the_pool);

const STREAMS: u32 = 20;

fn widen_the_pool(rig: &mut Rig) {
    let answering_in =
        |latency_ms| Behaviour { latency_ms, max_streams: Some(STREAMS), ..Behaviour::default() };
    rig.script(Apns, answering_in(5));
    let node = rig.set("providers.ios.rate", "200/s").set("providers.ios.timeout", "20s").serve();
    node.send(requests(0..15, Request::order));
    node.await_settled(15);
    let before = rig.sandbox.counters().apns.connections;

    rig.script(Apns, answering_in(500));
    node.send(requests(15..600, Request::order));
    assert_eq!(node.await_settled(600).summary(), "600 accepted");
    rig.assert_accepted_once(0..600);
    let seen = rig.sandbox.counters().apns;
    assert!(seen.connections > before.max(2) && seen.refused_streams == 0, "{seen:?}");
}
