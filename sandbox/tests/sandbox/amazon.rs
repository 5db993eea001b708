use std::time::Duration;

use aws_sdk_sns::{
    config::{BehaviorVersion, Credentials as Keys, Region, SharedHttpClient, retry::RetryConfig},
    error::ProvideErrorMetadata,
    operation::publish::builders::PublishFluentBuilder,
    types::MessageAttributeValue,
};
use aws_sdk_sqs::types::{DeleteMessageBatchRequestEntry, Message, QueueAttributeName};
use aws_smithy_http_client::tls::{self, TlsContext, TrustStore, rustls_provider::CryptoMode};
use bellwire_sandbox::{
    Answer, Behaviour, Credentials,
    Provider::{Sns, Sqs},
    RateLimit, Rule, SnsAccount,
};
use serde_json::json;

use crate::client::{ALERT, Fixture, eventually, fetch};

fn transport(sandbox: &Fixture) -> SharedHttpClient {
    let trust = TrustStore::empty().with_pem_certificate(sandbox.ca());
    aws_smithy_http_client::Builder::new()
        .tls_provider(tls::Provider::Rustls(CryptoMode::Ring))
        .tls_context(TlsContext::builder().with_trust_store(trust).build().unwrap())
        .build_https()
}

/// The two SDKs have the same builder under different types.
macro_rules! client {
    ($sdk:ident, $sandbox:expr, $account:expr) => {{
        let SnsAccount { endpoint, region, access_key_id, secret_access_key, .. } = $account;
        let config = $sdk::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .http_client(transport($sandbox))
            .endpoint_url(endpoint)
            .region(Region::new(*region))
            .credentials_provider(Keys::new(*access_key_id, secret_access_key, None, None, "test"))
            .retry_config(RetryConfig::disabled());
        $sdk::Client::from_conf(config.build())
    }};
}

pub fn sns(sandbox: &Fixture) -> aws_sdk_sns::Client {
    client!(aws_sdk_sns, sandbox, sandbox.sns())
}

pub fn sqs(sandbox: &Fixture) -> aws_sdk_sqs::Client {
    client!(aws_sdk_sqs, sandbox, sandbox.sns())
}

pub async fn receive(sqs: &aws_sdk_sqs::Client, queue_url: &str, wait_s: i32) -> Vec<Message> {
    let call = sqs.receive_message().queue_url(queue_url).max_number_of_messages(10);
    call.wait_time_seconds(wait_s).send().await.unwrap().messages.unwrap_or_default()
}

/// The error's code, or `ok`.
async fn verdict(publish: PublishFluentBuilder) -> String {
    publish.send().await.map_or_else(|error| error.code().unwrap().into(), |_| "ok".into())
}

#[tokio::test]
async fn the_sdk_publishes_to_endpoints_and_phones() {
    let sandbox = Fixture::start();
    let (client, arn) = (sns(&sandbox), sandbox.sns().endpoint_arn("APNS", "a1"));
    let message = json!({"default": "Xin chào & 100%", "APNS": ALERT}).to_string();
    let publish = client.publish().target_arn(&arn).message_structure("json").message(&message);
    let id = publish.send().await.unwrap().message_id;
    let request = sandbox.last();
    assert_eq!(request.field("MessageStructure").unwrap(), "json");
    assert_eq!((request.address, request.content, request.reply_id), (arn, Some(message), id));

    assert_eq!(verdict(client.publish().phone_number("+84901234567").message("1")).await, "ok");
    let dead = client.publish().target_arn(sandbox.sns().endpoint_arn("GCM", "dead1")).message("1");
    assert!(dead.send().await.unwrap_err().into_service_error().is_endpoint_disabled_exception());
    assert_eq!((sandbox.counters().sns.requests, sandbox.counters().sns.accepted), (3, 2));
}

