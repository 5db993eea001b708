//! Webhooks: templates, signatures and replies.

use bellwire_sandbox::Provider::Webhook;
use bellwire_schemas::{Millis, Verdict};
use serde_json::{Value, json};

use crate::{account::*, replies::*, rig::*};

#[tokio::test]
async fn the_default_body_is_json_and_a_repeat_has_the_same_id() {
    let rig = Rig::start();
    let webhook = rig.account(Webhook);
    let mut message = webhook.message(json!({"body": AWKWARD, "data": {"k": "\""}}));
    let mut caller = Caller { clock: Some(Millis::now()), ..webhook.caller() };
    message.expires_at = Millis(caller.clock.unwrap().0 + 90_000);
    let verdicts = caller.send_all(&message).await;
    assert!(
        matches!(&verdicts[0], Verdict::Accepted(it) if it.segments == Some(1)),
        "{verdicts:?}"
    );
    let first = rig.last();
    assert_eq!(
        first.body.parse::<Value>().unwrap(),
        json!({"to": webhook.address(0), "user": null, "service": "orders", "id": "1042", "category": "",
            "title": null, "body": AWKWARD, "text": AWKWARD, "data": {"k": "\""}, "ttl": 90})
    );

    message.recipients[0].attempts = 1;
    assert_eq!(webhook.arrival(&message).await.headers["webhook-id"], first.headers["webhook-id"]);
    message.subject.generation = 1;
    assert_ne!(webhook.arrival(&message).await.headers["webhook-id"], first.headers["webhook-id"]);
}

#[tokio::test]
async fn a_template_escapes_for_its_format() {
    let rig = Rig::start();
    let webhook =
        rig.account(Webhook).with(json!({"channel": "email", "headers": {"X-Key": "k1"}}));
    let message = to("an@example.org", json!({"title": "{{ to }}", "body": AWKWARD}));

    let template =
        r#"{"text": {{ title ~ ": " ~ body }}, "n": {{ data.n }}, "out": {{ unsubscribe_url }}}"#;
    let received = webhook.with(json!({"template": template})).arrival(&message).await;
    let body: Value = received.body.parse().unwrap();
    assert_eq!(
        (&body["text"], &body["n"]),
        (&json!(format!("{{{{ to }}}}: {AWKWARD}")), &Value::Null)
    );
    assert!(body["out"].as_str().unwrap().starts_with(&format!("{PUBLIC_URL}/unsubscribe/")));
    assert_eq!(received.headers["x-key"], "k1");

    let template = "to={{ to }}&msg={{ body }}&user={{ user }}&n={{ data.n }}\n";
    let received =
        webhook.with(json!({"format": "form", "template": template})).arrival(&message).await;
    assert_eq!(received.headers["content-type"], "application/x-www-form-urlencoded");
    assert_eq!(
        json!(form(&received)),
        json!({"to": "an@example.org", "msg": AWKWARD, "user": "", "n": ""})
    );
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let rig = Rig::start();
    let webhook = rig.account(Webhook);
    let endless = "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}";
    webhook.assert_unopenable(&[
        (json!({"template": r#"{"to": "{{ to }}"}"#}), "brings its own quotes"),
        (json!({"template": "{{ bodyy }}"}), "no variable `bodyy`"),
        (json!({"template": "{{ to"}), "syntax error"),
        (json!({"template": endless}), "fuel"),
        (json!({"secret": "hunter2"}), "whsec_"),
        (json!({"endpoint": "ftp://127.0.0.1/hunter2"}), "http:// or https://"),
        (json!({"endpoint": "https://me:hunter2@127.0.0.1:1"}), "no user name"),
        (json!({"headers": {"x-key": "hunter2\r\nb: c"}}), "`x-key`"),
        (json!({"headers": {"Webhook-Id": "1"}}), "itself"),
        (json!({"dead_status": 200}), "400 to 499"),
    ]);
    let another_secret = webhook.with(json!({"secret": format!("whsec_{}", "A".repeat(32))}));
    assert_eq!(another_secret.caller().send_one().await, misconfigured("HTTP 401"));
}

#[tokio::test]
async fn answers() {
    let rig = Rig::start();
    let cases = [
        statuses(&[400, 409, 422], bad_payload),
        statuses(&[413], too_large),
        statuses(&[410], bad_address),
        statuses(&[401, 403, 404, 405, 415], misconfigured),
        statuses(&[429], |it| throttle(it, 5)),
        statuses(&[408, 500, 503], server_error),
    ];
    let webhook = rig.account(Webhook);
    webhook.assert_verdicts(cases.concat()).await;
    webhook.with(json!({"dead_status": 410})).assert_verdicts(statuses(&[410], gone)).await;
}
