//! An accepted message falls back when it bounces, or with `fallback_after` when nothing is heard.

use std::net::TcpListener;

use bellwire_sandbox::{Callbacks, Provider::Twilio};

use super::setup::*;
use crate::support::*;

scenario!(on_a_bounce);
scenario!(on_silence on embedded);

/// Twilio calls the node back, so the node's port must be known before it starts.
fn sms_then_push(rig: &mut Rig) -> &mut Rig {
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    push_then_sms(rig)
        .set("categories.order_update.channels", vec!["sms", "push"])
        .set("server.listen", address.to_string())
        .set("server.public_url", format!("http://{address}"))
}

fn on_a_bounce(rig: &mut Rig) {
    let callbacks = Some(Callbacks { delivered: true, ..Callbacks::default() });
    rig.script(Twilio, Behaviour { callbacks, ..Behaviour::default() });
    let node = sms_then_push(rig).serve();
    node.send(Request::order(1).with("to.sms", phone(1)));
    node.await_status("orders", "n1", Status::Delivered);
    node.send(Request::order(2).with("to.sms", "+99900000002"));
    let mut bounced = endings(&node, "n2", 3);
    bounced.sort();
    assert_eq!(bounced, ["apns accepted", "sms accepted", "sms failed"]);
    assert_eq!(rig.accepted(), [phone(1), "+99900000002".into(), token(2)]);
}

fn on_silence(rig: &mut Rig) {
    let node = sms_then_push(rig).set("categories.order_update.fallback_after", "2s").serve();
    // APNs reports no deliveries, so its silence means nothing.
    node.send(Request::order(1).with("to.sms", phone(1)).with("channels", ["push", "sms"]));
    assert_eq!(endings(&node, "n1", 1), ["apns accepted"]);
    node.send(Request::order(2).with("to.sms", phone(2)));
    assert_eq!(endings(&node, "n2", 2), ["sms accepted", "apns accepted"]);
    assert_eq!(rig.accepted(), [token(1), phone(2), token(2)]);
    assert!(arrivals(rig, &token(2))[0] >= arrivals(rig, &phone(2))[0] + Duration::from_secs(2));
}
