//! An opt-out covers its scope and no more, outlasts a restart, and can be lifted.

use crate::support::*;

scenario!(by_scope);

fn by_scope(rig: &mut Rig) {
    let node = rig.serve();
    let scopes = [
        json!({"user": "u0"}),
        json!({"address": token(1).to_uppercase()}),
        json!({"address": format!("<{} {}>", &token(2)[..8], &token(2)[8..])}),
        json!({"user": "u3", "category": "promotion"}),
        json!({"user": "u4", "channel": "fcm"}),
        json!({"user": "u5", "channel": "push", "category": "order_update"}),
        json!({"address": token(6)}),
    ];
    scopes.iter().for_each(|scope| node.suppress(scope));
    node.stop();
    lose_disk(rig, "a");
    let node = rig.serve();

    // Each of eight people has an iPhone and an Android. Lists who was passed over on which.
    let passed_over = |id: &str, make: fn(u64) -> Request| {
        let request = |n| make(n).with("id", id).with("to.fcm", [fcm_token(n)]);
        let mut all = requests(0..8, request);
        all[6] = request(6).with("to.apns", [token(6).to_uppercase()]);
        rig.sandbox.reset();
        node.send(all);
        let receipts = node.await_receipts(|all| all.of(id).settled() == 16).of(id);
        let mut found: Vec<_> = (receipts.iter())
            .filter(|it| (it.status, it.reason) == (Status::Suppressed, Some(Reason::OptedOut)))
            .map(|it| format!("{}/{}", it.user.as_ref().unwrap(), it.channel.unwrap()))
            .collect();
        assert_eq!(rig.accepted().len(), 16 - found.len());
        found.sort();
        found.join(" ")
    };
    assert_eq!(
        passed_over("order", Request::order),
        "u0/apns u0/fcm u1/apns u2/apns u4/fcm u5/apns u5/fcm u6/apns"
    );
    assert_eq!(
        passed_over("promotion", Request::promotion),
        "u0/apns u0/fcm u1/apns u2/apns u3/apns u3/fcm u4/fcm u6/apns"
    );
    assert_eq!(passed_over("transactional", Request::login_code), "");

    scopes[..6].iter().for_each(|scope| node.unsuppress(scope));
    assert_eq!(passed_over("after lifting", Request::promotion), "u6/apns");
}
