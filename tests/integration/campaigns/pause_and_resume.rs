//! A pause holds across a restart, and neither it nor a change of workers skips or repeats anyone.

use std::collections::BTreeSet;

use super::kit::*;

scenario!(across_a_restart);
scenario!(with_a_backlog_at_the_provider);
scenario!(as_nodes_come_and_go on kafka);

fn across_a_restart(rig: &mut Rig) {
    let node = rig.serve();
    create(&node, "sale", &people(0..3000), &["--rate", "20/s"]);
    assert!(attempt(&node, "pause sale").failure().contains("has not been fired"));
    campaign(&node, "fire sale");
    rig.await_accepted(30);
    campaign(&node, "pause sale");
    campaign(&node, "pace sale --rate max");
    node.stop();
    lose_disk(rig, "a");

    let (sent, node) = (rig.accepted().len(), rig.serve());
    assert_quiet(rig, &node);
    assert_eq!((view(&node, "sale").state, rig.accepted().len()), (CampaignState::Paused, sent));
    await_view(&node, "sale", |view| view.counts[&Status::Accepted] == sent as u64);
    assert!(attempt(&node, "delete sale").failure().contains("cancel it first"));
    assert_eq!(attempt(&node, "wait sale --timeout 200ms").status.code(), Some(4));
    campaign(&node, "resume sale");
    assert_eq!(ending(&node, "sale"), "done: 3000 accepted");
    rig.assert_accepted_once(0..3000);
}

/// The pace lets more out than the provider takes, so the last check has to hold them.
fn with_a_backlog_at_the_provider(rig: &mut Rig) {
    rig.configure("[providers.ios]\nconnections = 1\ntimeout = '60s'");
    rig.script(Apns, Behaviour { latency_ms: 100, max_streams: Some(2), ..Behaviour::default() });
    let node = rig.serve();
    create(&node, "sale", &people(0..3000), &["--rate", "max"]);
    let hold = |verb: &str| {
        rig.await_accepted(rig.accepted().len() as u64 + 10);
        campaign(&node, verb);
        // It is in force within a second, and what was then on the wire has time to land.
        std::thread::sleep(Duration::from_secs(2));
        assert_quiet(rig, &node);
    };
    campaign(&node, "fire sale");
    hold("pause sale");
    campaign(&node, "resume sale");
    hold("cancel sale");
    let sent = rig.accepted().len();
    assert_eq!(
        ending(&node, "sale"),
        format!("cancelled: {sent} accepted, {} cancelled", 3000 - sent)
    );
    assert_eq!(rig.sandbox.counters().apns.repeated_addresses, 0);
}

fn as_nodes_come_and_go(rig: &mut Rig) {
    rig.configure("[providers.ios]\nconnections = 1\ntimeout = '60s'");
    let first = rig.serve();
    create(&first, "sale", &people(0..4000), &["--rate", "40/s"]);
    campaign(&first, "fire sale");
    rig.await_accepted(20);

    let second = rig.node("b").start();
    eventually("both nodes to have sent", || {
        rig.sandbox.received().iter().map(|it| it.connection).collect::<BTreeSet<_>>().len() > 1
    });
    rig.await_accepted(rig.accepted().len() as u64 + 40);
    first.stop();
    assert_eq!(hurry(&second, "sale"), "done: 4000 accepted");
    rig.assert_accepted_once(0..4000);
}
