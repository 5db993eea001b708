use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bellwire_sandbox::{Action, Behaviour, Provider::Webpush, Rule, Subscription};
use http::Version;
use reqwest::RequestBuilder;
use ring::{
    aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    agreement::{ECDH_P256, EphemeralPrivateKey, UnparsedPublicKey, agree_ephemeral},
    hkdf::{HKDF_SHA256, Salt},
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair},
};
use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
use serde_json::{Value, json};

use crate::client::{Fixture, fetch, http, jwt, now};

fn hkdf(salt: &[u8], secret: &[u8], info: &[&[u8]]) -> [u8; 32] {
    let mut output = [0; 32];
    Salt::new(HKDF_SHA256, salt)
        .extract(secret)
        .expand(info, HKDF_SHA256)
        .unwrap()
        .fill(&mut output)
        .unwrap();
    output
}

fn encrypt(subscription: &Subscription, text: &str) -> Vec<u8> {
    let [browser, auth] = [&subscription.keys.p256dh, &subscription.keys.auth]
        .map(|key| BASE64_URL_SAFE_NO_PAD.decode(key).unwrap());
    let private = EphemeralPrivateKey::generate(&ECDH_P256, &SystemRandom::new()).unwrap();
    let (public, salt) = (private.compute_public_key().unwrap(), [7; 16]);
    let mix = |shared: &[u8]| hkdf(&auth, shared, &[b"WebPush: info\0", &browser, public.as_ref()]);
    let secret =
        agree_ephemeral(private, &UnparsedPublicKey::new(&ECDH_P256, &browser), mix).unwrap();
    let key = UnboundKey::new(
        &AES_128_GCM,
        &hkdf(&salt, &secret, &[b"Content-Encoding: aes128gcm\0"])[..16],
    )
    .unwrap();
    let nonce = Nonce::try_assume_unique_for_key(
        &hkdf(&salt, &secret, &[b"Content-Encoding: nonce\0"])[..12],
    )
    .unwrap();
    let mut record = format!("{text}\x02").into_bytes();
    LessSafeKey::new(key).seal_in_place_append_tag(nonce, Aad::empty(), &mut record).unwrap();
    [&salt[..], &4096_u32.to_be_bytes(), &[65], public.as_ref(), &record].concat()
}

/// A valid `authorization` header, but for the changes to its claims.
fn vapid(sandbox: &Fixture, key_file: &std::path::Path, changes: &[(&str, Value)]) -> String {
    let (der, random) = (PrivatePkcs8KeyDer::from_pem_file(key_file).unwrap(), SystemRandom::new());
    let key =
        EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, der.secret_pkcs8_der(), &random)
            .unwrap();
    let mut claims = json!({"aud": sandbox.webpush().endpoint, "exp": now() + 3600, "sub": sandbox.webpush().subject});
    changes.iter().for_each(|(name, value)| claims[name] = value.clone());
    let token = jwt(&json!({"alg": "ES256"}), &claims, |signed| {
        key.sign(&random, signed).unwrap().as_ref().into()
    });
    format!("vapid t={token}, k={}", BASE64_URL_SAFE_NO_PAD.encode(key.public_key()))
}

fn bare(sandbox: &Fixture, name: &str, authorization: &str) -> RequestBuilder {
    sandbox
        .https()
        .post(sandbox.webpush_subscription(name).endpoint)
        .header("authorization", authorization)
}

fn push(sandbox: &Fixture, name: &str, authorization: &str, text: &str) -> RequestBuilder {
    let body = encrypt(&sandbox.webpush_subscription(name), text);
    bare(sandbox, name, authorization)
        .header("ttl", "60")
        .header("content-encoding", "aes128gcm")
        .body(body)
}

#[tokio::test]
async fn decrypts_what_it_accepts_over_http2() {
    let sandbox = Fixture::start();
    let listed = fetch(http().get(sandbox.control_url() + "/webpush/subscriptions/a")).await.json();
    assert_eq!(listed, json!(sandbox.webpush_subscription("a")));
    let authorization = vapid(&sandbox, &sandbox.webpush().key_file, &[]);
    let reply = push(&sandbox, "a", &authorization, "Xin chào").send().await.unwrap();
    assert_eq!((reply.status().as_u16(), reply.version()), (201, Version::HTTP_2));
    let request = sandbox.last();
    assert_eq!((&*request.address, request.content.as_deref()), ("a", Some("Xin chào")));
    assert_eq!(reply.headers()["location"], request.reply_id.unwrap());

    sandbox.behave(
        Webpush,
        Behaviour::rules(
            [Action::Reset, Action::DropConnection].map(|action| Rule::new(action).times(1)),
        ),
    );
    for _ in 0..2 {
        assert!(!push(&sandbox, "a", &authorization, "1").send().await.unwrap_err().is_timeout());
    }
}

#[tokio::test]
async fn checks_vapid() {
    let sandbox = Fixture::start();
    let status =
        async |authorization: &str| fetch(push(&sandbox, "a", authorization, "1")).await.status;
    let key_file = &sandbox.webpush().key_file;
    for change in [
        ("aud", json!(sandbox.webpush().endpoint.clone() + "/")),
        ("exp", json!(now() - 1)),
        ("exp", json!(now() + 25 * 3600)),
        ("sub", json!("push@example.com")),
    ] {
        assert_eq!(status(&vapid(&sandbox, key_file, &[change])).await, 401);
    }
    let (good, foreign) =
        (vapid(&sandbox, key_file, &[]), vapid(&sandbox, &sandbox.apns().key_file, &[]));
    let mixed =
        format!("{},{}", foreign.split_once(',').unwrap().0, good.split_once(',').unwrap().1);
    assert_eq!(
        [status(&foreign).await, status(&mixed).await, status(&good).await],
        [403, 401, 201]
    );
    sandbox.set_clock_offset(Webpush, 3600);
    assert_eq!(status(&good).await, 401);
}

#[tokio::test]
async fn checks_the_headers_and_the_payload() {
    let sandbox = Fixture::start();
    let authorization = vapid(&sandbox, &sandbox.webpush().key_file, &[]);
    let send = |name, text: &str| push(&sandbox, name, &authorization, text);
    for (index, (request, status)) in [
        (send("a", &"a".repeat(3993)), 201),
        (send("a", &"a".repeat(3994)), 413),
        (send("a", "1").body(encrypt(&sandbox.webpush_subscription("b"), "1")), 400),
        (send("a", "1").body("plain text"), 400),
        (send("a", "1").header("urgency", "urgent"), 400),
        (send("a", "1").header("topic", "a.b"), 400),
        (bare(&sandbox, "a", &authorization), 400),
        (bare(&sandbox, "a", &authorization).header("ttl", "0"), 201),
        (send("dead1", "1"), 410),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(fetch(request).await.status, status, "case {index}");
    }
}
