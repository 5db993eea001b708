use std::{collections::BTreeMap, sync::Arc};

use axum::{Router, routing::post};
use base64::{Engine, prelude::BASE64_STANDARD};
use bellwire_sandbox::{
    Behaviour, Callback, Callbacks, Envelope,
    Provider::{Smtp, Sns, Twilio},
    SignatureVersion,
};
use http::{HeaderMap, StatusCode};
use openssl::{hash::MessageDigest, sign::Verifier, x509::X509};
use parking_lot::Mutex;
use ring::hmac;
use serde_json::Value;

use crate::{
    amazon::{receive, sns, sqs},
    client::{Fixture, eventually, fetch},
    smtp,
    twilio::{PHONE, text},
};

/// A customer's server. It gives the listed statuses to its first callers, and 200 to the rest.
async fn listen(statuses: &'static [u16]) -> (String, Arc<Mutex<Vec<Callback>>>) {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://localhost:{}/hook?app=1", listener.local_addr().unwrap().port());
    let calls = Arc::new(Mutex::new(Vec::new()));
    let (own_url, seen) = (url.clone(), calls.clone());
    let handler = move |headers: HeaderMap, body: String| async move {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
            .collect();
        let mut seen = seen.lock();
        seen.push(Callback { url: own_url, headers, body });
        let status =
            statuses.get(seen.len() - 1).map_or(StatusCode::OK, |code| (*code).try_into().unwrap());
        (status, [("location", "/hook")])
    };
    tokio::spawn(axum::serve(listener, Router::new().route("/hook", post(handler))).into_future());
    (url, calls)
}

fn reporting(callbacks: Callbacks) -> Behaviour {
    Behaviour { callbacks: Some(callbacks), ..Behaviour::default() }
}

/// The form, if its signature holds.
fn open_twilio(sandbox: &Fixture, callback: &Callback) -> Option<BTreeMap<String, String>> {
    let form: BTreeMap<_, _> =
        url::form_urlencoded::parse(callback.body.as_bytes()).into_owned().collect();
    let signed: String = form.iter().map(|(name, value)| format!("{name}{value}")).collect();
    let key =
        hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, sandbox.twilio().auth_token.as_bytes());
    let signature = BASE64_STANDARD.decode(&callback.headers["x-twilio-signature"]).unwrap();
    hmac::verify(&key, format!("{}{signed}", callback.url).as_bytes(), &signature)
        .ok()
        .map(|()| form)
}

/// The envelope, if its signature holds under the certificate that it links to.
async fn open_sns(sandbox: &Fixture, body: &str) -> Option<Value> {
    let envelope: Value = serde_json::from_str(body).unwrap();
    let field = |name| envelope[name].as_str().unwrap();
    let names = match field("Type") {
        "Notification" if envelope.get("Subject").is_some() => {
            "Message MessageId Subject Timestamp TopicArn Type"
        }
        "Notification" => "Message MessageId Timestamp TopicArn Type",
        _ => "Message MessageId SubscribeURL Timestamp Token TopicArn Type",
    };
    let signed: String =
        names.split(' ').map(|name| format!("{name}\n{}\n", field(name))).collect();
    let certificate =
        X509::from_pem(fetch(sandbox.https().get(field("SigningCertURL"))).await.text.as_bytes())
            .unwrap();
    let digest = if field("SignatureVersion") == "1" {
        MessageDigest::sha1()
    } else {
        MessageDigest::sha256()
    };
    let (key, signature) =
        (certificate.public_key().unwrap(), BASE64_STANDARD.decode(field("Signature")).unwrap());
    let holds = Verifier::new(digest, &key).unwrap().verify_oneshot(&signature, signed.as_bytes());
    holds.unwrap_or(false).then_some(envelope)
}

fn event(envelope: &Value) -> Value {
    serde_json::from_str(envelope["Message"].as_str().unwrap()).unwrap()
}

