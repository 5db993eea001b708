//! Erasing a user removes contacts and history, stops their sends, and nothing older undoes it.

use super::common::*;

scenario!(removes_and_stops_and_keeps_opt_outs);
scenario!(outcomes_projected_afterwards_stay_out);

fn history(client: &Client, user: &str) -> Vec<String> {
    let mut page: Value = client.get(&format!("/v1/users/{user}/notifications")).expect(200).json();
    let listed: Vec<Notification> = serde_json::from_value(page["notifications"].take()).unwrap();
    listed.into_iter().map(|it| it.id.into()).collect()
}

fn removes_and_stops_and_keeps_opt_outs(rig: &mut Rig) {
    let node = rig.use_cql().serve();
    eventually("the store", || node.post("/v1/contacts", registrations(1..=2)).status == 200);
    let before = seconds_from_now(0);
    node.suppress(json!({"user": "u1", "category": "promotion"}));
    node.send([order_for("u1", "own"), order_for("u1", "shared"), order_for("u2", "shared")]);
    eventually("the history", || history(&node, "u1").len() + history(&node, "u2").len() == 3);
    rig.await_accepted(2);
    node.await_settled(3);
    stage(&node, "sale", "user\nu1\nu2\n");
    stage(&node, "later", "user\nu1\nu2\n");
    rig.script(Apns, Behaviour::rules([Rule::new(Answer::new(503, "ServiceUnavailable"))]));
    node.send(order_for("u1", "retrying"));
    node.await_status("orders", "retrying", Status::Deferred);

    node.cli(&["contacts", "erase", "u1"]).success();
    let is_gone = || {
        assert_eq!((contacts(&node, "u1"), history(&node, "u1")), (Value::Null, vec![]));
        node.get("/v1/notifications/orders/own").expect(404);
        node.get("/v1/notifications/orders/retrying").expect(404);
        let shared: Notification = node.get("/v1/notifications/orders/shared").expect(200).json();
        assert!(shared.receipts.iter().all(|it| it.user.as_deref() == Some("u2")));
    };
    is_gone();
    let stopped = node.await_settled(4).of("retrying");
    assert_eq!(
        (&*stopped.endings(), &stopped.last().unwrap().user),
        ("1 suppressed erased", &None)
    );
    rig.heal();
    let armed: Vec<Value> = node.cli(&["campaign", "arm", "later", "--refresh", "--json"]).json();
    assert_eq!(armed[0]["audience"]["people"], 1);
    assert_eq!(fire(&node, "sale", 2).endings(), "1 accepted, 1 suppressed erased");

    update(&node, "PATCH", "u1", json!({"apns": [token(1)], "registered_at": before}));
    assert_eq!(import(&node, &format!("user,apns\nu1,{}\n", token(1)), &[])["superseded"], 1);
    eventually("the store to catch up", || history(&node, "u2").len() == 2);
    is_gone();

    // They may come back, and are then still opted out.
    update(&node, "PUT", "u1", json!({"apns": [token(1)]}));
    let promotion = by_user(Request::promotion(1));
    assert_eq!(story_of(&node, promotion, 1), ["suppressed opted_out"]);
    assert_eq!(story_of(&node, order_for("u1", "anew"), 1), ["accepted"]);
    eventually("the new history", || history(&node, "u1") == ["anew", "n1"]);
    rig.assert_accepted_once([1, 1, 1, 2, 2]);
}

fn outcomes_projected_afterwards_stay_out(rig: &mut Rig) {
    let node = rig.node("a").roles("api,route,deliver").start();
    let named = |user: &str, id: &str| Request::order(1).with("to.user", user).with("id", id);
    node.send([named("erased-user", "erased-id"), named("kept-user", "kept-id")]);
    node.await_settled(2);
    node.call("DELETE", "/v1/users/erased-user").reply().expect(204);
    node.get("/v1/notifications/orders/erased-id").expect(404);
    node.stop();

    let node = rig.serve();
    node.await_status("orders", "kept-id", Status::Accepted);
    assert!(history(&node, "erased-user").is_empty());
    node.stop();

    // Look-ups hide such outcomes in any case, so only the files can show that they were not stored.
    let read = |file| std::fs::read(rig.data_dir("a").join(file)).unwrap_or_default();
    let stored = ["store.db", "store.db-wal"].map(read).concat();
    let holds = |text: &str| stored.windows(text.len()).any(|it| it == text.as_bytes());
    assert_eq!(["kept-user", "erased-user", "erased-id"].map(holds), [true, false, false]);
}
