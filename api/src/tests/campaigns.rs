use bellwire_schemas::{campaign::Upload, internal};
use futures_util::{StreamExt, stream};
use reqwest::Body;

use super::*;

const SPEC: &str = r#"{"category": "news", "content": {"title": "Hello"}}"#;

async fn put(rig: &Rig, key: &str, name: &str, body: impl ToString) -> Response {
    rig.call(key, Method::PUT, &format!("/v1/campaigns/{name}"), body).await
}

/// Sends the spec and a row, and then nothing more.
fn stalled(rig: &Rig, key: &str, name: &str) -> JoinHandle<Response> {
    let start = stream::iter([std::io::Result::Ok(format!("{SPEC}\n{{\"user\": \"u1\"}}\n"))]);
    let call = rig.keyless(Method::PUT, &format!("/v1/campaigns/{name}")).bearer_auth(key);
    let call = call.body(Body::wrap_stream(start.chain(stream::pending())));
    tokio::spawn(async { call.send().await.unwrap() })
}

#[tokio::test]
async fn lines_are_people_and_a_bad_one_is_reported_by_its_number() {
    let rig = Rig::api_alone(Limits::default()).await;
    let filler: String = (0..4500).map(|n| format!("{{\"user\": \"n{n}\"}}\n")).collect();
    let vars =
        r#"{"user": "u1", "vars": {"name": "An", "code": 12345678901234567890123, "x": null}}"#;
    let bad = "{\"apns\": \"ab\"}\n{\"user\": \"u2\", \"vars\": 1}\n{\"user\": \"u3\"";
    let body = format!("\u{feff}{SPEC}\r\n{vars}\r\n\r\n{filler}{bad}");
    let report = answer(put(&rig, SHOP, "sale", body).await, 201).await["audience"].take();
    assert_eq!([&report["rows"], &report["people"], &report["bad"]], [4504, 4501, 3]);
    let starts =
        ["line 4504: apns: expected a", "line 4505: vars: expected", "line 4506: not valid"];
    for (found, start) in report["bad_rows"].as_array().unwrap().iter().zip(starts) {
        assert!(found.as_str().unwrap().starts_with(start), "{found}");
    }
    // Its addresses come from the contact book, which this key may not read.
    problem(rig.get(SHOP, "/v1/campaigns/sale/export").await, 403).await;
    let export = rig.get(ADMIN, "/v1/campaigns/sale/export").await.text().await.unwrap();
    assert!(export.lines().next().unwrap().ends_with(",time_zone,code,name"));
    assert!(export.contains(",'12345678901234567890123,An\n"));
    rig.stop().await;
}

