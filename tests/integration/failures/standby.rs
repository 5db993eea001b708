//! The standby takes over while the main provider fails, and hands back afterwards.

use crate::support::*;

scenario!(takes_over_and_hands_back);
scenario!(a_broken_standby_keeps_nothing on embedded);

fn with_standby(rig: &mut Rig) -> Rig {
    let spare = Rig::new("unused", Deployment::Embedded);
    rig.configure(&spare.sandbox.apns().toml("spare")).set("providers.spare.standby", true);
    spare
}

fn unavailable() -> Rule {
    Rule::new(Answer::new(503, "ServiceUnavailable"))
}

fn takes_over_and_hands_back(rig: &mut Rig) {
    let spare = with_standby(rig);
    rig.script(Apns, Behaviour::rules([unavailable()]));
    let node = rig.serve();
    for end in [100, 200] {
        node.send(requests(end - 100..end, Request::order));
        assert_eq!(node.await_settled(end as usize).endings(), format!("{end} accepted"));
        await_metric(&node, r#"provider_down{provider="ios"} 1"#);
    }
    spare.assert_accepted_once(0..200);
    assert!(node.receipts().iter().all(|it| it.provider.as_deref() == Some("spare")));

    rig.heal();
    let mut sent = 200;
    eventually("twenty in a row to go by the main provider", || {
        node.send(requests(sent..sent + 20, Request::order));
        sent += 20;
        node.await_settled(sent as usize);
        (sent - 20..sent).all(|n| spare.sandbox.received_by(&token(n)).is_empty())
    });
    await_metric(&node, r#"provider_down{provider="ios"} 0"#);
    assert_once_each([rig.accepted(), spare.accepted()].concat(), (0..sent).map(token));
}

fn a_broken_standby_keeps_nothing(rig: &mut Rig) {
    let spare = with_standby(rig);
    rig.script(Apns, Behaviour::rules([unavailable().times(1)]));
    spare.script(Apns, Behaviour::rules([unavailable()]));
    let story = story_of(&rig.serve(), Request::order(1), 1);
    assert_eq!(story, ["deferred provider_error", "accepted"]);
    rig.assert_accepted_once([1]);
    assert_eq!(spare.sandbox.received().len(), 2);
}
