//! A replay sends exactly what never arrived, and only once.

use bellwire_sandbox::Script;

use super::kit::*;
use crate::{
    campaigns::kit::{await_view, campaign, create, ending, people},
    fallback::setup::{endings, push_then_sms},
};

scenario!(sends_exactly_the_failures);
scenario!(honours_what_has_changed_since on embedded);
scenario!(of_a_campaign);
scenario!(twice_before_route_has_read_either on kafka);
scenario!(of_each_device_apart on embedded);
scenario!(not_of_a_rejection_that_dedupe_has_forgotten on embedded);
scenario!(by_offsets_of_avro_records on kafka);
scenario!(of_a_rejection_once_the_rules_allow_it);

fn sends_exactly_the_failures(rig: &mut Rig) {
    let failing = [3, 14, 15, 42, 65, 92, 99];
    refuse_once(rig, failing);
    // The failed attempt has used the only slot.
    let node =
        rig.configure("[caps.daily]\ncategories = ['order_update']\nmost = 1\nper = '24h'").serve();
    node.send(requests(0..100, Request::order));
    assert_eq!(node.await_settled(100).endings(), "93 accepted, 7 failed bad_payload");

    let dry = command(&node, "replay").success();
    assert!(dry.contains("7 would be replayed") && dry.contains("orders/n42 to u42"), "{dry}");
    assert!(dry.contains("93 skipped: a provider has accepted it"), "{dry}");
    assert_eq!(replay(&node, "--service auth"), "0 replayed");
    assert_eq!(replay(&node, "--provider android"), "0 replayed");
    assert_eq!(replay(&node, "--until 1h"), "0 replayed");
    assert_eq!(replay(&node, "--reason bad_payload --provider ios --since 1h"), "7 replayed");
    assert_eq!(rig.sandbox.counters().apns.requests, 100);

    assert_eq!(replay(&node, "--status failed --execute --by An"), "7 replayed");
    assert_eq!(node.await_settled(107).endings(), "100 accepted, 7 failed bad_payload");
    node.await_status("orders", "n42", Status::Accepted);
    assert_eq!(replay(&node, "--status failed --execute"), "0 replayed, 7 accepted");
    assert_eq!(audited(&node, "").by_status, [(Status::Accepted, 100)].into());
    rig.assert_accepted_once(0..100);
    assert_eq!(rig.sandbox.counters().apns.requests, 107);
    let actions = command(&node, "actions").success();
    assert!(actions.contains("An (admin)  began a replay, status \"failed\""), "{actions}");

    assert!(command(&node, "replay --provider x").failure().contains("no provider"));
    assert!(command(&node, "replay --topic receipts").failure().contains("send.normal"));
    assert!(command(&node, "replay --status accepted").failure().contains("have been sent"));
}

fn honours_what_has_changed_since(rig: &mut Rig) {
    refuse_once(rig, 1..=6);
    let node = push_then_sms(rig).serve();
    node.call("PUT", "/v1/users/u6/contacts").json(json!({"apns": [token(6)]})).reply().expect(204);
    node.send([
        Request::order(1),
        Request::order(2),
        Request::order(3).with("to.sms", phone(3)),
        Request::order(4),
        Request::order(6).with("to.apns", json!([])),
        Request::order(7).with("send_at", seconds_from_now(3600)),
        Request::order(8).with("send_at", seconds_from_now(-60)).with("ttl", "1s"),
    ]);
    assert_eq!(endings(&node, "n3", 2), ["apns failed", "sms accepted"]);
    node.await_settled(7);
    node.suppress(json!({"user": "u1"}));
    command(&node, "cancel --service orders --id n2").success();
    command(&node, "contacts erase u4").success();
    let brief = Request::order(5).with("ttl", "5s");
    story_of(&node, brief, 1);
    let over = seconds_from_now(5);
    eventually("its lifetime to end", || Millis::now() > over);

    let skipped = "1 pending, 1 other_channel, 2 suppressed, 2 expired, 1 cancelled";
    assert!(!command(&node, "replay").success().contains("u4"));
    assert_eq!(replay(&node, "--execute"), format!("1 replayed, {skipped}"));
    assert_eq!(endings(&node, "n6", 2), ["apns failed", "apns accepted"]);
    assert_once_each(rig.accepted(), [phone(3), token(6)]);
}

