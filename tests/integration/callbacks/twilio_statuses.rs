//! Statuses come twice and out of order, and each address still ends right, with one receipt for
//! each change.

use super::kit::*;

scenario!(in_any_order);

fn in_any_order(rig: &mut Rig) {
    use_twilio(rig);
    let node = rig.serve();
    node.send(requests(1..=4, |n| order(rig, n)));
    let (delivered, landline) =
        (status(rig, 1, "delivered", None), status(rig, 3, "failed", Some("30006")));
    let sent = status(rig, 1, "sent", None);
    let filtered = status(rig, 2, "undelivered", Some("30007"));
    let contradicted = status(rig, 1, "undelivered", Some("30003"));
    for callback in [&delivered, &sent, &delivered, &filtered, &landline, &landline, &contradicted]
    {
        assert_eq!(post(rig, &node, callback), 200);
    }

    let genuine = status(rig, 4, "delivered", None);
    let altered =
        Callback { body: genuine.body.replace("=delivered", "=failed"), ..genuine.clone() };
    let misdirected = Callback { url: genuine.url.clone(), ..landline };
    let unsigned = Callback { headers: Default::default(), ..genuine.clone() };
    let invented = format!("{PUBLIC_URL}/callbacks/texts/AAAA");
    let tokenless = rig.sandbox.twilio_status(&invented, "SM1", &phone(4), "failed", None);
    for forged in [altered, misdirected, unsigned, tokenless] {
        assert_eq!(post(rig, &node, &forged), 403);
    }
    node.anonymous().call("POST", "/callbacks/nobody").reply().expect(404);
    assert_eq!(post(rig, &node, &status(rig, 4, "read", None)), 200);

    use Status::*;
    for (id, status) in [("n1", Delivered), ("n2", Failed), ("n3", Failed), ("n4", Opened)] {
        node.await_status("orders", id, status);
    }
    let receipts = node.await_settled(9);
    assert_eq!(
        receipts.summary(),
        "4 accepted, 1 delivered, 1 failed dead_address, 2 failed undelivered, 1 opened"
    );
    assert!(
        receipts.iter().all(|it| it.delivery_tracked && it.attempt == 1 || it.status == Failed)
    );
    let listed: Vec<Receipt> =
        node.cli(&["receipts", "--json", "--status", "failed", "--reason", "dead_address"]).json();
    let listed: Vec<_> = listed.iter().map(|it| (&*it.id, it.detail.as_deref())).collect();
    assert_eq!(listed, [("n3", Some("30006"))]);
    assert_eq!(next_message(rig, &node, 3, true), "suppressed dead_address");
    assert_eq!(next_message(rig, &node, 2, true), "accepted");
}
