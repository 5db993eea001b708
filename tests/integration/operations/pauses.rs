//! A pause holds exactly its scope, on every worker and over a restart, and loses nothing.

use super::kit::*;
use crate::{
    campaigns::kit::{campaign, create, ending, people},
    fallback::setup::{endings, push_then_sms},
};

scenario!(hold_their_scope);
scenario!(of_a_service_cause_no_fallback on embedded);
scenario!(catch_what_has_been_released on kafka);

fn hold_their_scope(rig: &mut Rig) {
    let node = rig.serve();
    let scopes = ["--provider ios", "--channel apns", "--lane bulk", "--service marketing"];
    for (n, scope) in (0..).zip(scopes) {
        assert!(command(&node, &format!("pause {scope} --by An")).success().contains("by An"));
        node.send(Request::promotion(n));
        let other = Request::order(100 + n).on_fcm(&[&fcm_token(n)]);
        assert_eq!(story_of(&node, other, 1), ["accepted"]);
        await_lag(&node, "route ios bulk paused 1");
        assert!(rig.sandbox.received_by(&token(n)).is_empty());
        assert!(command(&node, &format!("resume {scope}")).success().contains("is resumed"));
        node.await_status("marketing", &format!("n{n}"), Status::Accepted);
    }
    assert!(command(&node, "pause --provider iso").failure().contains("no provider"));
    assert!(command(&node, "resume --provider iso").failure().contains("no provider"));
    assert!(command(&node, "resume --lane bulk").success().contains("was not paused"));
    let actions = command(&node, "actions").success();
    assert!(actions.contains("An (admin)  paused lane bulk"), "{actions}");

    command(&node, "pause --channel push").success();
    create(&node, "sale", &people(10..20), &[]);
    campaign(&node, "fire sale");
    node.stop();
    let node = rig.serve();
    assert!(command(&node, "pause").success().starts_with("channel push is paused"));
    await_lag(&node, "campaigns ios bulk paused 10");
    assert_eq!(rig.accepted().len(), 8);
    command(&node, "resume --channel push").success();
    assert_eq!(ending(&node, "sale"), "done: 10 accepted");
}

fn of_a_service_cause_no_fallback(rig: &mut Rig) {
    let node =
        push_then_sms(rig).set("categories.login_code.services", vec!["auth", "orders"]).serve();
    command(&node, "pause --service auth").success();
    command(&node, "pause --provider ios").success();
    let code = |n| Request::login_code(n).with("to.sms", phone(n));
    node.send(code(1));
    node.send(code(2).with("service", "orders"));
    // The second has given up on push, so the first would have too.
    assert_eq!(endings(&node, "n2", 1), ["sms accepted"]);
    command(&node, "resume --provider ios").success();
    command(&node, "resume --service auth").success();
    assert_eq!(endings(&node, "n1", 1), ["apns accepted"]);
}

fn catch_what_has_been_released(rig: &mut Rig) {
    let front = rig.node("a").roles("api,route,receipts,store").start();
    front.send(requests(0..50, Request::order));
    front.send(requests(50..55, Request::login_code));
    await_lag(&front, "deliver ios urgent waiting 5; deliver ios normal waiting 50");

    command(&front, "pause --service orders").success();
    let worker = rig.node("b").roles("deliver").start();
    await_lag(&front, "deliver ios normal paused 50");
    worker.stop();
    lose_disk(rig, "b");
    rig.assert_accepted_once(50..55);

    let _worker = rig.node("b").roles("deliver").start();
    command(&front, "resume --service orders").success();
    front.await_settled(55);
    await_lag(&front, "");
    rig.assert_accepted_once(0..55);
}
