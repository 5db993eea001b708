//! A user's history comes in pages, newest first, with each notification once.

use crate::support::*;

scenario!(newest_first);

fn newest_first(rig: &mut Rig) {
    let node = rig.use_cql().serve();
    let user = "an/b c";
    for n in 0..25 {
        let request = if n % 5 == 0 { Request::promotion(n) } else { Request::order(n) };
        // Two devices, so that a notification has more rows than one.
        node.send(request.with("to.user", user).with("to.fcm", [fcm_token(n)]));
        // Or two could be taken in within one millisecond.
        std::thread::sleep(Duration::from_millis(2));
    }
    node.send(Request::order(25));

    let pages = |client: &Client, query: &str| {
        let (mut pages, mut cursor) = (Vec::<Vec<Notification>>::new(), String::new());
        while pages.len() < 10 {
            let reply = client.get(&format!("/v1/users/an%2Fb%20c/notifications?{query}{cursor}"));
            let mut page: Value = reply.expect(200).json();
            pages.push(serde_json::from_value(page["notifications"].take()).unwrap());
            let Some(next) = page["next"].as_str() else { break };
            cursor = format!("&cursor={next}");
        }
        pages
    };
    let ids = |pages: &[Vec<Notification>]| -> Vec<u64> {
        pages.concat().iter().map(|it| it.id[1..].parse().unwrap()).collect()
    };
    node.await_status("orders", "n25", Status::Accepted);
    let all = wait_for("all to be stored", || {
        let all = pages(&node, "limit=10");
        (all.concat().iter().filter(|it| it.receipts.len() == 2).count() >= 25).then_some(all)
    });
    assert_eq!(all.iter().map(Vec::len).collect::<Vec<_>>(), [10, 10, 5]);
    assert_eq!(ids(&all), (0..25).rev().collect::<Vec<_>>());

    assert_eq!(ids(&pages(&node, "limit=2&service=marketing")), [20, 15, 10, 5, 0]);
    let marketing = node.with_key(rig.key_of("marketing"));
    assert_eq!(ids(&pages(&marketing, "limit=2")), [20, 15, 10, 5, 0]);
}
