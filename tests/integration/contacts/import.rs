//! `bellwire contacts import` adds rows up, names the bad ones, and undoes no opt-out.

use std::fs;

use super::common::*;

scenario!(again_undoes_no_opt_out);
scenario!(rows_add_up_and_bad_ones_are_named on embedded);
scenario!(from_a_query on embedded);

fn again_undoes_no_opt_out(rig: &mut Rig) {
    let node = rig.serve();
    let list = format!("user,apns\nan,{}\nbo,{}\ncy,{}\n", token(1), token(2), token(3));
    import(&node, &list, &[]);
    node.suppress(json!({"user": "bo"}));
    node.suppress(json!({"address": token(3)}));
    for options in [&[][..], &["--as-of", "now"]] {
        assert_eq!(import(&node, &list, options)["imported"], 3);
    }
    node.send(["an", "bo", "cy"].map(|user| order_for(user, user)));
    assert_eq!(node.await_settled(3).summary(), "1 accepted, 2 suppressed opted_out");
    rig.assert_accepted_once([1]);
}

fn rows_add_up_and_bad_ones_are_named(rig: &mut Rig) {
    let node = rig.serve();
    let mut list = "\u{feff}User;FCM;E-mail;SMS;Plan\r\n\
        an;t1;old@example.com;+84 90 123 4567;gold\r\n\
        bo;;;8.49E+10;\r\n\
        ;t2;;;\r\n"
        .to_owned();
    // The user's second row falls in another batch.
    list.extend((0..10_000).map(|n| format!("u{n};{};;;\r\n", fcm_token(n))));
    fs::write(rig.folder().join("people.csv"), list + "an;t3;new@example.com;;\r\n").unwrap();

    let ran = node.cli(&["contacts", "import", "people.csv"]);
    assert_eq!(ran.status.code(), Some(3), "{ran:?}");
    let parts = [
        "10,004 rows read: 10,002 imported, 2 bad",
        "line 3: sms: a spreadsheet",
        "line 4: user: ",
        "ignored columns: plan",
    ];
    assert!(parts.iter().all(|part| ran.stdout.contains(part)), "{}", ran.stdout);
    let whole = json!({"fcm": ["t1", "t3"], "email": "new@example.com", "sms": "+84901234567"});
    assert_eq!(contacts(&node, "an"), whole);
    assert_eq!(contacts(&node, "u9999"), json!({"fcm": [fcm_token(9999)]}));
    let shown = node.cli(&["contacts", "show", "an"]).success();
    assert!(shown.lines().any(|it| it.split_whitespace().eq(["email", "new@example.com"])));
    assert!(node.cli(&["contacts", "show", "bo"]).failure().contains("nothing for this user"));

    // What the user has changed since holds against the list.
    update(&node, "PATCH", "an", json!({"email": "own@example.com", "remove": ["t1"]}));
    let report = import(&node, "user,fcm,email,locale\nan,t1,new@example.com,vi\n", &[]);
    assert_eq!(report["superseded"], 1);
    let now =
        json!({"fcm": ["t3"], "email": "own@example.com", "sms": "+84901234567", "locale": "vi"});
    assert_eq!(contacts(&node, "an"), now);
    assert!(node.cli(&["contacts", "import", "absent.csv"]).failure().contains("absent.csv"));
}

fn from_a_query(rig: &mut Rig) {
    let (node, database) = (rig.serve(), Postgres::primary());
    let query = r#"SELECT n AS "user", 't' || n AS fcm FROM generate_series(1, 3) n"#;
    let mut command = node.command(&["contacts", "import", "--query", query]);
    command.env("BELLWIRE_DATABASE_URL", database.url());
    assert!(run(&mut command, "").failure().contains("--allow-primary"));
    assert!(run(command.arg("--allow-primary"), "").success().contains("3 imported"));
    assert_eq!(contacts(&node, "2"), json!({"fcm": ["t2"]}));
}
