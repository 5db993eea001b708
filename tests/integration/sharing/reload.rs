//! A changed file applies without a restart. A bad one is refused, and the old one stays.

use std::{fs, os::unix::fs::symlink};

use super::kit::*;

scenario!(takes_up_categories_keys_and_rates);
scenario!(refuses_a_bad_file on embedded);
scenario!(a_mended_key_file_releases_what_was_held);

const REFUSED: &str = "bellwire_config_reloads_total{result=\"refused\"}";

fn takes_up_categories_keys_and_rates(rig: &mut Rig) {
    let mut node = rig.serve();
    assert_eq!(story_of(&node, Request::order(0), 1), ["accepted"]);
    let news = Request::order(1).with("category", "news");
    node.post("/v1/notifications", &news).expect(422);
    let (old, new) = (node.with_key(rig.key_of("orders")), node.with_key("a-new-key"));
    let stream = old.call("GET", "/v1/receipts?follow=true");
    let following = std::thread::spawn(|| stream.reply());
    let streams = "bellwire_http_requests_total{route=\"/v1/receipts\",status=\"200\"} 2";
    eventually("the stream to open", || node.get("/metrics").text.contains(streams));

    rig.set("categories.news.lane", "bulk").set("services.orders.key", "a-new-key");
    reload(rig.set("providers.ios.rate", "50/s"), &node);
    eventually("the new key to work", || new.get("/v1/caller").status == 200);
    old.get("/v1/caller").expect(401);
    following.join().unwrap().expect(200);
    assert_eq!(story_of(&node, news, 1), ["accepted"]);
    assert_eq!(rig.sandbox.counters().apns.connections, 1, "a new rate needs no new connection");

    node.process.hang_up();
    eventually("a reload of the same file", || node.metric(APPLIED) == 2.0);
    node.stop();
}

fn refuses_a_bad_file(rig: &mut Rig) {
    let node = rig.serve();
    let path = rig.folder().join("a.toml");
    let good = fs::read_to_string(&path).unwrap();
    let with_news = format!("{good}\n[categories.news]\n");
    let cases = [
        (format!("{with_news}lain = 1"), "categories.news.lain: unknown key"),
        (format!("{with_news}lane = \"bu"), "a.toml, line "),
        (String::new(), "server.admin_key is missing"),
        (
            with_news.replace("127.0.0.1:0", "127.0.0.2:0"),
            "server.listen: a change needs a restart",
        ),
        (
            format!("{with_news}[store]\nretention = \"2d\""),
            "store.retention: a change needs a restart",
        ),
        (with_news.replace("[providers.ios]", "[providers.apple]"), "adding or removing one"),
        (format!("{with_news}[services.new]\nown_topics = true"), "own_topics needs a restart"),
        (with_news.replace(".p8", ".missing"), "providers.ios: key_file"),
    ];
    for (before, (text, complaint)) in (0..).zip(cases) {
        fs::write(&path, text).unwrap();
        eventually(complaint, || node.metric(REFUSED) > f64::from(before));
        let log = node.process.stderr();
        let line = log.lines().rfind(|line| line.contains("the old one stays")).unwrap();
        assert!(line.contains("ERROR") && line.contains(complaint), "{line}");
        node.post("/v1/notifications", Request::order(0).with("category", "news")).expect(422);
    }
    assert_eq!(story_of(&node, Request::order(0), 1), ["accepted"]);
    assert_eq!([node.metric(APPLIED), node.metric("bellwire_config_refused")], [0.0, 1.0]);

    fs::write(&path, with_news).unwrap();
    eventually("the good file", || node.metric("bellwire_config_refused") == 0.0);
    node.send(Request::order(1).with("category", "news"));
}

/// Kubernetes updates a mounted secret by swapping a link in this way.
fn a_mended_key_file_releases_what_was_held(rig: &mut Rig) {
    let stranger = Rig::new("unused", Deployment::Embedded);
    let (link, next) = (rig.folder().join("key.p8"), rig.folder().join("next.p8"));
    symlink(&stranger.sandbox.apns().key_file, &link).unwrap();
    let node = rig.set("providers.ios.key_file", "key.p8").serve();
    node.send(requests(0..40, Request::order));
    node.await_receipts(|all| {
        all.iter().any(|it| it.reason == Some(Reason::ProviderMisconfigured))
    });

    symlink(&rig.sandbox.apns().key_file, &next).unwrap();
    fs::rename(next, link).unwrap();
    assert_eq!(node.await_settled(40).endings(), "40 accepted");
    rig.assert_accepted_once(0..40);
}
