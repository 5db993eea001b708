//! Address counts around the size of a batch lose nobody.

use crate::support::*;

scenario!(around_a_batch);

fn around_a_batch(rig: &mut Rig) {
    let node = rig.serve();
    let (sizes, mut tokens) = ([499, 500, 501, 1000], (0..).map(token));
    let mut to_many =
        |n| Request::order(n).with("to.apns", tokens.by_ref().take(n as usize).collect::<Vec<_>>());
    node.send(requests(sizes, &mut to_many));
    node.post("/v1/notifications", to_many(1001)).expect(422);

    let receipts = match rig.deployment {
        Deployment::Embedded => node.await_settled(2500),
        Deployment::Kafka => rig.kafka().await_settled(2500),
    };
    rig.assert_accepted_once(0..2500);
    for size in sizes {
        let id = format!("n{size}");
        let own = receipts.of(&id);
        assert_eq!(own.summary(), format!("{size} accepted"));
        let addresses: std::collections::BTreeSet<_> =
            own.iter().map(|it| &it.address_hash).collect();
        assert_eq!(addresses.len(), size as usize);
        eventually("the store to have them all", || {
            node.await_status("orders", &id, Status::Accepted).receipts.len() == size as usize
        });
    }
}