#[tokio::test]
async fn twilio_reports_to_each_requests_status_callback() {
    let script = Callbacks {
        fail_every: Some(3),
        reason: Some("30007".into()),
        delivered: true,
        ..Callbacks::default()
    };
    let sandbox = Fixture::scripted(Twilio, reporting(script));
    let (url, calls) = listen(&[]).await;
    for to in [PHONE, "+9991234567", PHONE] {
        fetch(text(&sandbox, &sandbox.https(), &[("To", to), ("StatusCallback", &url)])).await;
    }
    eventually(|| sandbox.counters().callbacks.acknowledged == 6).await;
    let forms: Vec<_> =
        calls.lock().iter().map(|call| open_twilio(&sandbox, call).unwrap()).collect();
    let story = |sid: String| -> String {
        let own = forms.iter().filter(|form| form["MessageSid"] == sid);
        own.flat_map(|form| [form.get("MessageStatus"), form.get("ErrorCode")])
            .flatten()
            .cloned()
            .collect::<Vec<_>>()
            .join(" ")
    };
    let stories: Vec<_> =
        sandbox.received().into_iter().map(|request| story(request.reply_id.unwrap())).collect();
    assert_eq!(stories, ["sent delivered", "sent undelivered 30006", "sent undelivered 30007"]);

    fetch(text(&sandbox, &sandbox.https(), &[("StatusCallback", &url.replace("http:", "https:"))]))
        .await;
    eventually(|| sandbox.counters().callbacks.failed == 1).await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_built_callback_can_be_posted_twice_or_altered_but_not_redirected() {
    let sandbox = Fixture::start();
    let (url, calls) = listen(&[200, 307]).await;
    let stop = sandbox.twilio_inbound(&url, PHONE, "STOP");
    let altered = Callback { body: stop.body.replace("STOP", "START"), ..stop.clone() };
    assert_eq!(
        [&stop, &stop, &altered].map(|callback| sandbox.post(callback).unwrap()),
        [200, 307, 200]
    );
    let senders: Vec<_> = calls
        .lock()
        .iter()
        .map(|call| open_twilio(&sandbox, call).map(|form| form["From"].clone()))
        .collect();
    assert_eq!(senders, [Some(PHONE.into()), Some(PHONE.into()), None]);
    let refused =
        sandbox.post(&Callback { url: url.replace("http:", "https:"), ..stop }).unwrap_err();
    assert!(format!("{refused:#}").contains("only http URLs on loopback"));
}

#[tokio::test]
async fn envelopes_verify_in_both_versions_and_a_subscription_is_confirmed() {
    let sandbox = Fixture::start();
    let topic = &sandbox.sns().topic_arn;
    let sign = |envelope| sandbox.sns_callback("http://localhost/", &envelope).unwrap().body;
    for (signature_version, number) in [(SignatureVersion::V1, "1"), (SignatureVersion::V2, "2")] {
        let body =
            sign(Envelope { signature_version, ..Envelope::notification(topic, "a \"b\"\nơ") });
        assert_eq!(open_sns(&sandbox, &body).await.unwrap()["SignatureVersion"], number);
        assert_eq!(open_sns(&sandbox, &body.replace('ơ', "o")).await, None);
    }
    let confirmation =
        open_sns(&sandbox, &sign(Envelope::subscription_confirmation(topic))).await.unwrap();
    let link = confirmation["SubscribeURL"].as_str().unwrap();
    assert_eq!(fetch(sandbox.https().get(format!("{link}0"))).await.status, 400);
    assert_eq!(fetch(sandbox.https().get(link)).await.status, 200);
    let counters = sandbox.counters().callbacks;
    assert_eq!((counters.confirmations, counters.certificate_fetches), (1, 5));
}

#[tokio::test]
async fn sns_accepts_a_dead_endpoint_then_posts_its_failure_until_acknowledged() {
    let (url, calls) = listen(&[503]).await;
    let sandbox =
        Fixture::scripted(Sns, reporting(Callbacks { url: Some(url), ..Callbacks::default() }));
    let client = sns(&sandbox);
    for id in ["alive", "dead1"] {
        client
            .publish()
            .target_arn(sandbox.sns().endpoint_arn("WNS", id))
            .message("1")
            .send()
            .await
            .unwrap();
    }
    eventually(|| sandbox.counters().callbacks.acknowledged == 1).await;
    let [first, second] = calls.lock().clone().try_into().unwrap();
    assert_eq!((&first, &*first.headers["x-amz-sns-message-type"]), (&second, "Notification"));
    let (failure, publish) =
        (event(&open_sns(&sandbox, &first.body).await.unwrap()), sandbox.last());
    assert_eq!(
        ["EndpointArn", "MessageId", "FailureType"].map(|name| failure[name].as_str().unwrap()),
        [&publish.address, &publish.reply_id.unwrap(), "InvalidPlatformToken"]
    );
}

#[tokio::test]
async fn ses_events_go_on_the_mail_queue_signed_or_raw() {
    let script = Callbacks {
        fail_every: Some(3),
        reason: Some("Complaint/abuse".into()),
        delivered: true,
        ..Callbacks::default()
    };
    let sandbox = Fixture::scripted(Smtp, reporting(script.clone()));
    let (mailer, client, queue) =
        (smtp::mailer(&sandbox), sqs(&sandbox), &sandbox.smtp().queue_url);
    for to in ["an@example.com", "dead@example.com", "bo@example.com"] {
        smtp::send(&sandbox, &mailer, to).unwrap();
    }
    eventually(|| sandbox.counters().callbacks.queued == 3).await;
    let messages = receive(&client, queue, 0).await;
    let recipients = [
        "/delivery/recipients/0",
        "/bounce/bouncedRecipients/0/emailAddress",
        "/complaint/complainedRecipients/0/emailAddress",
    ];
    for (index, mail) in sandbox.received().into_iter().take(3).enumerate() {
        let envelope = open_sns(&sandbox, messages[index].body().unwrap()).await.unwrap();
        assert_eq!(envelope["TopicArn"], sandbox.smtp().topic_arn);
        assert_eq!(event(&envelope)["mail"]["messageId"], mail.reply_id.unwrap());
        assert_eq!(event(&envelope).pointer(recipients[index]).unwrap(), &mail.address);
    }

    sandbox.behave(Smtp, reporting(Callbacks { raw: true, delay_ms: 50, ..script }));
    smtp::send(&sandbox, &mailer, "dead@example.com").unwrap();
    let bare: Value =
        serde_json::from_str(receive(&client, queue, 20).await[0].body().unwrap()).unwrap();
    assert_eq!(bare["bounce"]["bounceType"], "Permanent");
}
