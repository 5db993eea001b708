//! A cap counts across services, categories and campaigns, and its window slides.

use super::kit::*;

scenario!(counts_everything_and_survives_a_restart);
scenario!(slides on embedded);

fn counts_everything_and_survives_a_restart(rig: &mut Rig) {
    rig.configure("[caps.all]\ncategories = ['promotion', 'order_update']\nmost = 2\nper = '1h'");
    let node = rig.serve();
    assert_eq!(story_of(&node, Request::order(0).with("id", "a"), 1), ["accepted"]);
    assert_eq!(story_of(&node, Request::promotion(0).with("id", "b"), 1), ["accepted"]);
    node.stop();
    lose_disk(rig, "a");

    let node = rig.serve();
    let other_phone = Request::order(0).with("id", "c").on_fcm(&["android"]);
    assert_eq!(story_of(&node, other_phone, 1), ["suppressed frequency_cap"]);
    assert_eq!(node.receipts().of("c")[0].detail.as_deref(), Some("all"));
    assert_eq!(story_of(&node, Request::login_code(0), 1), ["accepted"]);
    create(&node, "sale", &people(0..3), &[]);
    campaign(&node, "fire sale");
    assert_eq!(ending(&node, "sale"), "done: 2 accepted, 1 suppressed");
}

fn slides(rig: &mut Rig) {
    let node =
        rig.configure("[caps.one]\ncategories = ['promotion']\nmost = 1\nper = '2s'").serve();
    node.send(["a", "b"].map(|id| Request::promotion(0).with("id", id)));
    assert_eq!(node.await_settled(2).summary(), "1 accepted, 1 suppressed frequency_cap");
    std::thread::sleep(Duration::from_secs(2));
    assert_eq!(story_of(&node, Request::promotion(0), 1), ["accepted"]);
}
