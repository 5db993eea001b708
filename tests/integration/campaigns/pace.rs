//! A campaign goes no faster than its pace, which can change while it runs.
//! A busy machine can only make it slower, so the bounds hold on any.

use super::kit::*;

scenario!(is_kept_and_changed);
scenario!(spread_or_ramped);

/// Fires it, and gives the time until the provider has had this many more.
fn time_to_send(rig: &Rig, node: &Node, order: &str, more: u64) -> Duration {
    let (start, before) = (Instant::now(), rig.accepted().len() as u64);
    campaign(node, order);
    rig.await_accepted(before + more);
    start.elapsed()
}

fn is_kept_and_changed(rig: &mut Rig) {
    let node = rig.serve();
    // At this pace it would outlast the test's patience.
    create(&node, "sale", &people(0..3000), &["--rate", "10/s"]);
    assert!(time_to_send(rig, &node, "fire sale", 25) > Duration::from_secs(2));
    assert!(time_to_send(rig, &node, "pace sale --rate 200/s", 500) > Duration::from_secs(2));

    campaign(&node, "pace sale --over 10h");
    let pace = view(&node, "sale").pace.each_second();
    assert!(pace * 36_000.0 <= 3000.0, "{pace}");
    assert_eq!(hurry(&node, "sale"), "done: 3000 accepted");
    rig.assert_accepted_once(0..3000);
}

fn spread_or_ramped(rig: &mut Rig) {
    let node = rig.serve();
    assert_eq!(create(&node, "usual", &people(0..1), &[]).pace.each_second(), 1000.0);
    let mixed = people(0..150) + &android_rows(150..300);
    create(&node, "spread", &mixed, &["--over", "3s"]);
    assert!(time_to_send(rig, &node, "fire spread", 300) > Duration::from_millis(2500));
    // A tenth of the way up, it has sent 200.
    create(&node, "ramped", &people(300..500), &["--rate", "2000/s", "--ramp", "20s"]);
    assert!(time_to_send(rig, &node, "fire ramped", 200) > Duration::from_millis(1500));

    create(&node, "hurried", &people(500..600), &["--over", "10m"]);
    time_to_send(rig, &node, "fire hurried", 1);
    assert_eq!(hurry(&node, "hurried"), "done: 100 accepted");
}
