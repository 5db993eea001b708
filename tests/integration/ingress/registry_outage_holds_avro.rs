//! While the registry is away, Avro is held, even over a restart, and JSON behind it goes on.

use crate::support::*;

scenario!(held_then_sent on kafka);

fn held_then_sent(rig: &mut Rig) {
    let (registry, url) = Proxy::before(&rig.kafka().registry);
    registry.cut();
    let node = rig.set("kafka.schema_registry", url).serve();
    let on_one_partition = |n| Request::order(n).with("to.user", "u");
    send_avro(rig, &[], &requests(0..10, on_one_partition));
    rig.kafka().produce("send.normal", requests(10..20, on_one_partition));
    assert_eq!(node.await_settled(10).summary(), "10 accepted");

    node.stop();
    lose_disk(rig, "a");
    let _node = rig.serve();
    rig.assert_accepted_once(10..20);

    registry.mend();
    assert_eq!(rig.kafka().await_settled(20).summary(), "20 accepted");
    rig.assert_accepted_once(0..20);
}
