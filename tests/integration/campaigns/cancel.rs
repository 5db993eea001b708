//! A cancel holds across a restart, and accounts for everyone who was not sent to.

use super::kit::*;

scenario!(right_after_the_fire);
scenario!(before_it_starts);

fn right_after_the_fire(rig: &mut Rig) {
    let node = rig.serve();
    create(&node, "sale", &people(0..20_000), &[]);
    node.post("/v1/campaigns/sale/fire", json!({})).expect(200);
    node.call("POST", "/v1/campaigns/sale/cancel").reply().expect(200);
    node.stop();
    let sent = rig.accepted().len() as u64;

    let node = rig.serve();
    assert_eq!(attempt(&node, "wait sale").status.code(), Some(3));
    let CampaignView { state, counts, .. } = view(&node, "sale");
    assert_eq!((state, counts[&Status::Cancelled]), (CampaignState::Cancelled, 20_000 - sent));
    assert_eq!(counts.get(&Status::Accepted).copied().unwrap_or(0), sent);
    for verb in ["fire", "resume", "arm"] {
        assert!(attempt(&node, &format!("{verb} sale")).failure().contains("it was cancelled"));
    }
    assert_eq!(node.await_settled(20_000).count(Status::Cancelled) as u64, 20_000 - sent);
    assert_eq!(rig.accepted().len() as u64, sent);
}

fn before_it_starts(rig: &mut Rig) {
    let node = rig.serve();
    for name in ["staged", "scheduled"] {
        create(&node, name, &people(0..30), &[]);
    }
    campaign(&node, &format!("fire scheduled --at {}", seconds_from_now(3600)));
    for name in ["staged", "scheduled"] {
        campaign(&node, &format!("cancel {name}"));
        assert_eq!(ending(&node, name), "cancelled: 30 cancelled");
        let export = campaign(&node, &format!("export {name} --status cancelled"));
        assert_eq!(export.lines().count(), 31);
    }
    rig.assert_accepted_once([]);
}
