//! A status token holds for one provider, and a STOP error for the time when its send began.

use bellwire_sandbox::Provider::Twilio;

use super::kit::*;

scenario!(a_token_is_bound_to_its_provider on embedded);
scenario!(a_start_during_a_send_outlasts_its_error on embedded);

fn a_token_is_bound_to_its_provider(rig: &mut Rig) {
    use_twilio(rig);
    // It has the same secret, so only the token can tell the two apart.
    rig.configure(&rig.sandbox.twilio().toml("spare")).set("providers.spare.standby", true);
    let node = rig.serve();
    node.send(order(rig, 1));
    let genuine = status(rig, 1, "delivered", None);
    let moved = genuine.url.replace("/texts/", "/spare/");
    let id = arrival(rig, &phone(1)).reply_id.unwrap();
    let forged = rig.sandbox.twilio_status(&moved, &id, &phone(1), "failed", Some("30006"));
    assert_eq!([&forged, &genuine].map(|it| post(rig, &node, it)), [403, 200]);
    assert_eq!(node.await_settled(2).summary(), "1 accepted, 1 delivered");
}

fn a_start_during_a_send_outlasts_its_error(rig: &mut Rig) {
    use_twilio(rig);
    let stopped = Behaviour::rules([Rule::new(Answer::new(400, "21610")).times(1)]);
    rig.script(Twilio, Behaviour { latency_ms: 5000, ..stopped });
    let node = rig.set("providers.texts.timeout", "5m").serve();
    node.send(order(rig, 1));
    let began = arrival(rig, &phone(1)).arrived_at_us as i64 / 1000;
    eventually("a later millisecond", || Millis::now().0 > began);
    let url = format!("{PUBLIC_URL}/callbacks/texts");
    assert_eq!(post(rig, &node, &rig.sandbox.twilio_inbound(&url, &phone(1), "START")), 200);
    assert_eq!(node.await_settled(1).story(), ["failed sms_stop"]);
    rig.heal();
    // A restart reads every mark that has been written.
    node.stop();
    assert_eq!(next_message(rig, &rig.serve(), 1, true), "accepted");
}
