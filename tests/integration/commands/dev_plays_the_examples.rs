//! `bellwire dev --once` needs nothing, plays the examples, and leaves nothing behind.

use crate::support::*;

scenario!(once on embedded);

fn once(rig: &mut Rig) {
    let empty = rig.folder().join("empty");
    std::fs::create_dir(&empty).unwrap();
    let dev = |arguments| run(rig.command(arguments).current_dir(&empty).env("TMPDIR", &empty), "");

    let mut lines: Vec<Value> = dev(&["dev", "--once", "--json"]).json();
    assert_eq!(lines.pop().unwrap()["counts"], json!({"accepted": 4, "suppressed": 1}));
    let played: Vec<Notification> = serde_json::from_value(lines.split_off(1).into()).unwrap();
    let summaries: Vec<_> = played.into_iter().map(|it| Receipts(it.receipts).summary()).collect();
    let expected = ["1 accepted", "2 accepted", "1 suppressed opted_out", "1 failed dead_address"];
    assert_eq!(summaries, expected);

    let words = dev(&["dev", "--once"]).success();
    for expected in ["login code", "accepted", "opted out", "no longer exists", "your own"] {
        assert!(words.contains(expected), "{words}");
    }
    assert_eq!(std::fs::read_dir(&empty).unwrap().count(), 0);
}
