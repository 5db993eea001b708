//! An opt-out holds whether it came before staging, after it, or while sending.

use super::kit::*;

scenario!(staging_again_does_not_undo_one);
scenario!(after_staging_and_while_sending);

fn staging_again_does_not_undo_one(rig: &mut Rig) {
    let node = rig.serve();
    // Were `User ID` taken for a variable, the opt-out would be missed.
    let list = people(0..2).replacen("user", "User ID", 1);
    assert_eq!(create(&node, "first", &list, &[]).audience.unwrap().opted_out, 0);
    node.suppress(json!({"user": "u1"}));
    let report = create(&node, "second", &list, &[]).audience.unwrap();
    assert_eq!((report.reachable, report.opted_out), (1, 1));
    campaign(&node, "fire second");
    assert_eq!(ending(&node, "second"), "done: 1 accepted, 1 suppressed");
    rig.assert_accepted_once([0]);
}

fn after_staging_and_while_sending(rig: &mut Rig) {
    let node = rig.serve();
    create(&node, "sale", &people(0..2000), &["--rate", "10/s"]);
    campaign(&node, "arm sale");
    node.suppress(json!({"user": "u0"}));
    node.suppress(json!({"address": token(1)}));
    node.suppress(json!({"user": "u2", "category": "order_update"}));
    campaign(&node, "fire sale");
    rig.await_accepted(10);

    (10..30).for_each(|n| node.suppress(json!({"user": format!("u{n}")})));
    // By now they are in force, and whoever has not been sent to never is.
    std::thread::sleep(Duration::from_secs(1));
    let spared = (10..30).filter(|n| arrivals(rig, &token(*n)).is_empty()).chain([0, 1]);
    let spared: Vec<_> = spared.collect();
    assert!(spared.len() > 2);
    let expected = format!("done: {} accepted, {} suppressed", 2000 - spared.len(), spared.len());
    assert_eq!(hurry(&node, "sale"), expected);
    rig.assert_accepted_once((0..2000).filter(|n| !spared.contains(n)));
}
