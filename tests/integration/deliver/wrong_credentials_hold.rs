//! With the wrong key, messages are held and an error is logged. They go once it is put right.

use crate::support::*;

scenario!(until_put_right);

fn until_put_right(rig: &mut Rig) {
    let stranger = Rig::new("unused", Deployment::Embedded);
    let key_of = |rig: &Rig| rig.sandbox.apns().key_file.display().to_string();
    let right = key_of(rig);
    let node = rig.set("providers.ios.key_file", key_of(&stranger)).serve();
    node.send(requests(0..40, Request::order));
    node.await_receipts(|all| {
        all.iter().any(|it| it.reason == Some(Reason::ProviderMisconfigured))
    });
    assert_eq!(story_of(&node, Request::order(40).on_fcm(&[&token(40)]), 1), ["accepted"]);

    assert_eq!(node.receipts().endings(), "1 accepted");
    let log = node.process.stderr();
    let is_alert = |line: &str| line.contains("ERROR") && line.contains("InvalidProviderToken");
    assert!(log.lines().any(is_alert), "{log}");
    assert!(!log.contains(&token(0)) && !log.contains("Message 0"), "{log}");
    node.stop();

    let node = rig.set("providers.ios.key_file", right).serve();
    assert_eq!(node.await_settled(41).endings(), "41 accepted");
    rig.assert_accepted_once(0..41);
}
