//! Of FCM's errors, only UNREGISTERED costs an address, however it is worded.

use crate::support::*;

scenario!(in_any_wording);

fn in_any_wording(rig: &mut Rig) {
    let node = rig.serve();
    let unregistered = |words| Answer::new(404, "UNREGISTERED").message(words);
    let answers = [
        unregistered("Requested entity was not found."),
        unregistered("NotRegistered"),
        unregistered("Device unregistered."),
        Answer { retry_after_s: Some(1), ..Answer::new(429, "QUOTA_EXCEEDED") },
        Answer::new(401, "UNAUTHENTICATED"),
        Answer::new(401, "THIRD_PARTY_AUTH_ERROR"),
        Answer::new(403, "PERMISSION_DENIED"),
        Answer::new(404, "NOT_FOUND").message("Requested entity was not found."),
    ];
    let rules = (0..).zip(answers).map(|(n, it)| Rule::new(it).address(fcm_token(n)).times(1));
    rig.script(Fcm, Behaviour::rules(rules));
    let round = |id: &str| {
        node.send(requests(0..8, |n| Request::order(n).with("id", id).on_fcm(&[&fcm_token(n)])));
        node.await_receipts(|all| all.of(id).settled() == 8).of(id).endings()
    };

    assert_eq!(round("first"), "5 accepted, 3 failed dead_address");
    assert_eq!(round("second"), "5 accepted, 3 suppressed dead_address");
    let requests: Vec<_> = (0..8).map(|n| arrivals(rig, &fcm_token(n)).len()).collect();
    assert_eq!(requests, [1, 1, 1, 3, 3, 3, 3, 3]);
}
