//! Campaigns share a provider, and within one a slow provider holds back only its own people.

use super::kit::*;

scenario!(a_provider);
scenario!(a_slow_provider);
scenario!(a_provider_that_is_down);

fn a_provider(rig: &mut Rig) {
    let node = rig.set("providers.ios.rate", "200/s").serve();
    create(&node, "large", &people(0..10_000), &["--rate", "max"]);
    create(&node, "small", &people(10_000..10_400), &["--rate", "max"]);
    campaign(&node, "fire large");
    rig.await_accepted(50);
    campaign(&node, "fire small");
    assert_eq!(ending(&node, "small"), "done: 400 accepted");

    let is_small: Vec<_> = rig.accepted().iter().map(|it| *it >= token(10_000)).collect();
    let first = is_small.iter().position(|it| *it).unwrap();
    let last = is_small.iter().rposition(|it| *it).unwrap();
    let large_meanwhile = last - first + 1 - 400;
    assert!((200..=800).contains(&large_meanwhile), "{large_meanwhile}");
}

fn fire_mixed(rig: &Rig) -> Node {
    let node = rig.serve();
    create(&node, "sale", &(people(0..3000) + &android_rows(3000..6000)), &["--rate", "max"]);
    campaign(&node, "fire sale");
    eventually("FCM to have all its people", || rig.sandbox.counters().fcm.accepted == 3000);
    assert!(!view(&node, "sale").finished);
    node
}

fn a_slow_provider(rig: &mut Rig) {
    let node = fire_mixed(rig.set("providers.ios.rate", "5/s"));
    campaign(&node, "cancel sale");
    let (ending, sent) = (ending(&node, "sale"), rig.accepted().len());
    assert_eq!(ending, format!("cancelled: {sent} accepted, {} cancelled", 6000 - sent));
}

fn a_provider_that_is_down(rig: &mut Rig) {
    rig.script(Apns, Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
    let node = fire_mixed(rig);
    rig.heal();
    assert_eq!(ending(&node, "sale"), "done: 6000 accepted");
    assert_eq!(rig.accepted().len(), 6000);
}
