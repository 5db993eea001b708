//! A spreadsheet's file is uploaded and armed, and two people press the button at once.

use super::kit::*;

scenario!(from_upload_to_fire on embedded);

fn from_upload_to_fire(rig: &mut Rig) {
    let node = rig.serve();

    browse(rig, &node, "red_button.mjs");

    assert_eq!(ending(&node, "goal"), "done: 50 accepted");
    assert_once_each(rig.accepted(), (0..50).map(|n| format!("phone-{n}")));
    assert!(rig.sandbox.received_by("phone-7")[0].body.contains("Goal, Zoë 7!"));
}
