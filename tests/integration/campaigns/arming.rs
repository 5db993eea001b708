//! Arming says what stands in the way, gets the workers ready, and sends nothing.

use super::kit::*;

scenario!(ready_or_why_not);

fn ready_or_why_not(rig: &mut Rig) {
    rig.set("providers.android.rate", "100/s");
    rig.script(Apns, Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
    let node = rig.serve();
    let list = people(0..200) + &android_rows(200..400);
    let flags = ["--audience", "-", "--rate", "10/s", "--ttl", "30s"];
    let said = run(creation(&node, "slow").args(flags), &list).success();
    for expected in ["10/s: 40.0s", "android: 2.0s", "outlasts its lifetime"] {
        assert!(said.contains(expected), "{said}");
    }
    assert!(attempt(&node, "arm slow --within 5s").failure().contains("the pace of 10/s"));
    create(&node, "goal", &list, &["--rate", "max"]);
    assert!(attempt(&node, "arm goal --within 1s").failure().contains("quota of provider android"));
    assert_eq!(view(&node, "goal").state, CampaignState::Staged);

    let unready = attempt(&node, "arm goal --within 1s --force --timeout 1s");
    assert_eq!(unready.status.code(), Some(4));
    assert!(unready.stdout.contains("provider ios"), "{unready:?}");
    rig.heal();
    assert!(campaign(&node, "arm goal --within 5s --timeout 100s").contains("armed and ready"));
    let counters = rig.sandbox.counters();
    assert!(counters.oauth_tokens > 0 && counters.fcm.connections > 0, "{counters:?}");
    assert!(campaign(&node, "disarm goal").contains("goal is staged"));
    assert!(campaign(&node, "arm goal").contains("armed and ready"));
    assert_eq!(rig.accepted().len(), 0);

    campaign(&node, "test goal --fcm my-phone");
    rig.await_accepted(1);
    assert!(rig.sandbox.received_by("my-phone")[0].body.contains("Half price"));
    campaign(&node, "fire goal");
    assert_eq!(ending(&node, "goal"), "done: 400 accepted");
    assert_eq!(rig.accepted().len(), 401);
}
