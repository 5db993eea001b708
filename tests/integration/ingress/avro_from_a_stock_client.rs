//! Avro from a stock client reaches both providers once, and comes back as receipts and state.

use crate::support::*;

scenario!(round_trip on kafka);

fn round_trip(rig: &mut Rig) {
    let node = rig.use_cql().serve();
    let both = Request::order(2).with("to.fcm", [fcm_token(2)]).with("content.data.order", "1042");
    send_avro(rig, &["--lane", "urgent"], &[Request::login_code(1)]);
    send_avro(rig, &[], &[both, Request::order(3).on_fcm(&["dead-3"])]);

    let options = ["--count", "4", "--timeout", "100"];
    let receipts: Vec<Receipt> = run(python(rig, "receipts.py").args(options), "").json();
    let receipts = Receipts(receipts);
    assert_eq!(receipts.summary(), "3 accepted, 1 failed dead_address");

    let mut accepted = rig.accepted();
    accepted.sort();
    assert_eq!(accepted, [token(1), token(2), fcm_token(2)]);
    let body = |address: &str| -> Value {
        serde_json::from_str(&rig.sandbox.received_by(address)[0].body).unwrap()
    };
    assert_eq!(body(&token(2))["aps"]["alert"], json!({"title": "Hello", "body": "Message 2"}));
    assert_eq!(body(&fcm_token(2))["message"]["data"], json!({"order": "1042"}));

    let code = &receipts.of("n1")[0];
    assert_eq!((&*code.service, code.lane), ("auth", Lane::Urgent));
    assert_eq!((code.user.as_deref(), code.provider.as_deref()), (Some("u1"), Some("ios")));
    let apns_id = rig.sandbox.received_by(&token(1)).remove(0).reply_id;
    assert_eq!(code.provider_id.as_deref(), Some(&*apns_id.unwrap()));

    // With the first node's disk gone, only the CQL server can know.
    node.await_status("auth", "n1", Status::Accepted);
    node.stop();
    lose_disk(rig, "a");
    let reader = rig.node("b").roles("api").start();
    reader.await_status("auth", "n1", Status::Accepted);
    let shown: Vec<Notification> = reader.cli(&["status", "auth", "n1", "--json"]).json();
    assert_eq!(shown[0].receipts, std::slice::from_ref(code));
}
