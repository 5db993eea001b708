//! A burst on a cold connection keeps to a stream limit that the server states late.

use crate::support::*;

scenario!(none_fails);

fn none_fails(rig: &mut Rig) {
    let node = rig.serve();
    let strict = Behaviour {
        max_streams: Some(100),
        settings_delay_ms: 500,
        latency_ms: 50,
        ..Behaviour::default()
    };
    let (apns, fcm) = (strict.clone(), strict);
    rig.sandbox.set_script(bellwire_sandbox::Script { apns, fcm, ..Default::default() }).unwrap();
    node.send(requests(0..500, |n| Request::order(n).with("to.fcm", [fcm_token(n)])));

    assert_eq!(node.await_settled(1000).summary(), "1000 accepted");
    let counters = rig.sandbox.counters();
    for seen in [counters.apns, counters.fcm] {
        assert_eq!((seen.requests, seen.distinct_addresses, seen.refused_streams), (500, 500, 0));
    }
}
