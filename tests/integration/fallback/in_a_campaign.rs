//! A campaign counts a person who fell back once, and is not done before the fallback is.

use super::setup::*;
use crate::support::*;

scenario!(counts_and_export);

fn counts_and_export(rig: &mut Rig) {
    let node = push_then_sms(rig).serve();
    // Ten each: a live token, a dead token, a dead token and a dead number.
    let row = |n| match n / 10 {
        0 => format!("u{n},{},{}\n", token(n), phone(n)),
        1 => format!("u{n},{},{}\n", dead_token(n), phone(n)),
        _ => format!("u{n},{},+999{n:08}\n", dead_token(n)),
    };
    let rows: String = (0..30).map(row).collect();
    fire_spring(rig, &node, &format!("user,apns,sms\n{rows}"), "max");

    let view = wait_for("the campaign to finish", || {
        Some(node.get("/v1/campaigns/spring").json::<Value>()).filter(|it| it["finished"] == true)
    });
    let counts = |of: &str| ["accepted", "failed"].map(|status| view[of][status].as_u64().unwrap());
    assert_eq!((counts("counts"), counts("address_counts")), ([20, 10], [20, 30]));
    assert_once_each(rig.accepted(), (0..10).map(token).chain((10..20).map(phone)));

    let rows: Vec<Value> = node.cli(&["campaign", "export", "spring", "--json"]).json();
    let statuses = |user: &str| -> Vec<_> {
        rows.iter().filter(|it| it["user"] == user).map(|it| &it["status"]).collect()
    };
    assert_eq!(rows.len(), 50);
    assert_eq!(statuses("u0"), ["accepted"]);
    assert_eq!(statuses("u10"), ["failed", "accepted"]);
    assert_eq!(statuses("u20"), ["failed", "failed"]);
}
