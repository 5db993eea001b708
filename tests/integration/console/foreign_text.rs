//! Markup in users' text stays text, and a page of another origin can do nothing.

use super::kit::*;

// Only a producer on Kafka can leave a dead letter with bytes of its own choosing.
scenario!(stays_text on kafka);

/// The script has the same.
const MARKUP: &str = "<img src=x onerror=alert(1)>\"'&amp;/?#%";

fn stays_text(rig: &mut Rig) {
    let node = rig.serve();
    node.send(Request::order(1).with("id", MARKUP).with("to.user", MARKUP));
    rig.kafka().produce("send.normal", [Request::order(2).with("category", MARKUP)]);
    rig.kafka().tap("dead").take(1);
    create(&node, "bystander", &people(10..12), &[]);
    rig.await_accepted(1);

    browse(rig, &node, "foreign_text.mjs");

    assert_eq!(view(&node, "bystander").state, CampaignState::Staged);
    rig.assert_accepted_once([1]);
}
