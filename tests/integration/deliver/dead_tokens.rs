//! A dead token is suppressed, unless the device registered after the provider found it dead.

use crate::support::*;

scenario!(a_newer_registration_wins);

fn a_newer_registration_wins(rig: &mut Rig) {
    let node = rig.serve();
    let died = seconds_from_now(-3600);
    let (before, after) = (seconds_from_now(-7200), seconds_from_now(-60));
    let gone = Answer { timestamp_ms: Some(died.0), ..Answer::new(410, "Unregistered") };
    let once = |n| Rule::new(gone.clone()).address(token(n)).times(1);
    rig.script(Apns, Behaviour::rules([once(1), once(2)]));
    let mut ids = 0..;
    let mut send = |device, registered_at: Option<Millis>| {
        // Transactional, which is no exemption from this.
        let request = Request::login_code(device).with("id", ids.next().unwrap().to_string());
        story_of(&node, request.with("to.registered_at", registered_at), 1).join(", ")
    };

    assert_eq!(send(1, None), "failed dead_address");
    assert_eq!(send(1, None), "suppressed dead_address");
    assert_eq!(send(1, Some(before)), "suppressed dead_address");
    assert_eq!(send(1, Some(after)), "accepted");
    assert_eq!(send(1, None), "accepted");
    assert_eq!(rig.sandbox.received_by(&token(1)).len(), 3);

    // Here the 410 comes after the new registration, and tells of the time before it.
    assert_eq!(send(2, Some(after)), "failed dead_address");
    assert_eq!(send(2, None), "accepted");
}
