//! Addresses that are turned down before sending say nothing of the provider.

use crate::support::*;

scenario!(leave_the_breaker_closed on embedded);

fn leave_the_breaker_closed(rig: &mut Rig) {
    rig.configure(&rig.sandbox.webpush().toml("web"));
    let node = rig.set("categories.order_update.channels", vec!["webpush"]).serve();
    let unlisted = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let foreign = |number: u64| {
        let mut subscription = rig.sandbox.webpush_subscription(&number.to_string());
        subscription.endpoint = format!("https://{}/{number}", unlisted.local_addr().unwrap());
        order_to(number, "webpush", [subscription])
    };
    // Twenty failures in a row would open it.
    node.send(requests(0..25, foreign));
    node.await_receipts(|all| (0..25).all(|n| !all.of(&format!("n{n}")).is_empty()));
    assert_eq!(node.metric("bellwire_provider_down{provider=\"web\"}"), 0.0);
    assert_eq!(rig.sandbox.received(), []);
}
