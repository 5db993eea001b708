//! A settings screen's choices, opt-in categories, and the lists and audit trail behind them.

use bellwire_schemas::{Choice, Choices};

use super::kit::*;

scenario!(decide_what_is_sent_and_are_kept);
scenario!(lists_go_in_and_out on embedded);

fn set(node: &Client, user: &str, changes: Value) -> Reply {
    let body = json!({"preferences": changes, "source": "settings screen"});
    node.call("PATCH", &format!("/v1/users/{user}/preferences")).json(body).reply()
}

fn enabled(reply: Reply) -> Vec<String> {
    let all: Vec<Value> =
        serde_json::from_value(reply.expect(200).json::<Value>()["preferences"].take()).unwrap();
    all.iter()
        .filter(|it| it["enabled"] == true)
        .map(|it| it["category"].as_str().unwrap().to_owned())
        .collect()
}

fn decide_what_is_sent_and_are_kept(rig: &mut Rig) {
    let node = rig.set("categories.promotion.opt_in", true).serve();
    let screen = node.with_key(rig.key_of("orders"));
    assert_eq!(enabled(screen.get("/v1/users/u0/preferences")), ["login_code", "order_update"]);
    assert_eq!(
        story_of(&node, Request::promotion(0).with("id", "a"), 1),
        ["suppressed no_consent"]
    );
    let changes =
        json!([{"enabled": false}, {"category": "promotion", "channel": "push", "enabled": true}]);
    assert_eq!(enabled(set(&screen, "u0", changes)), ["login_code", "promotion"]);
    set(&screen, "u0", json!([{"category": "login_code", "enabled": false}])).expect(422);
    set(&screen, "u0", json!([{"category": "promotoin", "enabled": false}])).expect(422);
    node.stop();
    lose_disk(rig, "a");

    let node = rig.serve();
    assert_eq!(story_of(&node, Request::order(0).with("id", "b"), 1), ["suppressed opted_out"]);
    create(&node, "sale", &people(0..2), &[]);
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 1 accepted, 1 suppressed");
    node.suppress(json!({"user": "u0"}));
    assert_eq!(story_of(&node, Request::promotion(0).with("id", "c"), 1), ["suppressed opted_out"]);

    let trail: Vec<Choices> = node.cli(&["choices", "export", "--user", "u0"]).json();
    let told: Vec<_> =
        trail.iter().map(|it| (it.choice, it.by.as_str(), it.source.as_deref())).collect();
    let screen = Some("settings screen");
    assert_eq!(
        told,
        [
            (Choice::OptOut, "orders", screen),
            (Choice::Consent, "orders", screen),
            (Choice::OptOut, "admin", None)
        ]
    );
    assert!(trail[0].at > seconds_from_now(-600) && trail[0].at < trail[2].at);
    node.with_key(rig.key_of("orders")).get("/v1/choices").expect(403);
}

fn lists_go_in_and_out(rig: &mut Rig) {
    let node = rig.serve();
    let filler: String = (100..30_100).map(|n| format!("u{n},,\n")).collect();
    let list = format!(
        "user,apns,sms\nu0,,\n,{},\nu3,,0901234567\n{filler}u2,,\n",
        token(1).to_uppercase()
    );
    let imported =
        run(&mut node.command(&["choices", "import", "-", "--category", "promotion"]), &list);
    assert!(
        imported.stdout.contains("30,003 imported, 1 bad") && imported.stdout.contains("line 4"),
        "{}",
        imported.stdout
    );
    assert_eq!(imported.status.code(), Some(3));
    node.unsuppress(json!({"user": "u0", "category": "promotion"}));
    let file = rig.folder().join("choices.ndjson");
    std::fs::write(&file, node.cli(&["choices", "export"]).success()).unwrap();

    let other = rig.node("b").start();
    other.cli(&["choices", "restore", file.to_str().unwrap()]).success();
    assert!(
        other.cli(&["choices", "restore", file.to_str().unwrap()]).failure().contains("--force")
    );
    other.send(requests(0..5, Request::promotion));
    other.send(Request::order(2).with("id", "order").on_fcm(&["android"]));
    let receipts = other.await_settled(6);
    let stories = ["n0", "n1", "n3", "n4", "order"].map(|id| receipts.of(id).summary());
    assert_eq!(
        stories,
        [
            "1 accepted",
            "1 suppressed opted_out",
            "1 suppressed opted_out",
            "1 accepted",
            "1 accepted"
        ]
    );
}
