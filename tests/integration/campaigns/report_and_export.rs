//! Repeats get one message, every row is accounted for, and an export can be staged again.

use super::kit::*;

scenario!(adds_up);
scenario!(survives_a_spreadsheet);

fn adds_up(rig: &mut Rig) {
    let node = rig.serve();
    node.suppress(json!({"user": "u4"}));
    let [one, two, three, four] = [1, 2, 3, 4].map(token);
    let (shouted, dead) = (one.to_uppercase(), "dead".repeat(16));
    let list = format!(
        "user,apns,fcm,First Name\nu1,{one},,An\nu1,{shouted},fcm-1,\n,{two},,\n,{two},,\n\
         ,{three},,\nu3,{three},,\nu4,{four},,\nu5,{dead},,\nu6,,,\nu7,zz,,\n1.2E+15,,fcm-8,\n"
    );
    let said = run(creation(&node, "sale").args(["--audience", "-"]), &list).success();
    for expected in [
        "11: 6 people, 3 repeated, 2 bad",
        "4 reachable, 1 opted out, 1 with no usable address",
        "4 apns, 1 fcm",
        "first_name (in 1 of the rows)",
        "line 11: apns",
        "line 12: user: a spreadsheet",
    ] {
        assert!(said.contains(expected), "{said}");
    }
    assert_eq!(campaign(&node, "export sale --status queued").lines().count(), 1 + 7);

    campaign(&node, "fire sale");
    let said = campaign(&node, "wait sale");
    assert!(said.contains("50% in") && said.contains("99% in"), "{said}");
    let mut sent = rig.accepted();
    sent.sort();
    assert_eq!(sent, [&one, &two, &three, "fcm-1"]);
    let receipts = node.await_settled(7);
    assert!(receipts.iter().all(|receipt| receipt.campaign.as_deref() == Some("sale")));

    let rows: Vec<Value> = attempt(&node, "export sale --json").json();
    let mut stories: Vec<_> =
        rows.iter().map(|it| format!("{} {} {}", it["user"], it["status"], it["reason"])).collect();
    stories.sort();
    let expected = r#""u1" "accepted" null; "u1" "accepted" null; "u3" "accepted" null; "u4" "suppressed" "opted_out"; "u5" "failed" "dead_address"; "u6" "rejected" "no_address"; null "accepted" null"#;
    assert_eq!(stories.join("; "), expected);
    let failed = campaign(&node, "export sale --reason dead_address");
    assert_eq!(
        failed.lines().skip(1).collect::<Vec<_>>(),
        [format!("u5,failed,dead_address,{dead},,,,,,,,,")]
    );

    let before = view(&node, "sale");
    assert_eq!(before.address_counts[&Status::Accepted], 4);
    node.stop();
    lose_disk(rig, "a");
    let node = rig.serve();
    assert_eq!(ending(&node, "sale"), "done: 3 accepted, 1 failed, 1 suppressed, 1 rejected");
    assert_eq!(view(&node, "sale").handed_over, before.handed_over);
}

fn survives_a_spreadsheet(rig: &mut Rig) {
    let node = rig.serve();
    let list = [
        json!({"user": "=1+1", "fcm": "-token", "note": "@SUM(A1)", "time_zone": "Asia/Seoul"}),
        json!({"user": "007", "fcm": "fcm-7", "note": "two\n\"lines\", one cell", "status": "gold"}),
        json!({"sms": "+84901234567", "note": "'=already"}),
    ];
    create(&node, "first", &json!(list).to_string(), &[]);
    let export = campaign(&node, "export first");
    for guarded in ["'=1+1,", ",'-token,", ",'@SUM(A1)", "'007,", ",'+84901234567,", ",''=already"]
    {
        assert!(export.contains(guarded), "{export}");
    }

    let report = create(&node, "second", &export, &[]).audience.unwrap();
    assert_eq!((report.people, report.bad), (3, 0));
    let sorted =
        |text: &str| text.lines().map(String::from).collect::<std::collections::BTreeSet<_>>();
    assert_eq!(sorted(&campaign(&node, "export second")), sorted(&export));
    let rows: Vec<Value> = attempt(&node, "export second --json").json();
    let first = rows.iter().find(|row| row["user"] == "=1+1").unwrap();
    assert_eq!([&first["address"], &first["time_zone"]], ["-token", "Asia/Seoul"]);
}
