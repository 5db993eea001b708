use std::fs;

use bellwire_sandbox::{Answer, OAuth, Provider::Fcm, Script};
use openssl::{hash::MessageDigest, pkey::PKey, sign::Signer};
use serde_json::{Value, json};

use crate::client::{Fixture, http, jwt, now};

const HELLO: &str = r#"{"message":{"token":"phone"}}"#;

/// Trades an assertion signed with `signer`'s service account for a token. `changes` replaces claims.
async fn exchange(sandbox: &Fixture, signer: &Fixture, changes: Value) -> (u16, Value) {
    let account: Value =
        serde_json::from_slice(&fs::read(&signer.fcm().key_file).unwrap()).unwrap();
    let key =
        PKey::private_key_from_pem(account["private_key"].as_str().unwrap().as_bytes()).unwrap();
    let issued_at = now();
    let mut claims = json!({
        "iss": account["client_email"], "aud": sandbox.fcm().token_uri, "iat": issued_at, "exp": issued_at + 3600,
        "scope": "https://www.googleapis.com/auth/firebase.messaging",
    });
    claims.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    let sign = |signed: &[u8]| {
        Signer::new(MessageDigest::sha256(), &key).unwrap().sign_oneshot_to_vec(signed).unwrap()
    };
    let assertion = jwt(&json!({"alg": "RS256", "typ": "JWT"}), &claims, sign);
    let form =
        [("grant_type", "urn:ietf:params:oauth:grant-type:jwt-bearer"), ("assertion", &assertion)];
    let reply = http().post(&sandbox.fcm().token_uri).form(&form).send().await.unwrap();
    (reply.status().as_u16(), reply.json().await.unwrap())
}

#[tokio::test]
async fn a_granted_token_works_until_it_expires_or_is_revoked() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Fcm).await;
    let (_, grant) = exchange(&sandbox, &sandbox, json!({})).await;
    let send = async || {
        client.send(sandbox.fcm_request(grant["access_token"].as_str().unwrap()), HELLO).await
    };
    assert!(
        send().await.json()["name"]
            .as_str()
            .unwrap()
            .starts_with("projects/bellwire-sandbox/messages/")
    );

    sandbox.set_clock_offset(Fcm, 3600);
    assert_eq!(send().await.json()["error"]["status"], "UNAUTHENTICATED");
    sandbox.set_clock_offset(Fcm, 0);
    assert_eq!(send().await.verdict(), "200");
    sandbox.revoke_oauth_tokens();
    assert_eq!(send().await.verdict(), "401");
    assert_eq!((sandbox.counters().oauth_tokens, sandbox.received_by("phone").len()), (1, 4));
}

#[tokio::test]
async fn refuses_bad_assertions() {
    let (sandbox, stranger) = (Fixture::start(), Fixture::start());
    for (signer, changes, error) in [
        (&stranger, json!({}), "invalid_grant"),
        (&sandbox, json!({"iss": "other@example.com"}), "invalid_grant"),
        (&sandbox, json!({"aud": "https://example.com/token"}), "invalid_grant"),
        (&sandbox, json!({"exp": now() + 7200}), "invalid_grant"),
        (&sandbox, json!({"iat": now() - 200, "exp": now() - 100}), "invalid_grant"),
        (&sandbox, json!({"scope": "email"}), "invalid_scope"),
    ] {
        let (status, body) = exchange(&sandbox, signer, changes.clone()).await;
        assert_eq!((status, &body["error"]), (400, &json!(error)), "{changes}");
    }
}

#[tokio::test]
async fn the_token_endpoint_follows_the_script() {
    let sandbox = Fixture::with(|options| options.script.oauth.expires_in_s = Some(90));
    assert_eq!(exchange(&sandbox, &sandbox, json!({})).await.1["expires_in"], 90);
    let oauth =
        OAuth { answer: Some(Answer::new(503, "temporarily_unavailable")), ..OAuth::default() };
    sandbox.set_script(Script { oauth, ..Script::default() }).unwrap();
    assert_eq!(exchange(&sandbox, &sandbox, json!({})).await.0, 503);
}

