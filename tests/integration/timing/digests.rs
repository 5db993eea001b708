//! A person's events in one window become one message, which each event's receipt names.

use super::kit::*;

scenario!(gather_over_a_restart);

fn gather_over_a_restart(rig: &mut Rig) {
    use_example_templates(rig)
        .configure("[categories.comment]\ndigest = { window = '4s', template = 'comments' }");
    let node = rig.serve();
    let due = seconds_from_now(1);
    let comment = |user, id: &str| {
        let event = Request::order(user)
            .with("category", "comment")
            .with("id", id)
            .with("content.body", id);
        event.with("vars", json!({"author": "Bo"})).with("send_at", due)
    };
    node.send([comment(0, "a"), comment(0, "b"), comment(0, "a"), comment(1, "c")]);
    node.await_settled(4);
    node.stop();
    lose_disk(rig, "a");

    let node = rig.serve();
    let receipts = node.await_settled(6);
    assert_eq!(receipts.endings(), "2 accepted, 1 duplicate, 3 suppressed digested");
    assert_eq!(alerts(rig, 0), ["2 new comments / Bo: a\nBo: b"]);
    assert_eq!(alerts(rig, 1), ["1 new comment / Bo: c"]);
    let [a, b, c] =
        ["a", "b", "c"].map(|id| receipts.of(id).iter().find_map(|it| it.detail.clone()).unwrap());
    assert!(a == b && b != c);
    assert_eq!(receipts.of(&a).story(), ["deferred gathering", "accepted"]);
    node.await_status("orders", &a, Status::Accepted);

    node.send(comment(0, "d"));
    node.await_settled(8);
    assert_eq!(alerts(rig, 0)[1], "1 new comment / Bo: d");
}

scenario!(a_bad_or_cancelled_event_costs_no_other on embedded);

fn a_bad_or_cancelled_event_costs_no_other(rig: &mut Rig) {
    use_example_templates(rig)
        .configure("[categories.comment]\ndigest = { window = '5s', template = 'comments' }");
    let node = rig.serve();
    let comment = |id: &str, vars| {
        let event = Request::order(0).with("category", "comment").with("id", id);
        event.with("content.body", "by {{ user }}").with("vars", vars)
    };
    story_of(&node, comment("a", json!({"author": "An"})), 1);
    node.cli(&["cancel", "--service", "orders", "--all"]).success();
    node.post("/v1/notifications", comment("b", json!({}))).expect(422);
    let brief = comment("c", json!({"author": "Bo"})).with("ttl", "1s");
    node.send([brief, comment("d", json!({"author": "Chi"}))]);
    let endings =
        "1 accepted, 1 cancelled cancelled, 1 expired lifetime_over, 2 suppressed digested";
    assert_eq!(node.await_settled(5).endings(), endings);
    assert_eq!(alerts(rig, 0), ["1 new comment / Chi: by u0"]);
}
