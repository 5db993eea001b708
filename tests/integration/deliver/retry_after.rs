//! Retry-After holds one message, or the whole provider if it is about the quota.

use crate::support::*;

scenario!(is_a_floor);

const WAIT: Duration = Duration::from_secs(3);

fn is_a_floor(rig: &mut Rig) {
    let node = rig.serve();
    let once = |status, reason| {
        let retry_after_s = Some(WAIT.as_secs() as u32);
        Behaviour::rules([
            Rule::new(Answer { retry_after_s, ..Answer::new(status, reason) }).times(1)
        ])
    };
    let (apns, fcm) = (once(503, "ServiceUnavailable"), once(429, "QUOTA_EXCEEDED"));
    rig.sandbox.set_script(bellwire_sandbox::Script { apns, fcm, ..Default::default() }).unwrap();
    node.send([Request::order(0), Request::order(1).on_fcm(&["refused"])]);
    node.await_receipts(|all| all.count(Status::Deferred) == 2);
    node.send(Request::login_code(2).on_fcm(&["next"]));

    let receipts = node.await_settled(3);
    assert_eq!(receipts.of("n0").story(), ["deferred provider_error", "accepted"]);
    assert_eq!(receipts.of("n0")[1].attempt, 2);
    assert_eq!(receipts.of("n1").story(), ["deferred throttled", "accepted"]);
    let [apple, google, next] = [&token(0), "refused", "next"].map(|it| arrivals(rig, it));
    assert!(apple[1] >= apple[0] + WAIT, "{apple:?}");
    assert!(google[1].min(next[0]) >= google[0] + WAIT, "{google:?} {next:?}");
}
