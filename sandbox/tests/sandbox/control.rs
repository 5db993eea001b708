use std::{collections::BTreeSet, fs, net::TcpListener, os::unix::fs::PermissionsExt};

use bellwire_sandbox::{
    Counters, Curve, Options, Page,
    Provider::{Apns, Fcm},
    Sandbox, Tokens,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::client::{Fixture, device, http, now};

async fn get<T: DeserializeOwned>(sandbox: &Fixture, path: &str) -> T {
    http().get(sandbox.control_url() + path).send().await.unwrap().json().await.unwrap()
}

async fn call(
    sandbox: &Fixture,
    method: &str,
    path: &str,
    body: serde_json::Value,
) -> (u16, String) {
    let request = http().request(method.parse().unwrap(), sandbox.control_url() + path);
    let reply = request.body(body.to_string()).send().await.unwrap();
    (reply.status().as_u16(), reply.text().await.unwrap())
}

#[test]
fn credentials_are_private_and_outlive_a_restart() {
    let dir = tempfile::Builder::new().prefix("odd \"name\\").tempdir().unwrap();
    let files = ["ca.pem", "ca.key", "AuthKey.p8", "apns.p12", "service-account.key", "vapid.pem"];
    let contents = || files.map(|name| fs::read(dir.path().join(name)).unwrap());
    let first = Sandbox::start(Options::new(dir.path())).unwrap();
    let (before, address) = (contents(), first.address());
    assert!(TcpListener::bind(address).is_err());
    let secret = first.twilio().auth_token.clone();
    drop(first);

    let second = Sandbox::start(Options { listen: address, ..Options::new(dir.path()) }).unwrap();
    assert_eq!((contents(), &second.twilio().auth_token), (before, &secret));
    for file in fs::read_dir(dir.path()).unwrap() {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    assert!(fs::read_to_string(&second.fcm().key_file).unwrap().contains(&second.control_url()));
    let config: toml::Table =
        fs::read_to_string(dir.path().join("providers.toml")).unwrap().parse().unwrap();
    assert_eq!(config["providers"]["ios"]["key_file"].as_str(), second.apns().key_file.to_str());
    assert_eq!(
        config["providers"]["android"]["endpoint"].as_str(),
        Some(second.fcm().endpoint.as_str())
    );
}

#[test]
fn the_further_providers_are_tables_in_comments() {
    let sandbox = Fixture::start();
    let text = fs::read_to_string(sandbox.sns().ca_file.with_file_name("providers.toml")).unwrap();
    let providers =
        |text: &str| text.parse::<toml::Table>().unwrap()["providers"].as_table().unwrap().clone();
    assert_eq!(providers(&text), providers(sandbox.providers_toml()));

    let uncommented = providers(&text.replace("# Further", "## Further").replace("\n# ", "\n"));
    let kinds: BTreeSet<_> =
        uncommented.values().filter_map(|table| table["kind"].as_str()).collect();
    assert_eq!(kinds, ["apns", "fcm", "smtp", "sns", "twilio", "webhook", "webpush", "wns"].into());
    assert_eq!(uncommented["mail"]["url"].as_str(), Some(&*sandbox.smtp().url));
}

#[tokio::test]
async fn the_certificate_covers_the_extra_host_names() {
    let sandbox = Fixture::with(|options| options.host_names = vec!["push.test".into()]);
    assert!(sandbox.connect_as("push.test", None).await.is_ok());
    assert!(sandbox.connect_as("other.test", None).await.is_err());
}

#[tokio::test]
async fn scripts_lists_and_resets_over_http() {
    let sandbox = Fixture::start();
    let script = json!({"fcm": {"rules": [{"every": 2, "action": {"answer": {"status": 503, "reason": "UNAVAILABLE"}}}]}});
    assert_eq!(call(&sandbox, "PUT", "/script", script).await.0, 200);
    assert_eq!(get::<bellwire_sandbox::Script>(&sandbox, "/script").await, sandbox.script());
    let client = sandbox.connect(Fcm).await;
    for address in ["a", "b", "a", "a"] {
        sandbox.send(&client, Fcm, address).await.unwrap();
    }

    let statuses = |page: &Page| {
        page.requests.iter().map(|request| request.status.unwrap()).collect::<Vec<_>>()
    };
    let page: Page = get(&sandbox, "/received?address=a&limit=2").await;
    assert_eq!(statuses(&page), [200, 200]);
    assert_eq!(
        statuses(&get(&sandbox, &format!("/received?address=a&after={}", page.next)).await),
        [503]
    );
    assert!(get::<Page>(&sandbox, "/received?provider=apns").await.requests.is_empty());
    assert_eq!(get::<Curve>(&sandbox, "/curve/fcm").await.accepted.iter().sum::<u32>(), 2);
    assert_eq!(get::<Counters>(&sandbox, "/counters").await.fcm.requests, 4);

    call(&sandbox, "POST", "/reset", json!({})).await;
    assert_eq!((sandbox.counters(), sandbox.received().len()), (Counters::default(), 0));
}

#[tokio::test]
async fn moves_the_clock_and_revokes_and_issues_tokens_over_http() {
    let mut sandbox = Fixture::start();
    let client = sandbox.connect(Apns).await;
    call(&sandbox, "PUT", "/clock/apns", json!({"offset_s": 7200})).await;
    call(&sandbox, "POST", "/oauth/revoke", json!({})).await;
    let statuses = async |sandbox: &Fixture| {
        let apns = sandbox.send(&client, Apns, &device(1)).await.unwrap();
        (apns.status, sandbox.send(&client, Fcm, "a").await.unwrap().status)
    };
    assert_eq!(statuses(&sandbox).await, (403, 401));
    sandbox.tokens =
        serde_json::from_str::<Tokens>(&call(&sandbox, "POST", "/tokens", json!({})).await.1)
            .unwrap();
    assert_eq!(statuses(&sandbox).await, (200, 200));
}

#[tokio::test]
async fn a_bad_script_is_refused_with_its_cause() {
    let sandbox = Fixture::start();
    let rule = |action| json!({"apns": {"rules": [{"action": action}]}});
    for (script, cause) in [
        (json!({"apns": {"latency": 5}}), "unknown field `latency`"),
        (json!({"fcm": {"rules": [{"every": 0, "action": "ignore"}]}}), "fcm: rules[0]: every"),
        (rule(json!({"answer": {"status": 42}})), "status must be"),
        (rule(json!({"answer": {"status": 500, "headers": {"a b": "c"}}})), "headers"),
        (rule(json!({"go_away": {"open": 1, "processed": 2}})), "processed must be"),
        (rule(json!("hang_up")), "hang_up is not for"),
        (json!({"smtp": {"rules": [{"action": "refuse"}]}}), "smtp: rules[0]: refuse"),
        (json!({"wns": {"max_streams": 1}}), "wns: max_streams"),
        (json!({"wns": {"callbacks": {}}}), "wns: callbacks: only"),
        (json!({"sns": {"callbacks": {"fail_every": 0}}}), "fail_every must be"),
        (
            json!({"sns": {"callbacks": {"url": "https://localhost:1/"}}}),
            "only http URLs on loopback",
        ),
    ] {
        let (status, text) = call(&sandbox, "PUT", "/script", script).await;
        assert!(status == 400 && text.contains(cause), "{status} {text}");
    }
    assert_eq!(sandbox.script(), Default::default());
}

#[tokio::test]
async fn web_pages_cannot_use_the_control_api() {
    let sandbox = Fixture::start();
    for (name, value) in [("origin", "https://page.test"), ("host", "page.test")] {
        let reply = http()
            .get(sandbox.control_url() + "/received")
            .header(name, value)
            .send()
            .await
            .unwrap();
        assert_eq!(reply.status(), 403);
    }
}

#[tokio::test]
async fn counting_keeps_figures_but_no_requests() {
    let sandbox = Fixture::with(|options| options.counting_only = true);
    let client = sandbox.connect(Apns).await;
    let payload =
        json!({"aps": {}, "sent_at_us": ((now() - 5) * 1_000_000).to_string()}).to_string();
    for number in [1, 2, 1] {
        client.send(sandbox.push(&device(number)), &payload).await;
    }
    let counters = sandbox.counters().apns;
    assert_eq!(
        (counters.accepted, counters.distinct_addresses, counters.repeated_addresses),
        (3, 2, 1)
    );
    assert!(
        counters.latency.is_some_and(|latency| latency.count == 3 && latency.p50_us >= 5_000_000)
    );
    assert!(sandbox.received().is_empty());
}
