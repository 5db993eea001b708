//! An opt-out stops messages that were routed before it, and still wait for the provider.

use crate::support::*;

scenario!(stops_the_rest);

const EACH_SECOND: usize = 2;

fn stops_the_rest(rig: &mut Rig) {
    let node = rig.set("providers.ios.rate", format!("{EACH_SECOND}/s")).serve();
    let tokens: Vec<_> = (0..30).map(token).collect();
    node.send(Request::order(0).with("to.apns", tokens));
    // It is one request, so route has now let all its addresses through.
    rig.await_accepted(1);
    node.suppress(json!({"user": "u0"}));
    let before = rig.accepted().len();

    let summary = node.await_settled(30).summary();
    let sent = rig.accepted().len();
    assert!(sent <= before + EACH_SECOND, "{before} went before the opt-out, and {sent} in all");
    assert_eq!(summary, format!("{sent} accepted, {} suppressed opted_out", 30 - sent));
}
