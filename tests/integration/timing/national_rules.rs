//! The worked configurations do what their comments say.

use super::kit::*;

scenario!(korea on embedded);
scenario!(vietnam on embedded);

/// A zone in which it is now this hour.
fn zone_at(hour: i8) -> String {
    let zones = (-14..=12).map(|offset: i8| format!("Etc/GMT{offset:+}"));
    zones.into_iter().find(|zone| wall_clock(Millis::now(), zone).hour() == hour).unwrap()
}

fn consent(node: &Node, category: &str, users: &str) {
    run(&mut node.command(&["choices", "import", "-", "--consent", "--category", category]), users)
        .success();
}

fn korea(rig: &mut Rig) {
    let node = rig.configure(include_str!("../../../examples/rules/korea.toml")).serve();
    consent(&node, "ad", "user\nu0\nu1\nu2\n");
    let ad = |n, category, hour| {
        Request::promotion(n).with("category", category).with("to.time_zone", zone_at(hour))
    };
    node.send([ad(0, "ad", 12), ad(1, "ad", 2), ad(2, "night_ad", 2)]);
    let receipts = node.await_receipts(|all| all.len() == 3);
    assert_eq!(receipts.summary(), "1 accepted, 1 deferred quiet_hours, 1 suppressed no_consent");
    assert!(alerts(rig, 0)[0].starts_with("(광고) Hello / Message 0\n"));
}

fn vietnam(rig: &mut Rig) {
    let texts = rig.sandbox.twilio().toml("texts");
    let node = rig
        .configure(&texts)
        .configure(include_str!("../../../examples/rules/vietnam.toml"))
        .serve();
    consent(&node, "ad", "user\nu0\n");
    let to = json!({"user": "u0", "sms": "+84901234567", "time_zone": zone_at(12)});
    node.send(
        (0..4)
            .map(|n| Request::promotion(n).with("category", "ad").with("to", &to))
            .collect::<Vec<_>>(),
    );
    assert_eq!(node.await_settled(4).summary(), "3 accepted, 1 suppressed frequency_cap");
    let first = rig.sandbox.received_by("+84901234567").remove(0).content.unwrap();
    assert!(first.starts_with("[QC] Message ") && first.ends_with("soan STOP."), "{first}");
}