fn of_a_campaign(rig: &mut Rig) {
    refuse_once(rig, (0..1200).step_by(100));
    let node = rig.serve();
    create(&node, "sale", &people(0..1200), &["--rate", "max"]);
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 1188 accepted, 12 failed");

    let flags = "--campaign sale --execute --rate 50/s";
    assert_eq!(replay(&node, flags), "12 replayed, 1188 accepted");
    await_view(&node, "sale", |view| view.counts == [(Status::Accepted, 1200)].into());
    assert_eq!(replay(&node, flags), "0 replayed, 1200 accepted");
    rig.assert_accepted_once(0..1200);
    assert_eq!(audited(&node, "--campaign sale").receipts, 1212);
}

fn twice_before_route_has_read_either(rig: &mut Rig) {
    refuse_once(rig, 0..5);
    let node = rig.serve();
    node.send(requests(0..10, Request::order));
    node.await_settled(10);
    node.stop();

    let api = rig.node("api").roles("api").start();
    (0..2).for_each(|_| assert_eq!(replay(&api, "--execute"), "5 replayed, 5 accepted"));
    let node = rig.serve();
    node.await_settled(15);
    // Route takes both replays of a partition in one step, so a repeat would be among these.
    assert_eq!(replay(&api, ""), "0 replayed, 10 accepted");
    await_lag(&api, "");
    rig.assert_accepted_once(0..10);
}

fn of_each_device_apart(rig: &mut Rig) {
    let refuse = |reason| Behaviour::rules([Rule::new(Answer::new(400, reason))]);
    let script = Script::of(Apns, refuse("BadPriority")).and(Fcm, refuse("INVALID_ARGUMENT"));
    rig.sandbox.set_script(script).unwrap();
    let node = rig.serve();
    node.send(Request::order(0).with("to.fcm", [fcm_token(0)]));
    assert_eq!(node.await_settled(2).count(Status::Failed), 2);
    await_lag(&node, "");
    node.stop();

    let api = rig.node("a").roles("api").start();
    for provider in ["ios", "android", "ios"] {
        assert_eq!(replay(&api, &format!("--provider {provider} --execute")), "1 replayed");
    }
    await_lag(&api, "intake - - waiting 3");
    api.stop();
    rig.heal();
    let node = rig.serve();
    node.await_settled(4);
    await_lag(&node, "");
    assert_once_each(rig.accepted(), [token(0), fcm_token(0)]);
}

fn not_of_a_rejection_that_dedupe_has_forgotten(rig: &mut Rig) {
    let node = rig.set("categories.order_update.dedupe", "1s").serve();
    let by_name = Request::order(0).with("to.apns", json!([]));
    assert_eq!(story_of(&node, by_name.clone(), 1), ["rejected no_address"]);
    node.call("PUT", "/v1/users/u0/contacts").json(json!({"apns": [token(0)]})).reply().expect(204);
    story_of(&node, by_name, 2);
    let forgotten = seconds_from_now(1);
    eventually("dedupe to forget it", || Millis::now() > forgotten);
    assert_eq!(replay(&node, "--execute"), "0 replayed, 1 accepted, 1 expired");
}

fn by_offsets_of_avro_records(rig: &mut Rig) {
    refuse_once(rig, 0..10);
    let node = rig.set("kafka.partitions", 1).serve();
    send_avro(rig, &[], &requests(0..10, Request::order));
    node.await_settled(10);
    let topic = rig.kafka().topic("send.normal");
    let flags = format!("--topic {topic} --partition 0 --offsets 2..4 --execute");
    assert_eq!(replay(&node, "--topic send.bulk"), "0 replayed");
    assert_eq!(replay(&node, &flags), "3 replayed");
    node.await_settled(13);
    rig.assert_accepted_once(2..=4);
}

fn of_a_rejection_once_the_rules_allow_it(rig: &mut Rig) {
    let node = rig.set("categories.order_update.channels", vec!["email"]).serve();
    node.send(requests(0..3, Request::order));
    assert_eq!(node.await_settled(3).endings(), "3 rejected no_address");
    assert_eq!(replay(&node, ""), "0 replayed, 3 rejected");
    node.stop();

    let node = rig.set("categories.order_update.channels", vec!["push"]).serve();
    // Its sender has already tried this one again.
    node.send(Request::order(0));
    node.await_settled(4);
    assert_eq!(replay(&node, "--status rejected --execute"), "3 replayed");
    assert_eq!(node.await_settled(7).endings(), "3 accepted, 1 duplicate, 3 rejected no_address");
    assert_eq!(replay(&node, "--status rejected"), "0 replayed, 2 accepted, 1 duplicate");
    node.await_status("orders", "n2", Status::Accepted);
    rig.assert_accepted_once(0..3);
}
