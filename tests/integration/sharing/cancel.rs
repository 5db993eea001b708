//! `cancel` discards what it names, wherever that waits, and nothing else.

use super::kit::*;

scenario!(by_category_time_and_id);
scenario!(must_say_how_far_back on embedded);

fn cancel(node: &Node, words: &str) -> Ran {
    run(node.command(&["cancel"]).args(words.split(' ')), "")
}

/// A time after all that has been taken in, and before all that will be.
fn between() -> Millis {
    let at = Millis(Millis::now().0 + 1);
    eventually("the clock to move", || Millis::now() > at);
    at
}

fn by_category_time_and_id(rig: &mut Rig) {
    let node = serve_shut(rig);
    assert_eq!(story_of(&node, Request::order(0), 1), ["accepted"]);
    // The first of each lane gets as far as the sender, and the rest wait in route.
    queue(&node, requests(100..101, Request::order));
    queue(&node, requests(1..10, Request::promotion));
    let since = between();
    queue(&node, [requests(101..300, Request::promotion), requests(10..20, rival)].concat());
    queue(&node, requests(20..30, |n| Request::promotion(n).with("service", "orders")));
    let until = between();
    queue(&node, requests(30..40, Request::promotion));

    let span = format!("--service marketing --category promotion --since {since} --until {until}");
    assert!(cancel(&node, &span).success().contains("marketing's events in promotion"));
    cancel(&node, "--service orders --id n100").success();
    node.await_status("marketing", "n299", Status::Cancelled);
    cancel(&node, "--service auth --all").success();
    between();
    node.send(Request::login_code(40));

    open(rig, &node, "max");
    let endings = node.await_settled(480).endings();
    assert_eq!(endings, "41 accepted, 200 cancelled cancelled, 239 duplicate");
    rig.assert_accepted_once(0..41);
}

fn must_say_how_far_back(rig: &mut Rig) {
    let node = rig.serve();
    assert!(cancel(&node, "--service orders").failure().contains("--all"));
    assert!(cancel(&node, "--service orders --all --category x").failure().contains("no category"));
    assert!(cancel(&node, "--service orders --since 1m --until 2m").failure().contains("since"));
    let refused = node.post("/v1/cancellations", json!({"service": "orders"})).expect(422);
    assert_eq!(refused.json::<Value>()["field"], "since");
}
