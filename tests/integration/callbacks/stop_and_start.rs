//! STOP holds from the moment that it is answered, with no callbacks stage running, and nothing
//! stale undoes the person's last word.

use super::kit::*;

scenario!(the_last_word_holds);

fn the_last_word_holds(rig: &mut Rig) {
    use_twilio(rig);
    let node = rig.node("a").roles("api,route,deliver").start();
    let url = format!("{PUBLIC_URL}/callbacks/texts");
    let text = |body| rig.sandbox.twilio_inbound(&url, &phone(1), body);
    node.send(order(rig, 1));
    let refusal = status(rig, 1, "failed", Some("21610"));
    let (stop, start) = (text(" Stop\n"), text("START"));
    assert_eq!(post(rig, &node, &stop), 200);
    node.kill();

    let node = rig.serve();
    let after = |callback: &Callback, answer| {
        assert_eq!(post(rig, &node, callback), answer);
        next_message(rig, &node, 1, true)
    };
    let forged = Callback { body: stop.body.replace("Stop", "START"), ..stop.clone() };
    assert_eq!(after(&forged, 403), "suppressed sms_stop");
    assert_eq!(after(&start, 200), "accepted");
    assert_eq!(after(&stop, 200), "accepted");
    assert_eq!(after(&text("stop by at noon"), 200), "accepted");

    assert_eq!(post(rig, &node, &refusal), 200);
    assert_eq!(node.await_status("orders", "n1", Status::Failed).reason, Some(Reason::SmsStop));
    assert_eq!(next_message(rig, &node, 1, true), "accepted");

    assert_eq!(after(&text("quit"), 200), "suppressed sms_stop");
    assert_eq!(after(&start, 200), "suppressed sms_stop");

    node.send(order(rig, 2));
    assert_eq!(post(rig, &node, &status(rig, 2, "failed", Some("21610"))), 200);
    node.await_status("orders", "n2", Status::Failed);
    let after_lifting = |scope: Value| {
        node.call("DELETE", "/v1/suppressions").json(&scope).reply().expect(204);
        next_message(rig, &node, 2, true)
    };
    assert_eq!(after_lifting(json!({"address": phone(2)})), "suppressed sms_stop");
    assert_eq!(after_lifting(json!({"address": phone(2), "channel": "sms"})), "accepted");
}
