//! After a flood the store skips the `queued` of messages that it will find accepted, and no other.

use crate::support::*;

scenario!(keeps_every_status);

/// More than one window of `queued`, which all lie before the first `accepted`.
const ORDERS: u64 = 30;
const DEVICES: u64 = 1000;

fn keeps_every_status(rig: &mut Rig) {
    let stays_queued = |n: &u64| n % 10 == 9;
    let sent = (0..ORDERS).filter(|n| !stays_queued(n)).count() as u64;
    if rig.deployment == Deployment::Kafka {
        rig.set("kafka.partitions", 1);
    }
    let node = rig.set("store.write_rate", "1/h").set("providers.ios.rate", "max").serve();
    node.cli(&["pause", "--provider", "ios"]).success();
    node.cli(&["pause", "--provider", "android"]).success();
    for n in 0..ORDERS {
        let tokens: Vec<_> = (n * DEVICES..(n + 1) * DEVICES).map(token).collect();
        node.send(order_to(n, if stays_queued(&n) { "fcm" } else { "apns" }, tokens));
    }
    // Only outcomes that have waited count as a backlog.
    std::thread::sleep(Duration::from_secs(3));
    node.cli(&["resume", "--provider", "ios"]).success();
    rig.await_accepted(sent * DEVICES);
    node.stop();

    let node = rig.unset("store.write_rate").serve();
    for n in 0..ORDERS {
        let (status, receipts) =
            if stays_queued(&n) { (Status::Queued, 0) } else { (Status::Accepted, DEVICES) };
        eventually("the look-up to be complete", || {
            node.await_status("orders", &format!("n{n}"), status).receipts.len() as u64 == receipts
        });
    }
    node.stop();

    // On Kafka the store never waits for what it reads ahead, so the saving is not certain.
    if rig.deployment == Deployment::Embedded {
        let store = rusqlite::Connection::open(rig.data_dir("a").join("store.db")).unwrap();
        let rows: u32 =
            store.query_row("SELECT count(*) FROM outcomes", [], |it| it.get(0)).unwrap();
        assert!(u64::from(rows) < (ORDERS + sent - 5) * DEVICES, "{rows}");
    }
}
