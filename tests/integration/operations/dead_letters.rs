//! Dead letters are listed, shown and put back, once.

use super::kit::*;

scenario!(go_back_once_the_cause_is_mended on kafka);

fn listed(node: &Node, flags: &str) -> Vec<DeadLetter> {
    command(node, &format!("dead --json {flags}")).json()
}

fn go_back_once_the_cause_is_mended(rig: &mut Rig) {
    let node = rig.serve();
    assert_eq!(command(&node, "dead").success(), "there are no dead letters\n");
    let news = |n| Letter::from(Request::order(n).with("category", "news"));
    let stale = Letter { timestamp: Some(seconds_from_now(-2 * 86_400)), ..news(3) };
    rig.kafka().produce("send.normal", [news(0), news(1), news(2), stale]);
    rig.kafka().tap("dead").take(4);
    rig.kafka().produce("send.normal", [Letter::of(*b"\xff\x1b[2J")]);
    let letters = wait_for("the letters", || Some(listed(&node, "")).filter(|it| it.len() == 5));
    assert_eq!(
        (letters[0].reason, letters[4].reason),
        (Reason::Unreadable, Reason::UnknownCategory)
    );
    assert_eq!(listed(&node, "--reason unreadable"), letters[..1]);
    assert_eq!(listed(&node, &format!("--limit 2 --before {}", letters[1].number)), letters[2..4]);

    let show = format!("dead show {}", letters[0].number);
    assert!(!command(&node, &show).success().contains('\x1b'));
    assert_eq!(command(&node, &format!("{show} --json")).json::<Value>()[0]["hex"], "ff1b5b324a");
    assert!(command(&node, "dead show 999").failure().contains("no dead letter"));
    assert!(command(&node, "dead requeue 999").failure().contains("999"));
    node.stop();

    let node = rig.set("categories.news.lane", "bulk").serve();
    let requeue = "dead requeue --all --reason unknown_category";
    assert_eq!(command(&node, requeue).success(), "4 requeued, 0 had been before, 0 cannot be\n");
    assert_eq!(command(&node, requeue).success(), "0 requeued, 4 had been before, 0 cannot be\n");
    let endings = node.await_settled(8).endings();
    assert_eq!(endings, "3 accepted, 1 expired lifetime_over, 4 rejected unknown_category");
    assert_eq!(listed(&node, "").iter().filter(|letter| letter.requeued).count(), 4);
    assert!(command(&node, "actions").success().contains("requeued dead letters: 4"));
    rig.assert_accepted_once(0..3);
}
