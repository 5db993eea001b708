use bellwire_sandbox::{
    Answer, Behaviour, Credentials, OAuth, Provider::Wns, RateLimit, Rule, Script,
};
use reqwest::RequestBuilder;

use crate::client::{Fixture, Reply, fetch};

const TOAST: &str = "<toast><visual><binding><text>1 &lt; 2</text></binding></visual></toast>";
const CLASSIC_SCOPE: &str = "notify.windows.com";
const APP_SDK_SCOPE: &str = "https://wns.windows.com/.default";

async fn grant(sandbox: &Fixture, [url, client_id, secret, scope]: [&str; 4]) -> Reply {
    let form = [
        ("grant_type", "client_credentials"),
        ("client_id", client_id),
        ("client_secret", secret),
        ("scope", scope),
    ];
    fetch(sandbox.https().post(url).form(&form)).await
}

fn classic(sandbox: &Fixture) -> [&str; 4] {
    let account = sandbox.wns();
    [&account.token_endpoint, account.client_id, &account.client_secret, CLASSIC_SCOPE]
}

fn post(
    sandbox: &Fixture,
    channel: &str,
    token: &str,
    [kind, media_type]: [&str; 2],
) -> RequestBuilder {
    let url = sandbox
        .wns()
        .channel_uri(channel)
        .replace("https://sandbox.notify.windows.com", &sandbox.wns().endpoint);
    sandbox
        .https()
        .post(url)
        .bearer_auth(token)
        .header("x-wns-type", kind)
        .header("content-type", media_type)
}

fn toast(sandbox: &Fixture, channel: &str, token: &str) -> RequestBuilder {
    post(sandbox, channel, token, ["wns/toast", "text/xml"]).body(TOAST)
}

#[tokio::test]
async fn both_flows_grant_tokens_that_work_until_they_expire_or_are_revoked() {
    let sandbox = Fixture::start();
    let account = sandbox.wns();
    let app_sdk = [
        &account.app_sdk_token_endpoint,
        account.app_sdk_client_id,
        &account.client_secret,
        APP_SDK_SCOPE,
    ];
    for (flow, lifetime) in [(classic(&sandbox), "86400"), (app_sdk, "\"86399\"")] {
        let granted = grant(&sandbox, flow).await.json();
        assert_eq!(granted["expires_in"].to_string(), lifetime);
        let status = async || {
            fetch(toast(&sandbox, "a", granted["access_token"].as_str().unwrap())).await.status
        };
        sandbox.set_clock_offset(Wns, 86_400);
        assert_eq!(status().await, 401);
        sandbox.set_clock_offset(Wns, 0);
        assert_eq!(status().await, 200);
        sandbox.revoke_oauth_tokens();
        assert_eq!(status().await, 401);
    }
    assert_eq!((sandbox.counters().wns_tokens, sandbox.counters().wns.requests), (2, 6));
}

#[tokio::test]
async fn the_token_endpoint_refuses_the_other_flow_and_follows_the_script() {
    let sandbox = Fixture::start();
    let other_tenant = sandbox.wns().app_sdk_token_endpoint.replace(sandbox.wns().tenant, "other");
    for (index, value, error) in [
        (0, &*other_tenant, "invalid_request"),
        (1, sandbox.wns().app_sdk_client_id, "invalid_client"),
        (2, "other", "invalid_client"),
        (3, APP_SDK_SCOPE, "invalid_scope"),
    ] {
        let mut flow = classic(&sandbox);
        flow[index] = value;
        let reply = grant(&sandbox, flow).await;
        assert_eq!((reply.status, reply.json()["error"].as_str()), (400, Some(error)));
    }
    let wns_oauth = OAuth { expires_in_s: Some(5), answer: None };
    sandbox.set_script(Script { wns_oauth, ..Script::default() }).unwrap();
    assert_eq!(grant(&sandbox, classic(&sandbox)).await.json()["expires_in"], 5);
    sandbox
        .behave(Wns, Behaviour { credentials: Some(Credentials::Revoked), ..Behaviour::default() });
    assert_eq!(grant(&sandbox, classic(&sandbox)).await.status, 400);
    assert_eq!(fetch(toast(&sandbox, "a", &sandbox.tokens.wns)).await.status, 401);
}

#[tokio::test]
async fn checks_the_headers_and_the_payload() {
    let sandbox = Fixture::start();
    let token = &sandbox.tokens.wns;
    let valid = || toast(&sandbox, "a%2bb", token);
    let raw = |bytes| {
        post(&sandbox, "a", token, ["wns/raw", "application/octet-stream"]).body(vec![0xff; bytes])
    };
    for (index, (request, status)) in [
        (raw(5000), 200),
        (raw(5001), 413),
        (post(&sandbox, "a", token, ["wns/raw", "text/xml"]).body(TOAST), 400),
        (post(&sandbox, "a", token, ["wns/tile", "text/xml"]).body(TOAST), 400),
        (valid().body("<toast>1 < 2</toast>"), 400),
        (valid().body("<toast>\u{8}</toast>"), 400),
        (valid().header("transfer-encoding", "chunked"), 400),
        (valid().header("x-wns-tag", "a".repeat(17)), 400),
        (valid().header("x-wns-ttl", "-1"), 400),
        (toast(&sandbox, "", token), 404),
        (toast(&sandbox, "dead1", token), 410),
        (valid().header("x-wns-ttl", "60").header("x-wns-priority", "1"), 200),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(fetch(request).await.status, status, "case {index}");
    }
    let (reply, request) = (fetch(valid()).await, sandbox.last());
    assert_eq!((&*request.address, &*request.body), ("a%2bb", TOAST));
    assert_eq!(reply.headers["x-wns-msg-id"], request.reply_id.unwrap());
}

#[tokio::test]
async fn scripted_answers_are_in_the_headers() {
    let sandbox = Fixture::start();
    let send = async || fetch(toast(&sandbox, "a", &sandbox.tokens.wns)).await;
    let answers = [Answer::new(200, "channelthrottled"), Answer::new(410, "Domain Blocked")];
    sandbox.behave(Wns, Behaviour::rules(answers.map(|answer| Rule::new(answer).times(1))));
    assert_eq!(send().await.headers["x-wns-status"], "channelthrottled");
    assert_eq!(send().await.headers["x-wns-error-description"], "Domain Blocked");

    let rate_limit = Some(RateLimit { retry_after_s: Some(7), ..RateLimit::default() });
    sandbox.behave(Wns, Behaviour { rate_limit, ..Behaviour::default() });
    let reply = send().await;
    assert_eq!((reply.status, reply.headers["retry-after"].as_bytes()), (406, &b"7"[..]));
    assert_eq!(sandbox.counters().wns.accepted, 0);
}
