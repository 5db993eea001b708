//! A lifetime counts from when the request was written, and what is left of it goes to the provider.

use crate::support::*;

scenario!(end_while_waiting);
scenario!(count_from_the_record on kafka);

fn end_while_waiting(rig: &mut Rig) {
    rig.set("categories.promotion.ttl", "1s");
    let front = rig.node("a").roles("api").start();
    let before = Millis::now();
    front.send([
        Request::order(0).with("ttl", "1s"),
        Request::promotion(1),
        Request::promotion(2).with("ttl", "1h"),
        Request::login_code(3),
        Request::order(4),
    ]);
    let after = Millis::now();
    front.stop();
    std::thread::sleep(Duration::from_secs(1));

    assert_eq!(rig.serve().await_settled(5).summary(), "3 accepted, 2 expired lifetime_over");
    rig.assert_accepted_once(2..5);
    for (n, lifetime) in [(2, 3600), (3, 600), (4, 24 * 3600)] {
        let headers = rig.sandbox.received_by(&token(n)).remove(0).headers;
        let start = headers["apns-expiration"].parse::<i64>().unwrap() - lifetime;
        assert!((before.0 / 1000..=after.0 / 1000 + 1).contains(&start), "{headers:?}");
    }
}

fn count_from_the_record(rig: &mut Rig) {
    let node = rig.serve();
    let written = |n, seconds| Letter {
        timestamp: Some(seconds_from_now(seconds)),
        ..Request::login_code(n).into()
    };
    rig.kafka().produce("send.urgent", [written(0, -601), written(1, -60), written(2, 1800)]);

    assert_eq!(node.await_settled(3).of("n0").story(), ["expired lifetime_over"]);
    rig.assert_accepted_once([1, 2]);
    // A producer's clock that runs ahead buys no time.
    let expiration = &rig.sandbox.received_by(&token(2))[0].headers["apns-expiration"];
    assert!(expiration.parse::<i64>().unwrap() <= seconds_from_now(601).0 / 1000);
}

scenario!(an_expired_backlog_uses_no_pace on embedded);

fn an_expired_backlog_uses_no_pace(rig: &mut Rig) {
    let node = rig.set("categories.promotion.pace", "5/s").serve();
    node.send(requests(0..400, |n| Request::promotion(n).with("ttl", "1s")));
    // At the pace, it would wait 80 s.
    assert_eq!(story_of(&node, Request::promotion(400).with("ttl", "40s"), 1), ["accepted"]);
}
