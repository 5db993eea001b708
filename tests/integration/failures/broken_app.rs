//! An app whose TLS handshake always fails backs off and alerts. The channel's other app goes on.

use super::apps::two_apps;
use crate::support::*;

scenario!(stays_alone on kafka);

fn stays_alone(rig: &mut Rig) {
    let driver = two_apps(rig);
    driver.script(Apns, Behaviour { fault: Some(Fault::FailTls), ..Behaviour::default() });
    let node = rig.serve();
    let app = |n| if n < 500 { "driver" } else { "rider" };
    node.send(requests(0..600, |n| Request::order(n).with("app", app(n))));

    assert_eq!(node.await_settled(100).endings(), "100 accepted");
    rig.assert_accepted_once(500..600);
    await_alert(&node, &["ios_driver", "the provider is down"]);
    await_metric(&node, r#"provider_down{provider="ios_driver"} 1"#);
    await_metric(&node, r#"provider_down{provider="ios"} 0"#);
    let handshakes = driver.sandbox.counters().apns.connections;
    assert!((1..100).contains(&handshakes), "{handshakes} handshakes for 500 messages");

    driver.heal();
    assert_eq!(node.await_settled(600).endings(), "600 accepted");
    driver.assert_accepted_once(0..500);
}
