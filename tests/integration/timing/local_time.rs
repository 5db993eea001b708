//! A campaign at a local time reaches each person once, when that time comes for them.

use super::kit::*;

scenario!(follows_each_clock);

fn follows_each_clock(rig: &mut Rig) {
    let node = rig.serve();
    let due = seconds_from_now(5);
    // Kolkata's clocks are a quarter of an hour behind Kathmandu's, and Auckland's hours ahead.
    let zones = ["Asia/Kathmandu", "", "Asia/Kolkata", "Pacific/Auckland"];
    let rows = (0..).zip(zones).map(|(n, zone)| format!("u{n},{},{zone}\n", token(n)));
    let local = wall_clock(due, "Asia/Kathmandu").to_string();
    let flags = ["--local-time", &local, "--default-zone", "Asia/Kathmandu", "--ttl", "1h"];
    create(
        &node,
        "morning",
        &("user,apns,time_zone\n".to_owned() + &rows.collect::<String>()),
        &flags,
    );
    campaign(&node, "fire morning");

    let counts = [(Status::Accepted, 2), (Status::Deferred, 1), (Status::Expired, 1)].into();
    await_view(&node, "morning", |view| view.counts == counts);
    rig.assert_accepted_once(0..2);
    assert!((0..2).all(|n| arrivals(rig, &token(n))[0] >= due));
    let receipts = node.receipts();
    let waiting = receipts.iter().find(|it| it.user.as_deref() == Some("u2")).unwrap();
    assert_eq!(waiting.until, Some(due + Duration::from_secs(15 * 60)));
}
