//! A hard bounce kills an address, a soft one only its message, and a complaint is an opt-out.

use super::kit::*;

scenario!(bounces_complaints_and_deliveries);

fn bounces_complaints_and_deliveries(rig: &mut Rig) {
    use_ses(rig);
    let node = rig.set("providers.mail.events.deliveries", true).serve();
    node.send(requests(1..=5, |n| order(rig, n)));
    let id = |number| arrival(rig, &mailbox(number)).reply_id.unwrap();
    let tell = |event: &Envelope| assert_eq!(post(rig, &node, &signed(rig, "mail", event)), 204);
    let complaint = Envelope::complaint(&mailbox(4).to_uppercase(), &id(4), "abuse");
    tell(&complaint);
    assert_eq!(next_message(rig, &node, 4, false), "suppressed opted_out");
    assert_eq!(next_message(rig, &node, 4, true), "accepted");
    node.unsuppress(json!({"address": mailbox(4)}));

    for event in [
        complaint,
        Envelope::complaint(&mailbox(5), &id(5), "not-spam"),
        Envelope::bounce(&mailbox(1), &id(1), "Permanent", "General"),
        Envelope::bounce(&mailbox(2), &id(2), "Transient", "MailboxFull"),
        Envelope::delivery(&mailbox(3), &id(3)),
        // An out-of-office reply.
        Envelope::bounce(&mailbox(3), &id(3), "Transient", "General"),
    ] {
        tell(&event);
    }
    let receipts =
        node.await_receipts(|all| all.count(Status::Failed) == 3 && all.of("n3").len() == 3);
    assert_eq!(receipts.of("n1").story(), ["accepted", "failed dead_address"]);
    assert!(receipts.of("n1")[0].delivery_tracked);
    assert_eq!(receipts.of("n2")[1].detail.as_deref(), Some("Transient/MailboxFull"));
    node.await_status("orders", "n3", Status::Delivered);
    let fates = [1, 2, 3, 4, 5].map(|number| next_message(rig, &node, number, false));
    assert_eq!(fates, ["suppressed dead_address", "accepted", "accepted", "accepted", "accepted"]);
}
