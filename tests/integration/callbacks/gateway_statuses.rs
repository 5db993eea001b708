//! A webhook's gateway reports with the same secret that it checks Bellwire's requests by.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use ring::hmac;

use super::kit::*;

scenario!(signed_and_recent);

fn signed_and_recent(rig: &mut Rig) {
    use_webhook(rig);
    let template = r#"{"to": {{ to }}, "report_to": {{ callback_url }}}"#;
    let node = rig.set("providers.gateway.template", template).serve();
    node.send(requests(1..=2, |n| order(rig, n)));
    let key = BASE64.decode(&rig.sandbox.webhook().secret["whsec_".len()..]).unwrap();
    let tell = |number, body: &Value, key: &[u8], age: i64| {
        let request: Value = arrival(rig, &phone(number)).body.parse().unwrap();
        let second = (seconds_from_now(-age).0 / 1000).to_string();
        let key = hmac::Key::new(hmac::HMAC_SHA256, key);
        let tag = BASE64.encode(hmac::sign(&key, format!("m1.{second}.{body}").as_bytes()));
        (node.anonymous().call("POST", path(request["report_to"].as_str().unwrap())))
            .header("webhook-id", "m1")
            .header("webhook-timestamp", &second)
            .header("webhook-signature", &format!("v1,AAAA v1,{tag}"))
            .json(body)
            .reply()
    };
    let gone = json!({"status": "failed", "reason": "dead_address", "code": "E17"});
    tell(1, &gone, b"another key", 0).expect(403);
    tell(1, &gone, &key, 3600).expect(403);
    assert!(tell(1, &json!({"status": "queued"}), &key, 0).expect(422).text.contains("delivered"));
    tell(1, &json!({"status": "delivered"}), &key, 0).expect(204);
    tell(2, &gone, &key, 0).expect(204);

    let receipts = node.await_settled(4);
    assert_eq!(receipts.summary(), "2 accepted, 1 delivered, 1 failed dead_address");
    assert!(receipts.of("n1").iter().all(|it| it.delivery_tracked));
    let fates = [1, 2].map(|number| next_message(rig, &node, number, true));
    assert_eq!(fates, ["accepted", "suppressed dead_address"]);
}
