//! What SNS, WNS, SMTP, Twilio, Web Push and webhooks must all do.

use std::{future::poll_fn, path::Path, time::Duration};

use bellwire_sandbox::{Action, Answer, Behaviour, Fault, Provider, Rule};
use bellwire_schemas::{Lane, Millis, Reason, Verdict};
use futures_util::FutureExt;
use serde_json::json;

use crate::{account::*, replies::raw, rig::*};

#[tokio::test]
async fn each_address_gets_one_copy_and_the_receipt_has_the_providers_id() {
    let rig = Rig::start();
    for account in rig.accounts() {
        rig.sandbox.reset();
        let verdicts =
            account.with(json!({"connections": 8})).caller().send_all(&account.alerts(200)).await;
        assert_accepted(&verdicts);
        let seen = rig.sandbox.counters().of(account.provider).clone();
        assert_eq!((seen.requests, seen.distinct_addresses), (200, 200), "{:?}", account.provider);
        assert!(seen.connections < 50, "{:?} does not keep its connections", account.provider);

        let Verdict::Accepted(acceptance) = account.caller().send_one().await else { panic!() };
        let id = rig.last().reply_id.filter(|_| account.provider != Provider::Webpush);
        assert_eq!(acceptance.provider_id.as_deref(), id.as_deref());
    }
}

#[tokio::test]
async fn other_lanes_leave_a_tenth_of_the_connections_to_urgent() {
    let rig = Rig::start();
    for account in rig.accounts() {
        let (mut caller, message) =
            (account.with(json!({"connections": 20})).caller(), account.alerts(1));
        let payload = caller.provider.prepare(&message).unwrap();
        let to = addressee(&message, 0, caller.channel, &caller.links);
        let mut in_flight = Vec::new();
        for (lane, most) in [(Lane::Bulk, 18), (Lane::Normal, 18), (Lane::Urgent, 20)] {
            while in_flight.len() < most {
                let ready = poll_fn(|cx| caller.provider.poll_ready(cx, lane));
                tokio::time::timeout(PATIENCE, ready).await.unwrap().unwrap();
                in_flight.push(caller.provider.send(&payload, &to, Millis::now()).unwrap());
            }
            // Long enough for a session to open, if one were allowed.
            let more = poll_fn(|cx| caller.provider.poll_ready(cx, lane));
            assert!(tokio::time::timeout(Duration::from_millis(100), more).await.is_err());
        }
        assert_accepted(&[in_flight.pop().unwrap().await]);
        let ready = poll_fn(|cx| caller.provider.poll_ready(cx, Lane::Urgent)).now_or_never();
        assert_eq!(ready, Some(Ok(())));
    }
}

#[tokio::test]
async fn silence_and_a_lost_connection_are_retried_by_the_caller_alone() {
    let rig = Rig::start();
    let cases =
        [(Action::Ignore, Reason::Timeout), (Action::DropConnection, Reason::ProviderUnreachable)];
    for account in rig.accounts() {
        let mut caller = account.with(json!({"timeout": "1s", "connections": 1})).caller();
        for (action, reason) in cases.clone() {
            rig.sandbox.reset();
            caller.send_until_accepted().await;
            account.follow(Rule::new(action).times(1));
            let before = rig.sandbox.counters().of(account.provider).accepted;
            let verdict = caller.send_one().await;
            assert_eq!(retry_reason(&verdict), Some(reason), "{:?}: {verdict:?}", account.provider);
            assert_eq!(rig.sandbox.counters().of(account.provider).accepted, before);
        }
    }
}

#[tokio::test]
async fn an_outage_blames_nobody_and_ends_unaided() {
    let rig = Rig::start();
    for account in rig.accounts() {
        account.behave(Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
        let mut caller = account.caller();
        let verdict = caller.send_one().await;
        assert_eq!(retry_reason(&verdict), Some(Reason::ProviderUnreachable), "{verdict:?}");
        assert!(!format!("{verdict:?}").contains("n0"), "{verdict:?}");
        if account.provider != Provider::Webpush {
            account.assert_check_fails("could not be reached").await;
        }
        account.behave(Behaviour::default());
        caller.send_until_accepted().await;
    }
}

#[tokio::test]
async fn an_untrusted_server_gets_no_request() {
    let rig = Rig::start();
    for account in rig.accounts() {
        let verdict = account.with(json!({"ca_file": null})).caller().send_one().await;
        let is_tls = matches!(&verdict, Verdict::Misconfigured(it) if it.detail.contains("TLS"));
        assert!(is_tls, "{:?}: {verdict:?}", account.provider);
    }
    assert_eq!(rig.sandbox.received(), []);
}

#[tokio::test]
async fn a_redirect_is_not_followed_and_a_long_reply_is_not_kept() {
    let rig = Rig::start();
    let elsewhere = [("location".to_owned(), rig.sandbox.webhook().endpoint.clone())];
    for account in HTTP1.map(|provider| rig.account(provider)) {
        rig.sandbox.reset();
        account.follow(Rule::new(Answer { headers: elsewhere.clone().into(), ..raw(307, "") }));
        assert!(!is_accepted(&account.caller().send_one().await));
        assert_eq!(rig.sandbox.received().len(), 1);

        // A reader that went on to the end would find a code that means something else.
        let padding = " ".repeat(2 << 20);
        let code = match account.provider {
            Provider::Twilio => r#"{"code": 21610}"#,
            _ => "<ErrorResponse><Error><Code>EndpointDisabled</Code></Error></ErrorResponse>",
        };
        account.assert_verdicts([(raw(502, padding + code), server_error("HTTP 502"))]).await;
    }
}

#[test]
fn opening_needs_no_runtime_or_network() {
    let rig = Rig::start();
    for account in rig.accounts() {
        account.settings().open().unwrap();
        let missing = rig.dir.path().join("missing");
        account.assert_unopenable(&[
            (json!({"ca_file": missing}), "ca_file"),
            (json!({"timeout": "1h"}), "at most 5m"),
        ]);
    }
    assert_eq!(rig.sandbox.counters(), Default::default());
}

#[tokio::test]
async fn a_check_passes_and_notifies_nobody() {
    let rig = Rig::start();
    for account in rig.accounts() {
        account.settings().check().await.unwrap();
    }
    assert!(!rig.sandbox.received().iter().any(|it| it.accepted()));
}

#[test]
fn files_lists_what_opening_reads() {
    let rig = Rig::start();
    let (apns, fcm) = (rig.sandbox.apns(), rig.sandbox.fcm());
    let signing = rig.account(Provider::Smtp).with(json!({"dkim_key_file": "dkim.pem"}));
    let cases = [
        (rig.apns().settings(), Some(&*apns.key_file)),
        (rig.apns_by_certificate().settings(), Some(&apns.certificate_file)),
        (rig.fcm().settings(), Some(&fcm.key_file)),
        (rig.account(Provider::Webpush).settings(), Some(&rig.sandbox.webpush().key_file)),
        (signing.settings(), Some(Path::new("dkim.pem"))),
        (rig.account(Provider::Sns).settings(), None),
    ];
    for (settings, key) in cases {
        assert_eq!(settings.files(), Vec::from_iter(key.into_iter().chain([&*apns.ca_file])));
    }
}
