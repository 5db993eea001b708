//! After a GOAWAY, the requests that it did not cover go again, and the others do not.

use crate::support::*;

scenario!(resends_only_the_rest);

fn resends_only_the_rest(rig: &mut Rig) {
    let node = rig.set("providers.ios.timeout", "2m").serve();
    let go_away = Action::GoAway { open: 100, processed: 50, wait_ms: Some(100_000) };
    // The first request opens the connection to more streams than one.
    rig.script(Apns, Behaviour::rules([Rule::new(go_away).after(1).times(1)]));
    node.send(requests(0..101, Request::order));

    assert_eq!(node.await_settled(101).summary(), "101 accepted");
    rig.assert_accepted_once(0..101);
    let received = rig.sandbox.received();
    assert_eq!(received.iter().filter(|it| it.outcome == Outcome::Unprocessed).count(), 50);
    assert_eq!(received.len(), 151);
}
