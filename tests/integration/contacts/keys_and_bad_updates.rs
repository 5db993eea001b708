//! A service's key does with the book only what it was granted, and a bad update changes nothing.

use super::common::*;

scenario!(are_refused on embedded);

fn are_refused(rig: &mut Rig) {
    rig.set("services.auth.contacts", vec!["write"]);
    let node = rig.set("services.orders.contacts", vec!["read", "erase"]).serve();
    let calls = [
        ("PUT", "/v1/users/u1/contacts", "auth"),
        ("PATCH", "/v1/users/u1/contacts", "auth"),
        ("POST", "/v1/contacts", "auth"),
        ("GET", "/v1/users/u1/contacts", "orders"),
        ("DELETE", "/v1/users/u1", "orders"),
    ];
    for (method, path, allowed) in calls {
        for service in ["marketing", "auth", "orders"] {
            let call = node.with_key(rig.key_of(service)).call(method, path);
            let reply = call.json(&registrations([1])[0]).reply();
            if service == allowed {
                assert!([200, 204].contains(&reply.status), "{method} {path}: {reply:?}");
            } else {
                assert!(reply.expect(403).text.contains(&format!("services.{service}.contacts")));
            }
        }
    }

    let batch = json!([{"user": "u2", "locale": "vi"}, {"user": "u3", "sms": "0901"}]);
    let problem: Value = node.post("/v1/contacts", batch).expect(422).json();
    assert_eq!((&problem["index"], &problem["field"]), (&json!(1), &json!("sms")));
    for (body, field) in [
        (json!({"user": "u3", "locale": "vi"}), "user"),
        (json!({"phone": "+84901234567"}), "phone"),
    ] {
        let reply = node.call("PATCH", "/v1/users/u2/contacts").json(body).reply();
        assert_eq!(reply.expect(422).json::<Value>()["field"], field);
    }
    assert_eq!([contacts(&node, "u2"), contacts(&node, "u3")], [Value::Null, Value::Null]);
}
