//! A repeat is dropped after a clean stop, a crash, and on Kafka the loss of the disk.

use crate::support::*;

scenario!(sends_once);

fn sends_once(rig: &mut Rig) {
    // Urgent and the rest are routed apart, each with its own state.
    let mixed = |n| if n % 2 == 0 { Request::login_code(n) } else { Request::order(n) };
    // Each round repeats all earlier rounds, and adds 20.
    let mut sent = 0;
    let mut round = |node: &Node, people: u64| {
        node.send(requests(0..people, mixed));
        sent += people;
        let receipts = node.await_settled(sent as usize);
        assert_eq!(receipts.count(Status::Accepted), people as usize, "{}", receipts.summary());
        assert_eq!(receipts.count(Status::Duplicate), (sent - people) as usize);
    };

    let node = rig.serve();
    round(&node, 20);
    round(&node, 40);
    node.stop();
    let node = rig.serve();
    round(&node, 60);
    node.kill();
    let node = rig.serve();
    round(&node, 80);
    node.stop();
    lose_disk(rig, "a");
    round(&rig.serve(), 100);
    rig.assert_accepted_once(0..100);
}
