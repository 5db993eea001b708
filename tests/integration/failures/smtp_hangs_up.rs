//! A relay that keeps hanging up, and a campaign that keeps being paused: one copy each.

use bellwire_sandbox::Provider::Smtp;

use crate::support::*;

scenario!(one_copy_each);

const PEOPLE: u64 = 600;

fn one_copy_each(rig: &mut Rig) {
    rig.script(Smtp, Behaviour::rules([Rule::new(Action::HangUp).every(50)]));
    let node = by_mail(rig).serve();
    let rows: String = (0..PEOPLE).map(|n| format!("u{n},{}\n", mailbox(n))).collect();
    fire_spring(rig, &node, &format!("user,email\n{rows}"), "100/s");
    for round in 1..=5 {
        eventually("more mail", || rig.sandbox.counters().smtp.accepted >= round * 40);
        node.cli(&["campaign", "pause", "spring"]).success();
        node.cli(&["campaign", "resume", "spring"]).success();
    }
    assert_eq!(node.await_settled(PEOPLE as usize).endings(), "600 accepted");
    assert_once_each(rig.accepted(), (0..PEOPLE).map(mailbox));
}
