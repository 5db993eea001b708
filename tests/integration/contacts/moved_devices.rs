//! A device that moves to another user gets none of the first one's messages.

use std::thread;

use super::common::*;

scenario!(queued_and_staged_messages_stay_behind);
scenario!(rival_claims_end_with_one_owner);

fn queued_and_staged_messages_stay_behind(rig: &mut Rig) {
    let node = rig.serve();
    let phone = || json!({"apns": [token(1)]});
    update(&node, "PUT", "an", json!({"apns": [token(1)], "email": "home@example.com"}));
    stage(&node, "sale", "user\nan\n");
    rig.script(Apns, Behaviour::rules([Rule::new(Answer::new(503, "ServiceUnavailable"))]));
    node.send(order_for("an", "queued"));
    node.await_receipts(|all| all.count(Status::Deferred) > 0);

    update(&node, "PATCH", "bo", json!({"apns": [token(1)], "email": "home@example.com"}));
    assert_eq!(contacts(&node, "an"), json!({"email": "home@example.com"}));
    assert_eq!(node.await_settled(1).endings(), "1 suppressed address_moved");
    rig.heal();
    assert_eq!(fire(&node, "sale", 1).summary(), "1 suppressed address_moved");
    let carried = |id| Request::login_code(1).with("id", id).with("to.user", "an");
    assert_eq!(story_of(&node, carried("stale"), 1), ["suppressed address_moved"]);

    // Neither an old list nor a late update takes it back.
    assert_eq!(import(&node, &format!("user,apns\nan,{}\n", token(1)), &[])["superseded"], 1);
    update(
        &node,
        "PATCH",
        "an",
        json!({"apns": [token(1)], "registered_at": seconds_from_now(-600)}),
    );
    assert_eq!(story_of(&node, order_for("an", "gone"), 1), ["rejected no_address"]);
    assert!(rig.accepted().is_empty());
    assert_eq!(story_of(&node, order_for("bo", "new"), 1), ["accepted"]);

    update(&node, "PATCH", "an", phone());
    assert_eq!(story_of(&node, carried("back"), 1), ["accepted"]);
    let for_bo = carried("left").with("to.user", "bo");
    assert_eq!(story_of(&node, for_bo, 1), ["suppressed address_moved"]);
    rig.assert_accepted_once([1, 1]);
}

fn rival_claims_end_with_one_owner(rig: &mut Rig) {
    const DEVICES: u64 = 10;
    let node = rig.use_cql().serve();
    let other = (rig.deployment == Deployment::Kafka).then(|| rig.node("b").roles("api").start());
    let clients: [&Client; 2] = [&node, other.as_ref().unwrap_or(&node)];
    let (users, tokens) = (["u0", "u1", "u2", "u3"], Vec::from_iter((0..DEVICES).map(token)));
    // Tables are made on first use, which is not what is raced here.
    eventually("the store", || {
        clients.iter().all(|it| it.get("/v1/users/u0/contacts").status == 404)
    });
    thread::scope(|scope| {
        for (user, client) in users.into_iter().zip(clients.into_iter().cycle()) {
            let claims = tokens.iter().flat_map(|token| [token; 2]);
            scope.spawn(move || {
                claims.for_each(|it| update(client, "PATCH", user, json!({"apns": [it]})))
            });
        }
    });

    let owned = users.map(|user| contacts(&node, user)["apns"].as_array().map_or(0, Vec::len));
    assert_eq!(owned.iter().sum::<usize>(), tokens.len());
    // Its own write brings this node's copy of the bans up to the other's.
    node.suppress(json!({"user": "nobody"}));
    node.send(users.map(|user| order_for(user, user).with("to.apns", &tokens)));
    let receipts = node.await_settled(users.len() * tokens.len());
    assert_eq!(users.map(|user| receipts.of(user).count(Status::Accepted)), owned);
    rig.assert_accepted_once(0..DEVICES);
}
