//! An operator signs in and uses each page, and a service's key gets only its own part.

use super::kit::*;

scenario!(each_page_works on embedded);

fn each_page_works(rig: &mut Rig) {
    let refuse_once = Rule::new(Answer::new(413, "PayloadTooLarge")).times(1);
    rig.script(Apns, Behaviour::rules([refuse_once]));
    let node = rig.serve();
    for (number, status) in [(1, Status::Failed), (2, Status::Accepted)] {
        node.send(Request::order(number));
        node.await_status("orders", &format!("n{number}"), status);
    }

    browse(rig, &node, "tour.mjs");

    // The first by the replay, and the third once its provider was resumed.
    rig.await_accepted(3);
    rig.assert_accepted_once([1, 2, 3]);
    assert_eq!(ending(&node, "slow"), "cancelled: 1 cancelled");
}
