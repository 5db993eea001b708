//! Wrong credentials at SNS come back as dead tokens, and must cost no address. A late burst from a
//! list that is merely old must.

use super::kit::*;

scenario!(a_mistake_costs_no_address);
scenario!(an_old_list_is_believed);

fn a_mistake_costs_no_address(rig: &mut Rig) {
    use_sqs(rig, true);
    let node = rig.serve();
    node.send(requests(0..300, |n| order(rig, n)));
    node.await_settled(300);
    // Messages are grouped by the second in which they were sent.
    std::thread::sleep(Duration::from_secs(1));

    fail_on_queue(rig, Some(1), 0);
    node.send(requests(300..320, |n| order(rig, n)));
    node.await_settled(340);
    assert_eq!(next_message(rig, &node, 300, true), "suppressed dead_address");
    node.send(requests(320..600, |n| order(rig, n)));
    let receipts = node.await_receipts(|all| all.count(Status::Failed) == 300);
    assert!(receipts.summary().contains("failed dead_wave"), "{}", receipts.summary());
    assert!(node.process.stderr().contains("confirm-stale amazon"));
    assert!(node.get("/metrics").text.contains(r#"dead_wave{provider="amazon"} 1"#));

    rig.heal();
    node.send(requests(300..600, |n| order(rig, n).with("id", "again")));
    let again = node.await_receipts(|all| all.of("again").settled() == 300).of("again");
    assert_eq!(again.summary(), "300 accepted");

    node.cli(&["confirm-stale", "amazon"]).success();
    fail_on_queue(rig, Some(1), 0);
    node.send(requests(600..900, |n| order(rig, n).with("id", "stale")));
    let stale = node.await_receipts(|all| all.of("stale").settled() == 600).of("stale");
    assert_eq!(stale.summary(), "300 accepted, 300 failed dead_address");
}

fn an_old_list_is_believed(rig: &mut Rig) {
    use_sqs(rig, true);
    let node = rig.serve();
    node.send(requests(0..800, |n| order(rig, n)));
    node.await_settled(800);
    for number in (0..800).step_by(2) {
        let event = failure(rig, number, "InvalidPlatformToken").message;
        rig.sandbox.enqueue(&rig.sandbox.sns().queue_url, event).unwrap();
    }
    assert_eq!(node.await_settled(1200).summary(), "800 accepted, 400 failed dead_address");
    assert_eq!(next_message(rig, &node, 0, true), "suppressed dead_address");
}