#[tokio::test]
async fn publish_checks_its_parameters() {
    const INVALID: &str = "InvalidParameter";
    let sandbox = Fixture::start();
    let (client, arn) = (sns(&sandbox), |platform| sandbox.sns().endpoint_arn(platform, "a1"));
    let to = |arn: String| client.publish().target_arn(arn).message("Hello");
    let push = |platform, payload| {
        to(arn(platform)).message_structure("json").message(json!({platform: payload}).to_string())
    };
    let text = |number| client.publish().phone_number(number).message("Hello");
    let string = |value| {
        MessageAttributeValue::builder().data_type("String").string_value(value).build().unwrap()
    };
    let wns_type = "AWS.SNS.MOBILE.WNS.Type";
    for (index, (publish, expected)) in [
        (push("WNS", json!("<toast>a &amp; b</toast>")), "ok"),
        (push("WNS", json!("<toast>a & b</toast>")), INVALID),
        (push("WNS", json!("a & b")).message_attributes(wns_type, string("wns/raw")), "ok"),
        (push("GCM", json!({"data": {}})), INVALID),
        (push("APNS", json!("not JSON")), INVALID),
        (push("APNS", json!(json!({"aps": "a".repeat(4096)}).to_string())), INVALID),
        (to(arn("APNS")).message_structure("json"), INVALID),
        (to(arn("APNS")).message(""), INVALID),
        (to(arn("APNS")).subject("two\nlines"), INVALID),
        (to(arn("APNS")).phone_number("+84901234567"), INVALID),
        (to(arn("APNS").replace("us-east-1", "eu-west-1")), INVALID),
        (to(arn("APNS").replace("123456789012", "000000000000")), "AuthorizationError"),
        (
            to(arn("APNS")).message_attributes("AWS.SNS.MOBILE.APNS.TTL", string("1h")),
            "ParameterValueInvalid",
        ),
        (text("+84901234567").message("ơ".repeat(1600)), "ok"),
        (text("+84901234567").message("a".repeat(1601)), INVALID),
        (text("<0901234567>"), INVALID),
        (text("+9991234567"), INVALID),
        (client.publish().topic_arn(&sandbox.sns().topic_arn).message("Hello"), "NotFound"),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(verdict(publish).await, expected, "case {index}");
    }
}

#[tokio::test]
async fn a_signature_needs_the_right_key_region_and_time() {
    let sandbox = Fixture::start();
    let verdict_as = async |account: SnsAccount| {
        let client = client!(aws_sdk_sns, &sandbox, &account);
        verdict(client.publish().phone_number("+84901234567").message("1")).await
    };
    let good = || sandbox.sns().clone();
    assert_eq!(
        verdict_as(SnsAccount { secret_access_key: "other".into(), ..good() }).await,
        "SignatureDoesNotMatch"
    );
    assert_eq!(
        verdict_as(SnsAccount { region: "eu-west-1", ..good() }).await,
        "SignatureDoesNotMatch"
    );
    assert_eq!(
        verdict_as(SnsAccount { access_key_id: "OTHER", ..good() }).await,
        "InvalidClientTokenId"
    );
    assert_eq!(fetch(sandbox.https().post(good().endpoint)).await.status, 403);
    for (offset_s, expected) in
        [(1000, "SignatureDoesNotMatch"), (-1000, "SignatureDoesNotMatch"), (600, "ok")]
    {
        sandbox.set_clock_offset(Sns, offset_s);
        assert_eq!(verdict_as(good()).await, expected);
    }
}

#[tokio::test]
async fn the_sdk_reads_scripted_errors() {
    let sandbox = Fixture::start();
    let publish = sns(&sandbox).publish().phone_number("+84901234567").message("1");
    for (behaviour, expected) in [
        (
            Behaviour::rules([Rule::new(Answer::new(500, "InternalError").message("a < b"))]),
            "InternalError",
        ),
        (
            Behaviour { rate_limit: Some(RateLimit::default()), ..Behaviour::default() },
            "Throttling",
        ),
        (
            Behaviour { credentials: Some(Credentials::Expired), ..Behaviour::default() },
            "ExpiredToken",
        ),
    ] {
        sandbox.behave(Sns, behaviour);
        assert_eq!(verdict(publish.clone()).await, expected);
    }
}