#[tokio::test]
async fn a_body_that_is_not_a_whole_campaign_keeps_nothing() {
    let rig = Rig::api_alone(Limits::default()).await;
    let long_line = format!("{SPEC}\n{{\"user\": \"u1\"}}\n{}", " ".repeat(300 << 10));
    for (body, status, cause) in [
        ("", 400, "the first line is the campaign's spec"),
        (r#"{"user": "u1"}"#, 422, "the first line is the campaign's spec"),
        (SPEC, 422, "nobody is in it"),
        (&long_line, 413, "line 3"),
    ] {
        let refusal = problem(put(&rig, SHOP, "sale", body).await, status).await;
        assert!(refusal["detail"].as_str().unwrap().contains(cause), "{refusal}");
    }

    let spec: bellwire_schemas::campaign::CampaignSpec = serde_json::from_str(SPEC).unwrap();
    let spec = internal::encode(&spec);
    let spec = [&(spec.len() as u32).to_be_bytes()[..], &spec].concat();
    let rests: [(&[u8], _); 4] =
        [(b"", 400), (b"\0\0\0\x09cut", 400), (b"\0\0\0\x04junk", 400), (b"\x7f\0\0\0", 413)];
    for (rest, status) in rests {
        let call = rig.keyless(Method::PUT, "/v1/campaigns/sale").bearer_auth(SHOP);
        let call = call.header("content-type", Upload::MEDIA_TYPE).body([&spec, rest].concat());
        problem(call.send().await.unwrap(), status).await;
    }
    assert_eq!(answer(rig.get(ADMIN, "/v1/campaigns").await, 200).await["campaigns"], json!([]));
    rig.stop().await;
}

#[tokio::test]
async fn an_upload_that_falls_silent_is_dropped() {
    let idle_timeout = Duration::from_millis(300);
    let rig = Rig::api_alone(Limits { idle_timeout, ..Limits::default() }).await;
    problem(stalled(&rig, SHOP, "sale").await.unwrap(), 408).await;
    problem(rig.get(SHOP, "/v1/campaigns/sale").await, 404).await;
    rig.stop().await;
}

#[tokio::test]
async fn stagings_and_exports_are_bounded_for_each_key_and_in_all() {
    let rig =
        Rig::api_alone(Limits { transfers: 2, transfers_per_key: 1, ..Limits::default() }).await;
    let await_seats =
        async |left| eventually(async || rig.api.transfers.available_permits() == left).await;
    let whole = format!("{SPEC}\n{{\"user\": \"u1\"}}");
    answer(put(&rig, SHOP, "whole", &whole).await, 201).await;
    let shop = stalled(&rig, SHOP, "a");
    await_seats(1).await;
    problem(put(&rig, SHOP, "b", &whole).await, 503).await;
    let auth = stalled(&rig, AUTH, "c");
    await_seats(0).await;
    problem(rig.get(ADMIN, "/v1/campaigns/whole/export").await, 503).await;

    [shop, auth].iter().for_each(JoinHandle::abort);
    await_seats(2).await;
    assert_eq!(rig.get(ADMIN, "/v1/campaigns/whole/export").await.status(), 200);
    rig.stop().await;
}

/// Nothing is armed or fired, so none of these is called.
#[tokio::test]
async fn a_service_may_name_only_hooks_at_its_listed_origins() {
    let rig = Rig::api_alone(Limits::default()).await;
    let cases = [
        (SHOP, "http://127.0.0.1:1/scale?token=t", 201),
        (SHOP, "http://127.0.0.1:11/scale", 403),
        (SHOP, "https://127.0.0.1:1/scale", 403),
        (SHOP, "http://127.0.0.1:1@localhost:2/", 403),
        (AUTH, "http://127.0.0.1:1/scale", 403),
        (ADMIN, "http://127.0.0.1:2/scale", 201),
        (ADMIN, "mailto:ops@example.com", 422),
    ];
    for field in ["webhook", "health_url"] {
        for (number, (key, url, status)) in cases.into_iter().enumerate() {
            let spec = with(serde_json::from_str(SPEC).unwrap(), field, url);
            let spec = with(spec, "service", if key == AUTH { "auth" } else { "shop" });
            let body = format!("{spec}\n{{\"user\": \"u1\"}}");
            answer(put(&rig, key, &format!("{field}{number}"), body).await, status).await;
        }
    }
    for not_an_origin in ["shop.example.com", "https://shop.example.com/hooks", "ftp://localhost"] {
        assert!(from_value::<ServiceSettings>(json!({"hooks": [not_an_origin]})).is_err());
    }
    rig.stop().await;
}

async fn put_file(rig: &Rig, name: &str, spec: &str, file: &[u8]) -> Response {
    let call = rig.keyless(Method::PUT, &format!("/v1/campaigns/{name}")).bearer_auth(SHOP);
    let call = call.header("content-type", "application/vnd.bellwire.file");
    call.body([spec.as_bytes(), b"\n", file].concat()).send().await.unwrap()
}

#[tokio::test]
async fn a_file_is_read_as_it_was_saved_and_previewed() {
    let rig = Rig::api_alone(Limits::default()).await;
    let spec = r#"{"category": "news", "content": {"title": "Hello, {{ name }}"}}"#;
    let text = "\u{feff}user\tapns\tname\r\nu1\tab01\tZoë\r\nu2\tab02\t\r\nu3\txy\tAn\r\n";
    let utf16: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let report = answer(put_file(&rig, "sale", spec, &utf16).await, 201).await["audience"].take();
    assert_eq!([&report["people"], &report["bad"]], [2, 1]);
    assert!(report["bad_rows"][0].as_str().unwrap().starts_with("line 4: apns"), "{report}");

    let samples = answer(rig.get(SHOP, "/v1/campaigns/sale/preview").await, 200).await;
    let of = |user| samples.as_array().unwrap().iter().find(|it| it["user"] == user).unwrap();
    assert_eq!(of("u1")["content"]["title"], "Hello, Zoë");
    assert!(of("u2")["problem"].as_str().unwrap().contains("name"), "{samples}");
    assert_eq!(answer(rig.get(SHOP, "/v1/campaigns/sale/curve").await, 200).await, json!([]));
    for part in ["preview", "curve"] {
        problem(rig.get(AUTH, &format!("/v1/campaigns/sale/{part}")).await, 404).await;
    }

    let rows: String = (0..40_000).map(|n| format!("n{n},{n:064x},An\n")).collect();
    let long = put_file(&rig, "long", spec, format!("user,apns,name\n{rows}").as_bytes()).await;
    assert_eq!(answer(long, 201).await["audience"]["people"], 40_000);
    let samples = answer(rig.get(SHOP, "/v1/campaigns/long/preview").await, 200).await;
    assert_eq!(samples.as_array().unwrap().len(), 6);
    rig.stop().await;
}

#[tokio::test]
async fn a_file_that_is_broken_or_falls_silent_keeps_nothing() {
    let rig = Rig::api_alone(Limits::default()).await;
    let files: [(&[u8], _); 3] =
        [(b"", "is empty"), (b"PK\x03\x04", "a workbook"), (b"\x1f\x8b\x08", "cut short")];
    for (file, cause) in files {
        let refusal = problem(put_file(&rig, "sale", SPEC, file).await, 422).await;
        assert!(refusal["detail"].as_str().unwrap().contains(cause), "{refusal}");
        problem(rig.get(SHOP, "/v1/campaigns/sale").await, 404).await;
    }
    rig.stop().await;

    let idle_timeout = Duration::from_millis(300);
    let rig = Rig::api_alone(Limits { idle_timeout, ..Limits::default() }).await;
    let start = stream::iter([std::io::Result::Ok(format!("{SPEC}\nuser\nu1\n"))]);
    let call = rig.keyless(Method::PUT, "/v1/campaigns/sale").bearer_auth(SHOP);
    let call = call.header("content-type", "application/vnd.bellwire.file");
    let call = call.body(Body::wrap_stream(start.chain(stream::pending())));
    problem(call.send().await.unwrap(), 408).await;
    problem(rig.get(SHOP, "/v1/campaigns/sale").await, 404).await;
    rig.stop().await;
}
