//! Requests that get no answer time out and go again, and a connection that answers none is replaced.

use crate::support::*;

scenario!(time_out_and_go_again);

fn time_out_and_go_again(rig: &mut Rig) {
    let node = rig.configure("[providers.ios]\ntimeout = '2s'\nconnections = 1").serve();
    // More are ignored than there are streams, so the rest go only if slots are freed.
    let forgetful = Behaviour::rules([Rule::new(Action::Ignore).every(100).times(5)]);
    rig.script(Apns, Behaviour { max_streams: Some(4), ..forgetful });
    node.send(requests(0..600, Request::order));

    let receipts = node.await_settled(600);
    assert_eq!(receipts.endings(), "600 accepted");
    let mut ignored = rig.sandbox.received();
    ignored.retain(|request| request.outcome == Outcome::Ignored);
    assert_eq!(ignored.len(), 5);
    for n in (0..600).filter(|n| ignored.iter().any(|it| it.address == token(*n))) {
        assert_eq!(receipts.of(&format!("n{n}")).story(), ["deferred timeout", "accepted"]);
    }

    rig.script(Apns, Behaviour::rules([Rule::new(Action::SilenceConnection).times(1)]));
    assert_eq!(story_of(&node, Request::order(600), 1), ["deferred timeout", "accepted"]);
    let tries = rig.sandbox.received_by(&token(600));
    assert_ne!(tries[0].connection, tries.last().unwrap().connection);
    assert_eq!(rig.sandbox.counters().apns.distinct_addresses, 601);
}
