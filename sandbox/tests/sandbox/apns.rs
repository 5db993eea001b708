use std::fs;

use bellwire_sandbox::Provider::Apns;
use openssl::pkcs12::Pkcs12;
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use serde_json::{Value, json};

use crate::client::{ALERT, Fixture, device, finish, jwt, now};

/// A token signed with the sandbox's key file. `changes` replaces parts of its header or claims.
fn token(sandbox: &Fixture, changes: Value) -> String {
    let account = sandbox.apns();
    let der = PrivatePkcs8KeyDer::from_pem_file(&account.key_file).unwrap();
    let key = EcdsaKeyPair::from_pkcs8(
        &ECDSA_P256_SHA256_FIXED_SIGNING,
        der.secret_pkcs8_der(),
        &SystemRandom::new(),
    )
    .unwrap();
    let or = |name: &str, usual: Value| changes.get(name).cloned().unwrap_or(usual);
    let header = json!({"alg": or("alg", "ES256".into()), "kid": or("kid", account.key_id.into())});
    let claims = json!({"iss": or("iss", account.team_id.into()), "iat": or("iat", now().into())});
    jwt(&header, &claims, |signed| {
        key.sign(&SystemRandom::new(), signed).unwrap().as_ref().to_vec()
    })
}

#[tokio::test]
async fn accepts_and_records_a_valid_push() {
    let sandbox = Fixture::start();
    let (id, issued_at) = ("123e4567-e89b-12d3-a456-426614174000", now() - 100);
    let push =
        sandbox.push_with_token(&"AB".repeat(32), &token(&sandbox, json!({"iat": issued_at})));
    let reply = sandbox.connect(Apns).await.send(push.header("apns-id", id), ALERT).await;
    assert_eq!((reply.status, reply.headers["apns-id"].to_str().unwrap()), (200, id));

    let [received] = &sandbox.received_by(&"ab".repeat(32))[..] else {
        panic!("expected one request")
    };
    assert_eq!(
        (received.body.as_str(), received.token_issued_at, received.accepted()),
        (ALERT, Some(issued_at), true)
    );
    assert_eq!(received.headers.keys().collect::<Vec<_>>(), ["apns-id", "apns-topic"]);
}

#[tokio::test]
async fn refuses_bad_provider_tokens() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Apns).await;
    let invalid = "403 InvalidProviderToken";
    for (token, verdict) in [
        (Fixture::start().tokens.apns, invalid),
        ("not.a.token".into(), invalid),
        (token(&sandbox, json!({"alg": "HS256"})), invalid),
        (token(&sandbox, json!({"kid": "OTHERKEY00"})), invalid),
        (token(&sandbox, json!({"iss": "OTHERTEAM0"})), invalid),
        (token(&sandbox, json!({"iat": now() * 1000})), invalid),
        (token(&sandbox, json!({"iat": now() - 3700})), "403 ExpiredProviderToken"),
    ] {
        assert_eq!(
            client.send(sandbox.push_with_token(&device(1), &token), ALERT).await.verdict(),
            verdict
        );
    }
    assert_eq!(
        client.send(sandbox.bare_push(&device(1)), ALERT).await.verdict(),
        "403 MissingProviderToken"
    );
    assert_eq!(client.sender.current_max_send_streams(), 1);
    assert_eq!(sandbox.send(&client, Apns, &device(1)).await.unwrap().status, 200);
    client.await_stream_limit(1000).await;
}

#[tokio::test]
async fn tokens_expire_and_may_not_change_often() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Apns).await;
    let tokens = [0, 10, 20].map(|minute| token(&sandbox, json!({"iat": now() + minute * 60})));
    for (minute, token, verdict) in [
        (0, 0, "200"),
        (10, 1, "200"),
        (20, 2, "429 TooManyProviderTokenUpdates"),
        (31, 2, "200"),
        (75, 2, "200"),
        (81, 2, "403 ExpiredProviderToken"),
    ] {
        sandbox.set_clock_offset(Apns, minute * 60);
        let reply = client.send(sandbox.push_with_token(&device(1), &tokens[token]), ALERT).await;
        assert_eq!(reply.verdict(), verdict, "at minute {minute}");
    }
}

