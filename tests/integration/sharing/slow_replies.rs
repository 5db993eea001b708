//! When replies slow down, more requests are kept open, within the provider's limit on streams.

use super::kit::*;

scenario!(widen_the_pool);

const STREAMS: u32 = 20;

fn widen_the_pool(rig: &mut Rig) {
    let limited = |behaviour| Behaviour { max_streams: Some(STREAMS), ..behaviour };
    let push = |n| Request::order(n).on_fcm(&[&fcm_token(n)]);
    rig.script(Fcm, limited(Behaviour::default()));
    let node = rig.set("providers.android.timeout", "5m").serve();
    assert_eq!(story_of(&node, push(0), 1), ["accepted"]);
    assert_eq!(rig.sandbox.counters().fcm.connections, 1);

    // With no reply at all, every request that arrives is open at once.
    rig.script(Fcm, limited(Behaviour::rules([Rule::new(Action::Ignore)])));
    node.send(requests(1..=5 * u64::from(STREAMS), push));
    let seen = wait_for("five connections' worth of open requests", || {
        Some(rig.sandbox.counters().fcm).filter(|it| it.requests > 5 * u64::from(STREAMS))
    });
    assert!(seen.connections >= 5 && seen.refused_streams == 0, "{seen:?}");
}