#[tokio::test]
async fn checks_the_request_line() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Fcm).await;
    let request = || sandbox.fcm_request(&sandbox.tokens.fcm);
    let at = |path: &str| request().uri(format!("{}{path}", sandbox.fcm().endpoint));
    for (request, verdict) in [
        (request().method("PUT"), "404"),
        (at("/fcm/send"), "404"),
        (at("/v1/projects/other/messages:send"), "403"),
        (sandbox.fcm_request("made-up"), "401"),
    ] {
        assert_eq!(client.send(request, HELLO).await.verdict(), verdict);
    }
    assert_eq!(
        sandbox.send(&client, Fcm, "dead-phone").await.unwrap().verdict(),
        "404 UNREGISTERED"
    );
}

#[tokio::test]
async fn checks_the_message() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Fcm).await;
    let send = async |body: &str| client.send(sandbox.fcm_request(&sandbox.tokens.fcm), body).await;
    let (malformed, invalid) = ("400", "400 INVALID_ARGUMENT");
    let full = json!({
        "notification": {"title": "Hi \"you\"", "body": null}, "data": {"clé": "1"},
        "android": {"ttl": "2419200s", "priority": "high", "collapseKey": "c", "notification": {
            "color": "#00ff00", "notification_count": 3, "vibrate_timings": ["0.5s"], "light_settings": {"color": {"red": 0.5}}}},
        "apns": {"headers": {"apns-priority": "5"}, "payload": {"aps": {"badge": 1}}},
    });
    for (mut message, verdict, field) in [
        (full, "200", None),
        (json!({"data": {"k": "x".repeat(4095)}}), "200", None),
        (json!({"data": {"k": "x".repeat(4094)}, "notification": {"title": "Hi"}}), invalid, None),
        (json!({"apns": {"payload": {"k": "x".repeat(4096)}}}), invalid, None),
        (json!({"title": "Hi"}), malformed, Some("message")),
        (
            json!({"android": {"notification": {"badge": 1}}}),
            malformed,
            Some("message.android.notification"),
        ),
        (json!({"data": {"a": "1", "b": 2}}), malformed, Some("message.data[1].value")),
        (json!({"data": {"a": {}}}), malformed, Some("message.data[0].value")),
        (json!({"data": {"from": "me"}}), invalid, Some("message.data")),
        (json!({"android": {"data": {"google.x": "1"}}}), invalid, Some("message.android.data")),
        (json!({"android": {"ttl": "60"}}), malformed, Some("message.android.ttl")),
        (json!({"android": {"ttl": 60}}), malformed, Some("message.android.ttl")),
        (json!({"android": {"ttl": "2419201s"}}), invalid, Some("message.android.ttl")),
        (json!({"android": {"priority": "urgent"}}), malformed, Some("message.android.priority")),
        (json!({"apns": {"payload": "text"}}), malformed, Some("message.apns.payload")),
        (json!({"topic": "news"}), malformed, Some("message")),
        (json!({"token": null}), invalid, Some("message")),
        (json!({"token": "not a token"}), invalid, Some("message.token")),
    ] {
        message.as_object_mut().unwrap().entry("token").or_insert("phone".into());
        let reply = send(&json!({"message": message}).to_string()).await;
        let named = reply.json()["error"]["details"][0]["fieldViolations"][0]["field"].clone();
        assert_eq!((reply.verdict().as_str(), named.as_str()), (verdict, field), "{message}");
    }
    for body in ["", "[]", r#"{"message":{"token":"phone"}} x"#] {
        assert_eq!(send(body).await.verdict(), malformed, "{body}");
    }
    let unknown = send(r#"{"message":{"tokens":[]}}"#).await.json();
    assert_eq!(
        unknown["error"]["message"],
        r#"Invalid JSON payload received. Unknown name "tokens" at 'message': Cannot find field."#
    );
}
