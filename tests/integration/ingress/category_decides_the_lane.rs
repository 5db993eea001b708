//! A request takes its lane from its category, and sends once, whichever topics and partitions it came by.

use crate::support::*;

scenario!(on_any_topic on kafka);

fn on_any_topic(rig: &mut Rig) {
    // Without a registry, the receipts topic is JSON.
    let node = rig.unset("kafka.schema_registry").serve();
    let kafka = rig.kafka();
    let one_for_each_lane = [Request::login_code(0), Request::order(1), Request::promotion(2)];
    for lane in Lane::ALL {
        for partition in 0..3 {
            let letters =
                one_for_each_lane.clone().map(|it| Letter::from(it).on_partition(partition));
            kafka.produce(&format!("send.{lane}"), letters);
        }
    }

    let letters = kafka.tap("receipts").take(27);
    let from_json =
        |letter: &Letter| serde_json::from_slice(letter.value.as_ref().unwrap()).unwrap();
    let receipts = Receipts(letters.iter().map(from_json).collect());
    for (letter, receipt) in letters.iter().zip(receipts.iter()) {
        assert_eq!(letter.key.as_deref(), Some(receipt.user.as_ref().unwrap().as_bytes()));
    }
    for (n, lane) in Lane::ALL.into_iter().enumerate() {
        let own = receipts.of(&format!("n{n}"));
        assert_eq!(own.summary(), "1 accepted, 8 duplicate");
        assert!(own.iter().all(|receipt| receipt.lane == lane), "{own:?}");
    }
    rig.assert_accepted_once(0..3);
    let log = node.process.stderr();
    assert!(!log.contains("ERROR"), "{log}");
}
