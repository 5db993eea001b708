use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::RequestBuilder;
use ring::hmac;

use crate::client::{Fixture, fetch, now};

fn signed(sandbox: &Fixture, timestamp: i64, media_type: &str, body: &str) -> RequestBuilder {
    let key = BASE64_STANDARD.decode(&sandbox.webhook().secret["whsec_".len()..]).unwrap();
    let signature = hmac::sign(
        &hmac::Key::new(hmac::HMAC_SHA256, &key),
        format!("m1.{timestamp}.{body}").as_bytes(),
    );
    sandbox
        .https()
        .post(&sandbox.webhook().endpoint)
        .header("content-type", media_type)
        .header("webhook-id", "m1")
        .header("webhook-timestamp", timestamp)
        .header("webhook-signature", format!("v1,b2xk v1,{}", BASE64_STANDARD.encode(signature)))
        .body(body.to_owned())
}

#[tokio::test]
async fn checks_the_signature_and_finds_the_address() {
    let sandbox = Fixture::start();
    let json = |timestamp, body| signed(&sandbox, timestamp, "application/json", body);
    for (request, status, address) in [
        (json(now(), r#"{"to":"a"}"#), 200, "a"),
        (json(now(), r#"["no address"]"#), 200, ""),
        (
            signed(&sandbox, now(), "application/x-www-form-urlencoded", "address=%2B9991"),
            410,
            "+9991",
        ),
        (json(now(), r#"{"to":"a"}"#).body(r#"{"to":"b"}"#), 401, "b"),
        (json(now() - 400, r#"{"to":"a"}"#), 401, "a"),
        (json(now(), r#"{"to":"a "quote"}"#), 400, ""),
        (sandbox.https().post(&sandbox.webhook().endpoint), 400, ""),
    ] {
        assert_eq!((fetch(request).await.status, &*sandbox.last().address), (status, address));
    }
}
