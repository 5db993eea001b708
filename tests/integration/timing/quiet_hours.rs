//! Quiet hours hold a message until they end by the recipient's clock, or expire it.

use super::kit::*;

scenario!(hold_requests_and_campaigns_over_a_restart);
scenario!(catch_a_message_that_waited_into_them on embedded);

fn hold_requests_and_campaigns_over_a_restart(rig: &mut Rig) {
    let (from, until) = (seconds_from_now(-3600), seconds_from_now(3600));
    quiet_between(rig, "promotion", from, until);
    quiet_between(rig, "login_code", from, until);
    let node = rig.serve();
    node.send([
        Request::promotion(0),
        Request::promotion(1).with("to.time_zone", "Europe/London"),
        Request::promotion(2).with("ttl", "10m"),
        Request::login_code(3),
    ]);
    let receipts = node.await_receipts(|all| all.settled() == 3 && !all.of("n0").is_empty());
    assert_eq!(receipts.of("n0").story(), ["deferred quiet_hours"]);
    assert_eq!(receipts.of("n2").story(), ["expired quiet_hours"]);
    node.await_status("marketing", "n0", Status::Deferred);
    let said = node.cli(&["status", "marketing", "n0"]).success();
    assert!(said.contains("quiet hours") && said.contains(&format!("until {until}")), "{said}");
    create(&node, "long", &people(4..6), &["--rate", "max"]);
    assert!(attempt(&node, "arm long --within 5s").failure().contains("quiet hours"));
    campaign(&node, "fire long");
    await_view(&node, "long", |view| view.counts.get(&Status::Deferred) == Some(&2));
    campaign(&node, "cancel long");
    assert_eq!(ending(&node, "long"), "cancelled: 2 cancelled");
    node.stop();

    let until = seconds_from_now(12);
    quiet_between(rig, "promotion", from, until);
    let node = rig.serve();
    node.send(Request::promotion(6));
    create(&node, "short", &people(7..30), &[]);
    campaign(&node, "fire short");
    node.stop();
    lose_disk(rig, "a");
    assert_eq!(ending(&rig.serve(), "short"), "done: 23 accepted");
    rig.assert_accepted_once([1, 3].into_iter().chain(6..30));
    assert!((6..30).all(|n| arrivals(rig, &token(n))[0] >= until));
}

fn catch_a_message_that_waited_into_them(rig: &mut Rig) {
    let from = seconds_from_now(6);
    quiet_between(rig, "order_update", from, seconds_from_now(3600));
    let node = rig.set("providers.ios.rate", "2/s").serve();
    node.send(requests(0..30, Request::order));
    let receipts = node.await_receipts(|all| all.len() == 30);
    assert!(receipts.summary().ends_with("deferred quiet_hours"), "{}", receipts.summary());
    let last = (0..30).flat_map(|n| arrivals(rig, &token(n))).max();
    assert!(last < Some(from + Duration::from_secs(1)));
}
