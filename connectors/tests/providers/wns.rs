//! WNS: tokens, payloads and replies.

use std::time::Duration;

use bellwire_sandbox::{Answer, OAuth, Provider::Wns, Rule, Script};
use bellwire_schemas::{Fault, Lane, Millis, Reason, Verdict};
use serde_json::json;

use crate::{account::*, replies::*, rig::*};

#[tokio::test]
async fn a_toast_escapes_its_text_and_carries_the_lifetime() {
    let rig = Rig::start();
    let wns = rig.account(Wns);
    let content = json!({"title": AWKWARD, "body": "a\u{0}b\n", "data": {"k": "<\""},
        "image": "https://example.com/?a&b", "sound": "ms-winsoundevent:Notification.Mail"});
    let message = in_lane(Lane::Urgent, to(rig.sandbox.wns().channel_uri("Aw%2b%3d"), content));
    let mut caller = wns.caller();
    caller.clock = Some(Millis(message.expires_at.0 - 90_000));
    assert_accepted(&caller.send_all(&message).await);

    let received = rig.last();
    assert_eq!(received.address, "Aw%2b%3d");
    assert_eq!(
        received.body,
        "<toast launch=\"{&quot;k&quot;:&quot;&lt;\\&quot;&quot;}\"><visual><binding template=\"ToastGeneric\">\
         <text>&lt;a href=&quot;x&quot;&gt;Đã &amp; 'giao'&lt;/a&gt; \\ 100%+1=2</text><text>ab\n</text>\
         <image placement=\"hero\" src=\"https://example.com/?a&amp;b\"/></binding></visual>\
         <audio src=\"ms-winsoundevent:Notification.Mail\"/></toast>"
    );
    let headers = ["x-wns-type", "x-wns-ttl", "x-wns-priority"].map(|it| &*received.headers[it]);
    assert_eq!(headers, ["wns/toast", "90", "1"]);
}

#[tokio::test]
async fn the_type_follows_the_content_or_the_raw_fields() {
    let rig = Rig::start();
    let wns = rig.account(Wns);
    let tile = json!({"type": "tile", "body": "<tile/>", "headers": {"X-WNS-Tag": "a1"}});
    let cases = [
        (json!({"data": {"k": "v"}}), "wns/raw", r#"{"k":"v"}"#),
        (json!({"silent": true, "title": "t"}), "wns/raw", "{}"),
        (json!({"badge": 3}), "wns/badge", r#"<badge value="3"/>"#),
        (json!({"wns": {"type": "wns/raw", "body": "<"}}), "wns/raw", "<"),
        (json!({"title": "t", "wns": tile}), "wns/tile", "<tile/>"),
    ];
    for (content, kind, body) in cases {
        let received = wns.arrival(&wns.message(content)).await;
        assert_eq!((&*received.headers["x-wns-type"], &*received.body), (kind, body));
        assert_eq!(received.headers.contains_key("x-wns-cache-policy"), kind == "wns/raw");
    }
    assert_eq!(rig.last().headers["x-wns-tag"], "a1");

    wns.assert_objections(&[
        (json!({"body": "&".repeat(1000)}), "the limit is 5000"),
        (json!({"sound": "bell"}), "a title or a body"),
        (json!({"wns": {"type": "toast"}}), "needs a `body`"),
        (json!({"wns": {"type": "other", "body": "b"}}), "toast, tile, badge or raw"),
        (json!({"wns": {"xml": "<toast/>"}}), "takes only"),
        (json!({"title": "t", "wns": {"headers": {"authorization": "x"}}}), "raw headers are"),
    ]);
}

#[tokio::test]
async fn a_channel_on_another_host_is_never_sent_the_token() {
    let rig = Rig::start();
    let foreign = format!("{}/w/?token=a", rig.sandbox.wns().endpoint);
    let verdicts = rig.account(Wns).caller().send_all(&to(foreign, json!({"title": "t"}))).await;
    assert_eq!(verdicts, [unusable("a WNS channel URI is an https:// URL on notify.windows.com")]);
    assert_eq!(rig.sandbox.received(), []);
}

#[tokio::test]
async fn both_flows_renew_a_token_that_is_old_or_refused() {
    let rig = Rig::start();
    let (classic, keys) = (rig.account(Wns), rig.sandbox.wns());
    let app_sdk = classic.with(json!({"client_id": keys.app_sdk_client_id, "tenant": keys.tenant,
        "token_endpoint": keys.app_sdk_token_endpoint}));
    let issued = || rig.sandbox.counters().wns_tokens;
    for wns in [classic, app_sdk] {
        rig.sandbox.reset();
        let mut caller = wns.caller();
        assert_accepted(&caller.send_all(&wns.alerts(20)).await);
        assert_eq!(issued(), 1);
        rig.sandbox.revoke_oauth_tokens();
        let (resends, verdict) = caller.send_past_resends().await;
        assert_eq!((resends, is_accepted(&verdict), issued()), (1, true, 2));

        wns.follow(Rule::new(status(401)));
        assert_eq!(wns.caller().send_past_resends().await, (1, misconfigured("HTTP 401")));

        let wns_oauth = OAuth { expires_in_s: Some(1), ..OAuth::default() };
        rig.sandbox.set_script(Script { wns_oauth, ..Script::default() }).unwrap();
        let mut caller = wns.caller();
        caller.warm().await;
        let before = issued();
        tokio::time::sleep(Duration::from_secs(1)).await;
        caller.warm().await;
        assert_eq!(issued(), before + 1);
    }
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let rig = Rig::start();
    let wns = rig.account(Wns);
    let wrong = wns.with(json!({"client_secret": "hunter2"}));
    assert_eq!(wrong.caller().send_one().await, misconfigured("token_endpoint: invalid_client"));
    wrong.assert_check_fails("invalid_client").await;
    wns.assert_unopenable(&[
        (json!({"tenant": "a/../b"}), "`tenant`"),
        (
            json!({"token_endpoint": "http://127.0.0.1:1"}),
            "`token_endpoint` must start with https://",
        ),
    ]);
}

#[tokio::test]
async fn answers() {
    let dropped = Verdict::Refused(Fault::new(Reason::ProviderError, "dropped"));
    let cases = [
        statuses(&[400], bad_payload),
        statuses(&[413], too_large),
        statuses(&[403], bad_address),
        statuses(&[404, 410], gone),
        statuses(&[405], misconfigured),
        statuses(&[406], |it| throttle(it, 10)),
        statuses(&[500, 503], server_error),
        vec![
            (Answer::new(200, "dropped"), dropped),
            (
                Answer::new(200, "channelthrottled"),
                retry(Reason::Throttled, "channelthrottled", None),
            ),
            (after(30, status(406)), throttle("HTTP 406", 30)),
            (after(30, status(503)), retry(Reason::ProviderError, "HTTP 503", Some(30))),
            (
                Answer::new(410, "Domain Blocked").message("see the phrase"),
                misconfigured("Domain Blocked"),
            ),
            (status(410).message("Domain blocked"), misconfigured("Domain Blocked")),
        ],
    ];
    Rig::start().account(Wns).assert_verdicts(cases.concat()).await;
}