#[tokio::test]
async fn checks_the_request_line_headers_and_payload() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Apns).await;
    let push = || sandbox.push(&device(1));
    let no_topic = || {
        sandbox
            .bare_push(&device(1))
            .header("authorization", format!("bearer {}", sandbox.tokens.apns))
    };
    for (request, verdict) in [
        (push().method("PUT"), "405 MethodNotAllowed"),
        (push().uri(format!("{}/2/device/ab", sandbox.apns().endpoint)), "404 BadPath"),
        (sandbox.push(""), "400 MissingDeviceToken"),
        (sandbox.push("abcd"), "400 BadDeviceToken"),
        (sandbox.push(&"xy".repeat(32)), "400 BadDeviceToken"),
        (no_topic(), "400 MissingTopic"),
        (no_topic().header("apns-topic", "two words"), "400 BadTopic"),
        (no_topic().header("apns-topic", "com.example.bellwired"), "400 TopicDisallowed"),
        (push().header("apns-topic", "again"), "400 DuplicateHeaders"),
        (push().header("apns-id", "1234"), "400 BadMessageId"),
        (push().header("apns-priority", "7"), "400 BadPriority"),
        (push().header("apns-push-type", "background"), "400 BadPriority"),
        (push().header("apns-push-type", "background").header("apns-priority", "5"), "200"),
        (push().header("apns-push-type", "loud"), "400 InvalidPushType"),
        (push().header("apns-push-type", "voip"), "400 BadTopic"),
        (push().header("apns-expiration", now() * 1000), "400 BadExpirationDate"),
        (push().header("apns-expiration", 0).header("apns-collapse-id", "c".repeat(64)), "200"),
        (push().header("apns-collapse-id", "c".repeat(65)), "400 BadCollapseId"),
    ] {
        let description = format!("{request:?}");
        assert_eq!(client.send(request, ALERT).await.verdict(), verdict, "{description}");
    }

    let sized = |bytes: usize| format!(r#"{{"a":"{}"}}"#, "x".repeat(bytes - 8));
    let voip = || {
        no_topic()
            .header("apns-topic", "com.example.bellwire.voip")
            .header("apns-push-type", "voip")
    };
    for (request, body, verdict) in [
        (push(), String::new(), "400 PayloadEmpty"),
        (push(), "{".into(), "400 PayloadEmpty"),
        (push(), sized(4096), "200"),
        (push(), sized(4097), "413 PayloadTooLarge"),
        (push(), sized(1 << 20), "413 PayloadTooLarge"),
        (voip(), sized(5120), "200"),
        (voip(), sized(5121), "413 PayloadTooLarge"),
    ] {
        assert_eq!(client.send(request, &body).await.verdict(), verdict, "{} bytes", body.len());
    }
}

#[tokio::test]
async fn a_token_that_starts_with_dead_is_unregistered() {
    let sandbox = Fixture::start();
    let before_ms = now() * 1000;
    let reply = sandbox.send(&sandbox.connect(Apns).await, Apns, &"dead".repeat(16)).await.unwrap();
    assert_eq!(reply.verdict(), "410 Unregistered");
    assert!((before_ms..(now() + 1) * 1000).contains(&reply.json()["timestamp"].as_i64().unwrap()));
}

#[tokio::test]
async fn only_its_own_client_certificate_authenticates() {
    let identity = |sandbox: &Fixture| {
        let file = Pkcs12::from_der(&fs::read(&sandbox.apns().certificate_file).unwrap()).unwrap();
        let parsed = file.parse2(sandbox.apns().certificate_password).unwrap();
        let key = PrivatePkcs8KeyDer::from(parsed.pkey.unwrap().private_key_to_pkcs8().unwrap());
        Some((parsed.cert.unwrap().to_der().unwrap().into(), key.into()))
    };
    let sandbox = Fixture::start();
    let client = sandbox.try_connect(Apns, identity(&sandbox)).await.unwrap();
    client.await_stream_limit(1000).await;
    assert_eq!(client.send(sandbox.bare_push(&device(1)), ALERT).await.verdict(), "200");
    let other_app = sandbox.bare_push(&device(1)).header("apns-topic", "com.example.other");
    assert_eq!(client.send(other_app, ALERT).await.verdict(), "400 TopicDisallowed");

    // Under TLS 1.3 a client may learn of the refusal only when it next reads.
    let stranger = async {
        let client = sandbox.try_connect(Apns, identity(&Fixture::start())).await?;
        anyhow::Ok(finish(client.begin(sandbox.bare_push(&device(1)), ALERT)).await?)
    };
    assert!(stranger.await.is_err());
}
