//! When nearly every address is called dead, Bellwire doubts the provider. An old list goes out.

use crate::support::*;

scenario!(revokes_and_holds_over_a_restart on kafka);
scenario!(confirm_stale_releases on embedded);
scenario!(an_old_list_goes_out on embedded);

/// Sends to 300 addresses that are all called dead. The 190th begins the wave.
fn raise_a_wave(rig: &Rig) -> Node {
    rig.script(Apns, Behaviour::rules([Rule::new(Answer::new(410, "Unregistered"))]));
    let node = rig.serve();
    node.send(requests(0..300, Request::order));
    let summary = node.await_receipts(|all| all.len() >= 300).summary();
    assert_eq!(summary, "111 deferred dead_wave, 189 failed dead_address");
    await_wave(&node);
    node
}

fn await_wave(node: &Node) {
    await_alert(node, &["bellwire confirm-stale ios"]);
    await_metric(node, r#"provider_dead_wave{provider="ios"} 1"#);
}

fn again(number: u64) -> Request {
    Request::order(number).with("id", "again")
}

fn revokes_and_holds_over_a_restart(rig: &mut Rig) {
    raise_a_wave(rig).stop();
    let node = rig.serve();
    await_wave(&node);
    rig.heal();
    assert_eq!(node.await_settled(300).endings(), "111 accepted, 189 failed dead_address");

    node.send(requests(0..300, again));
    assert_eq!(node.await_settled(600).of("again").endings(), "300 accepted");
    await_metric(&node, r#"provider_dead_wave{provider="ios"} 0"#);
}

fn confirm_stale_releases(rig: &mut Rig) {
    let node = raise_a_wave(rig);
    let held = node.receipts().0.into_iter().find(|it| it.status == Status::Deferred).unwrap();
    node.cli(&["confirm-stale", "ios"]).success();
    assert_eq!(node.await_settled(300).endings(), "300 failed dead_address");
    await_metric(&node, r#"provider_dead_wave{provider="ios"} 0"#);
    let request = again(held.id[1..].parse().unwrap());
    assert_eq!(story_of(&node, request, 1), ["suppressed dead_address"]);
}

fn an_old_list_goes_out(rig: &mut Rig) {
    let node = rig.serve();
    let address = |n| if n % 5 < 3 { format!("dead{n:060}") } else { token(n) };
    node.send(requests(0..1000, |n| Request::order(n).with("to.apns", [address(n)])));
    assert_eq!(node.await_settled(1000).summary(), "400 accepted, 600 failed dead_address");
    let request = again(0).with("to.apns", [address(0)]);
    assert_eq!(story_of(&node, request, 1), ["suppressed dead_address"]);
}
