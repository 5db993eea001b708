//! SNS: each platform's payload, SMS and replies, against the sandbox and moto.

use std::collections::BTreeMap;

use bellwire_harness::Moto;
use bellwire_sandbox::{Answer, Behaviour, Credentials, Provider::Sns, Received};
use bellwire_schemas::{Millis, Reason, Verdict};
use serde_json::{Value, json};

use crate::{account::*, replies::*, rig::*};

fn attributes(received: &Received) -> Value {
    let form = form(received);
    let named = form.iter().filter_map(|(key, name)| {
        Some((name, &form[&format!("{}.Value.StringValue", key.strip_suffix(".Name")?)]))
    });
    json!(named.collect::<BTreeMap<_, _>>())
}

fn payload(received: &Received, platform: &str) -> String {
    let message: Value = received.content.as_ref().unwrap().parse().unwrap();
    message[platform].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn one_message_reaches_each_platform_in_its_own_format() {
    let rig = Rig::start();
    let arn = |platform| rig.sandbox.sns().endpoint_arn(platform, "a");
    let platforms = ["APNS", "APNS_SANDBOX", "GCM", "WNS"];
    let message = message(json!({"title": AWKWARD, "collapse_key": "c"}))
        .for_recipients(platforms.map(arn).map(recipient).into());
    let clock = Some(Millis(message.expires_at.0 - 90_000));
    assert_accepted(&Caller { clock, ..rig.account(Sns).caller() }.send_all(&message).await);
    let [apns, development, fcm, wns] =
        platforms.map(|it| rig.sandbox.received_by(&arn(it)).remove(0));

    assert_eq!(
        payload(&apns, "APNS").parse::<Value>().unwrap(),
        json!({"aps": {"alert": {"title": AWKWARD}}})
    );
    assert_eq!(
        attributes(&apns),
        json!({"AWS.SNS.MOBILE.APNS.TTL": "90", "AWS.SNS.MOBILE.APNS.PRIORITY": "10",
            "AWS.SNS.MOBILE.APNS.PUSH_TYPE": "alert", "AWS.SNS.MOBILE.APNS.COLLAPSE_ID": "c"})
    );
    assert_eq!(payload(&development, "APNS_SANDBOX"), payload(&apns, "APNS"));
    assert_eq!(attributes(&development)["AWS.SNS.MOBILE.APNS_SANDBOX.TTL"], "90");

    let sent = &payload(&fcm, "GCM").parse::<Value>().unwrap()["fcmV1Message"]["message"];
    assert_eq!(
        (&sent["notification"]["title"], &sent["android"]["ttl"]),
        (&json!(AWKWARD), &json!("90s"))
    );
    assert_eq!(sent.get("token"), None);

    assert!(payload(&wns, "WNS").contains("<text>&lt;a href="));
    assert_eq!(
        attributes(&wns),
        json!({"AWS.SNS.MOBILE.WNS.TTL": "90", "AWS.SNS.MOBILE.WNS.Type": "wns/toast"})
    );
}

#[tokio::test]
async fn content_that_one_platform_refuses_still_reaches_another() {
    let rig = Rig::start();
    let arns = ["APNS", "WNS"].map(|platform| rig.sandbox.sns().endpoint_arn(platform, "a"));
    let message = message(json!({"data": {"aps": "v"}})).for_recipients(arns.map(recipient).into());
    let verdicts = rig.account(Sns).caller().send_all(&message).await;
    assert_eq!(verdicts[0], bad_payload("APNs reserves the data key `aps`"));
    assert_accepted(&verdicts[1..]);
    assert_eq!(attributes(&rig.last())["AWS.SNS.MOBILE.WNS.Type"], "wns/raw");
}

#[tokio::test]
async fn only_an_endpoint_in_the_region_is_published_to() {
    let rig = Rig::start();
    let (sns, endpoint) = (rig.account(Sns), rig.sandbox.sns().endpoint_arn("WNS", "a"));
    let not_an_endpoint =
        || unusable("the ARN is not an endpoint of APNS, APNS_SANDBOX, GCM or WNS");
    let cases = [
        (rig.sandbox.sns().topic_arn.clone(), not_an_endpoint()),
        (endpoint.replace("WNS", "BAIDU"), not_an_endpoint()),
        (endpoint.replace("us-east-1", "eu-west-1"), bad_address("the ARN is in another region")),
        ("token".into(), unusable("the address is not an ARN at SNS")),
    ];
    for (address, verdict) in cases {
        assert_eq!(Caller { address, ..sns.caller() }.send_one().await, verdict);
    }
    assert_eq!(rig.sandbox.received(), []);
}

#[tokio::test]
async fn an_sms_has_its_type_sender_and_segments() {
    let rig = Rig::start();
    let sns = rig.account(Sns).with(json!({"channel": "sms", "sender_id": "Example"}));
    let mut message = sns.message(json!({"body": "a".repeat(161)}));
    for (transactional, kind) in [(false, "Promotional"), (true, "Transactional")] {
        message.transactional = transactional;
        let verdicts = sns.caller().send_all(&message).await;
        assert!(
            matches!(&verdicts[0], Verdict::Accepted(it) if it.segments == Some(2)),
            "{verdicts:?}"
        );
        assert_eq!(
            (rig.last().address, rig.last().content),
            (sns.address(0), Some("a".repeat(161)))
        );
        assert_eq!(
            attributes(&rig.last()),
            json!({"AWS.SNS.SMS.SMSType": kind, "AWS.SNS.SMS.SenderID": "Example"})
        );
    }
}

#[tokio::test]
async fn refused_credentials_are_renewed_once_and_wrong_settings_are_named() {
    let rig = Rig::start();
    let sns = rig.account(Sns);
    sns.with(json!({"secret_access_key": "hunter2"}))
        .assert_check_fails("SignatureDoesNotMatch")
        .await;
    sns.with(json!({"access_key_id": "OTHER"})).assert_check_fails("InvalidClientTokenId").await;
    sns.behave(Behaviour { credentials: Some(Credentials::Expired), ..Behaviour::default() });
    let mut caller = sns.caller();
    assert_eq!(caller.send_past_resends().await, (1, misconfigured("ExpiredToken")));
    sns.behave(Behaviour::default());
    assert_accepted(&[caller.send_one().await]);
    sns.assert_unopenable(&[
        (json!({"region": "us east"}), "`region`"),
        (json!({"access_key_id": null}), "or neither"),
    ]);
}

#[tokio::test]
async fn answers_and_the_sdk_retries_none() {
    let invalid =
        |why| Answer::new(400, "InvalidParameter").message(format!("Invalid parameter: {why}"));
    let cases = [
        each(400, "EndpointDisabled", gone),
        each(400, "InvalidParameter ParameterValueInvalid ValidationException", bad_payload),
        each(400, "Throttling KMSThrottling", |it| throttle(it, 1)),
        each(429, "Throttled", |it| throttle(it, 1)),
        each(400, "PlatformApplicationDisabled KMSDisabled KMSAccessDenied", misconfigured),
        each(403, "AuthorizationError InvalidSecurity SignatureDoesNotMatch", misconfigured),
        each(404, "NotFound", misconfigured),
        each(500, "InternalError", server_error),
        vec![
            (
                invalid("TargetArn Reason: No endpoint found for the target arn specified"),
                gone("InvalidParameter"),
            ),
            (invalid("PhoneNumber Reason: +1 is not valid"), bad_address("InvalidParameter")),
            (invalid("Message too long"), too_large("InvalidParameter")),
            (raw(503, "<html>"), retry(Reason::ProviderError, "HTTP 503", None)),
            (raw(200, "not XML"), Verdict::accepted(None)),
        ],
    ]
    .concat();
    let (rig, count) = (Rig::start(), cases.len());
    rig.account(Sns).assert_verdicts(cases).await;
    assert_eq!(rig.sandbox.received().len(), count);
}

/// Calls moto, which looks only at the scope of a signature, and returns the text of one element.
async fn call(moto: &Moto, parameters: &[(&str, &str)], element: &str) -> String {
    let scope = "AWS4-HMAC-SHA256 Credential=test/20300101/us-east-1/sns/aws4_request";
    let request = http_client().post(&moto.url).header("authorization", scope).form(parameters);
    let reply = request.send().await.unwrap().text().await.unwrap();
    let rest = reply.split_once(&format!("<{element}>")).unwrap_or_else(|| panic!("{reply}")).1;
    rest.split_once('<').unwrap().0.to_owned()
}

#[tokio::test]
async fn moto_accepts_our_requests_and_we_understand_its_answers() {
    let (rig, moto) = (Rig::start(), Moto::start());
    let sns = rig.account(Sns).with(json!({"endpoint": moto.url}));
    for platform in ["APNS", "GCM", "WNS"] {
        let create = [
            ("Action", "CreatePlatformApplication"),
            ("Name", "app"),
            ("Platform", platform),
            ("Attributes.entry.1.key", "PlatformCredential"),
            ("Attributes.entry.1.value", "key"),
        ];
        let app = call(&moto, &create, "PlatformApplicationArn").await;
        for enabled in ["true", "false"] {
            let create = [
                ("Action", "CreatePlatformEndpoint"),
                ("PlatformApplicationArn", &app),
                ("Token", &format!("{platform}-{enabled}")),
                ("Attributes.entry.1.key", "Enabled"),
                ("Attributes.entry.1.value", enabled),
            ];
            let address = call(&moto, &create, "EndpointArn").await;
            match (enabled, Caller { address, ..sns.caller() }.send_one().await) {
                ("true", Verdict::Accepted(it)) => assert_eq!(it.provider_id.unwrap().len(), 36),
                (_, verdict) => assert_eq!((enabled, verdict), ("false", gone("EndpointDisabled"))),
            }
        }
    }
    assert_accepted(&[sns.with(json!({"channel": "sms"})).caller().send_one().await]);
}
