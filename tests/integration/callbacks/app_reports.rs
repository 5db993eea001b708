//! Tracked pushes carry a token that the app reports with, and a flood of reports is turned away.

use std::{collections::BTreeSet, io::Write, net::TcpStream};

use super::kit::*;
use crate::campaigns::kit::{await_view, campaign, create, ending, people};

scenario!(by_category);
scenario!(sampled_in_a_campaign);
scenario!(shed_under_load on embedded);

fn token_in(push: &Received) -> Option<String> {
    let body: Value = push.body.parse().unwrap();
    let token = body.get("bellwire_token").or(body.pointer("/message/data/bellwire_token"));
    Some(token?.as_str()?.into())
}

fn report(node: &Node, token: &str, status: &str) -> Reply {
    node.anonymous().post("/reports", json!({"token": token, "status": status}))
}

fn by_category(rig: &mut Rig) {
    let node = rig.set("categories.order_update.track", true).serve();
    let full = Request::order(4).with("content.body", "x".repeat(4000));
    node.send([Request::order(1), Request::order(2).on_fcm(&["f"]), Request::login_code(3), full]);
    let [apple, android, untracked, no_room] =
        [token(1), "f".into(), token(3), token(4)].map(|it| token_in(&arrival(rig, &it)));
    assert_eq!((untracked, no_room), (None, None));
    let (apple, android) = (apple.unwrap(), android.unwrap());

    report(&node, &android[1..], "opened").expect(403);
    report(&node, &android, "failed").expect(422);
    node.anonymous().call("POST", &format!("/unsubscribe/{apple}")).reply().expect(404);
    for (token, status) in
        [(&apple, "opened"), (&apple, "opened"), (&apple, "delivered"), (&android, "delivered")]
    {
        assert_eq!(report(&node, token, status).expect(204).headers["connection"], "close");
    }
    node.await_status("orders", "n1", Status::Opened);
    node.await_status("orders", "n2", Status::Delivered);
    let receipts = node.await_settled(7);
    assert_eq!(receipts.summary(), "4 accepted, 2 delivered, 1 opened");
    assert!(receipts.iter().all(|it| it.delivery_tracked == ["n1", "n2"].contains(&&*it.id)));
}

fn sampled_in_a_campaign(rig: &mut Rig) {
    let node = rig.serve();
    let mut samples = Vec::new();
    for name in ["first", "second"] {
        rig.sandbox.reset();
        create(&node, name, &people(0..400), &["--track", "0.1", "--rate", "max"]);
        campaign(&node, &format!("fire {name}"));
        assert_eq!(ending(&node, name), "done: 400 accepted");
        let mut sample = BTreeSet::new();
        for push in rig.sandbox.received() {
            if let Some(token) = token_in(&push) {
                report(&node, &token, "opened").expect(204);
                sample.insert(push.address);
            }
        }
        let opened = Some(sample.len() as u64);
        await_view(&node, name, |view| view.counts.get(&Status::Opened).copied() == opened);
        samples.push(sample);
    }
    assert!((25..55).contains(&samples[0].len()), "{}", samples[0].len());
    assert_eq!(samples[0], samples[1]);
}

fn shed_under_load(rig: &mut Rig) {
    rig.configure("[callbacks]\nreport_rate = '1/h'\nreports_in_flight = 1");
    let node = rig.serve();
    let assert_shed = |reply: Reply| {
        assert!(reply.headers.contains_key("retry-after"));
        assert_eq!(reply.headers["connection"], "close");
    };
    let mut slow = TcpStream::connect(node.url.trim_start_matches("http://")).unwrap();
    let head =
        "POST /reports HTTP/1.1\r\nhost: a\r\nexpect: 100-continue\r\ncontent-length: 9\r\n\r\n";
    slow.write_all(head.as_bytes()).unwrap();
    // The server asks for the body once the call has its seat.
    slow.peek(&mut [0]).unwrap();
    assert_shed(report(&node, "any", "opened").expect(503));
    assert_eq!(story_of(&node, Request::login_code(1), 1), ["accepted"]);

    drop(slow);
    assert_shed(wait_for("the seat to be free", || {
        Some(report(&node, "any", "opened")).filter(|reply| reply.status == 429)
    }));
    assert_eq!(story_of(&node, Request::login_code(2), 1), ["accepted"]);
}
