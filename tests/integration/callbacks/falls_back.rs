//! A failure that comes by callback sends the person to their next channel. SNS never says
//! `delivered`, so its silence does not.

use super::kit::*;

scenario!(on_a_failure_alone);

fn on_a_failure_alone(rig: &mut Rig) {
    use_sns(rig);
    rig.configure(&rig.sandbox.twilio().toml("texts"));
    rig.configure("[categories.order_update]\nchannels = ['sns', 'sms']\nfallback_after = '1ms'");
    let node = rig.serve();
    node.send(requests(1..=2, |n| order(rig, n)));
    node.await_settled(2);
    assert_eq!(post(rig, &node, &signed(rig, "amazon", &failure(rig, 1, "EndpointDisabled"))), 204);
    let receipts = node.await_receipts(|all| all.of("n1").settled() == 3);
    assert_eq!(receipts.of("n1").story(), ["accepted", "failed dead_address", "accepted"]);
    assert_eq!([1, 2].map(|n| rig.sandbox.received_by(&phone(n)).len()), [1, 0]);
}