#[tokio::test]
async fn a_queued_message_comes_back_until_it_is_deleted() {
    let sandbox = Fixture::start();
    let (client, url) = (sqs(&sandbox), &sandbox.sns().queue_url);
    (0..12).for_each(|number| sandbox.enqueue(url, number.to_string()).unwrap());
    let depths = async || {
        let call =
            client.get_queue_attributes().queue_url(url).attribute_names(QueueAttributeName::All);
        let attributes = call.send().await.unwrap().attributes.unwrap();
        [
            QueueAttributeName::ApproximateNumberOfMessages,
            QueueAttributeName::ApproximateNumberOfMessagesNotVisible,
        ]
        .map(|name| attributes[&name].clone())
    };
    let first = receive(&client, url, 0).await;
    assert_eq!(first[0].md5_of_body(), Some("cfcd208495d565ef66e7dff9f98764da"));
    assert_eq!(depths().await, ["2", "10"]);
    assert!(receive(&client, &sandbox.smtp().queue_url, 0).await.is_empty());

    let handles =
        first[..9].iter().map(|message| message.receipt_handle().unwrap()).chain(["nonsense"]);
    let entry = |(id, handle): (usize, _)| {
        DeleteMessageBatchRequestEntry::builder()
            .id(id.to_string())
            .receipt_handle(handle)
            .build()
            .unwrap()
    };
    let delete = client
        .delete_message_batch()
        .queue_url(url)
        .set_entries(Some(handles.enumerate().map(entry).collect()));
    let result = delete.clone().send().await.unwrap();
    assert_eq!(
        (result.successful.len(), result.failed.len(), sandbox.counters().callbacks.deleted),
        (9, 1, 9)
    );
    let too_many = delete.entries(entry((10, "1+1"))).send().await.unwrap_err();
    assert!(too_many.into_service_error().is_too_many_entries_in_batch_request());

    sandbox.redeliver_queued();
    let bodies: Vec<_> =
        receive(&client, url, 0).await.into_iter().filter_map(|message| message.body).collect();
    assert_eq!(bodies, ["10", "11", "9"]);
}

#[tokio::test]
async fn a_long_poll_ends_with_a_new_message_or_a_returning_one() {
    let sandbox = Fixture::start();
    let (client, url) = (sqs(&sandbox), &sandbox.sns().queue_url);
    let poll = client.receive_message().queue_url(url).wait_time_seconds(20).visibility_timeout(1);
    let waiting = tokio::spawn(poll.send());
    eventually(|| sandbox.counters().sns.connections == 1).await;
    tokio::time::sleep(Duration::from_millis(200)).await;
    assert!(!waiting.is_finished());
    sandbox.enqueue(url, "news").unwrap();
    assert_eq!(waiting.await.unwrap().unwrap().messages()[0].body(), Some("news"));
    assert_eq!(receive(&client, url, 20).await[0].body(), Some("news"));
}

#[tokio::test]
async fn sqs_has_its_own_errors_and_script() {
    let sandbox = Fixture::start();
    let call = sqs(&sandbox).receive_message().queue_url(&sandbox.sns().queue_url);
    let missing = call.clone().queue_url(sandbox.sns().queue_url.clone() + "2").send().await;
    assert!(missing.unwrap_err().into_service_error().is_queue_does_not_exist());
    assert_eq!(
        call.clone().wait_time_seconds(21).send().await.unwrap_err().code(),
        Some("InvalidParameterValue")
    );
    sandbox.behave(
        Sqs,
        Behaviour::rules([
            Rule::new(Answer::new(400, "RequestThrottled")).address("ReceiveMessage")
        ]),
    );
    assert!(call.send().await.unwrap_err().into_service_error().is_request_throttled());
}
