//! Staging looks user ids up in the book, and arming can look them up again.

use super::common::*;

scenario!(staged_then_refreshed);

fn staged_then_refreshed(rig: &mut Rig) {
    let node = rig.use_cql().serve();
    eventually("the store", || node.post("/v1/contacts", registrations(0..600)).status == 200);
    let ids: String = (0..=600).map(|n| format!("u{n},\n")).collect();
    let audience = format!("user,apns\n{ids}own,{}\n", token(700));
    update(&node, "PUT", "own", json!({"apns": [token(701)]}));
    let report = stage(&node, "sale", &audience);
    let counts =
        |report: &Value| ["from_contacts", "reachable", "unreachable"].map(|it| report[it].clone());
    assert_eq!(counts(&report), [601, 601, 1]);

    update(&node, "PUT", "u0", json!({"apns": [token(800)]}));
    update(&node, "PATCH", "u600", json!({"apns": [token(600)]}));
    for user in ["u1", "u2"] {
        update(&node, "PUT", user, json!({}));
    }
    let armed: Vec<Value> = node.cli(&["campaign", "arm", "sale", "--refresh", "--json"]).json();
    assert_eq!(counts(&armed[0]["audience"]), [601, 600, 2]);

    assert_eq!(fire(&node, "sale", 602).summary(), "600 accepted, 2 rejected no_address");
    rig.assert_accepted_once((3..=600).chain([700, 800]));
}
