//! A campaign fired for a set time starts then, unless it is called off or its lifetime has passed.

use super::kit::*;

scenario!(starts_on_its_own);
scenario!(expires_while_stopped);
scenario!(expires_while_paused);

fn starts_on_its_own(rig: &mut Rig) {
    let node = rig.serve();
    create(&node, "later", &people(0..50), &[]);
    let far = seconds_from_now(3600);
    assert!(campaign(&node, &format!("fire later --at {far}")).contains(&format!("for {far}")));
    assert!(campaign(&node, "disarm later").contains("later is staged"));
    let past = attempt(&node, &format!("fire later --at {}", seconds_from_now(-3600)));
    assert!(past.failure().contains("within the coming year"));

    let start = seconds_from_now(3);
    campaign(&node, &format!("fire later --at {start}"));
    node.stop();
    assert_eq!(ending(&rig.serve(), "later"), "done: 50 accepted");
    rig.assert_accepted_once(0..50);
    assert!(rig.sandbox.counters().apns.first_arrival_us.unwrap() as i64 / 1000 >= start.0);
}

fn expires_while_stopped(rig: &mut Rig) {
    // With no worker to send it, how long the stop takes does not matter.
    let node = rig.node("a").roles("api").start();
    create(&node, "late", &people(0..600), &["--ttl", "1s"]);
    let start = seconds_from_now(2);
    campaign(&node, &format!("fire late --at {start}"));
    node.stop();
    eventually("its lifetime to end", || Millis::now() > start + Duration::from_secs(1));

    let node = rig.serve();
    assert_eq!(ending(&node, "late"), "expired: 600 expired");
    assert_eq!(node.await_settled(600).endings(), "600 expired lifetime_over");
    assert_eq!(attempt(&node, "wait late").status.code(), Some(3));
    assert_eq!(rig.sandbox.counters().apns.requests, 0);
}

/// People wait in every place: in the audience, parked for the pace, and before the provider.
fn expires_while_paused(rig: &mut Rig) {
    let node = rig.set("providers.ios.rate", "5/s").serve();
    let both = (0..1000).map(|n| format!("u{n},{},{}\n", token(n), fcm_token(n)));
    create(
        &node,
        "sale",
        &(people([]) + &both.collect::<String>()),
        &["--ttl", "6s", "--rate", "40/s"],
    );
    campaign(&node, "arm sale");
    campaign(&node, "fire sale");
    rig.await_accepted(20);
    node.call("POST", "/v1/campaigns/sale/pause").reply();
    let counts = await_view(&node, "sale", |view| view.finished).address_counts;
    let sent = rig.accepted().len() as u64;
    assert_eq!(counts, [(Status::Accepted, sent), (Status::Expired, 2000 - sent)].into());
}
