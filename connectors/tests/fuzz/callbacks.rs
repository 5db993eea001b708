//! Callbacks of every format, and the sealed tokens in them.

use bellwire_connectors::{
    callbacks::{Attempt, Callback, Format, Says},
    links::{Links, Purpose},
    log::Record,
};
use bellwire_harness::{assert_lines_kept, fuzz, mutations};
use bellwire_schemas::{Channel, Digest, Millis, Reference, Subject, Target};
use serde_json::{Value, json};

use crate::bounded;

fn links() -> Links {
    Links::new([1; 32], None)
}

fn reference() -> Reference {
    let address_hash = Digest::of_address("+84901234567");
    Reference {
        subject: Subject { category: "news".into(), ..Subject::default() },
        user: Some("u1".into()),
        seat: 3,
        target: Target { channel: Channel::Sms, provider: "texts".into(), address_hash },
        attempt: 2,
        sent_at: Millis(1 << 41),
    }
}

fn amazon_events() -> [Value; 5] {
    let mail = json!({"messageId": "m1", "timestamp": "2030-01-01T00:00:00.000Z",
        "destination": ["an@example.com"]});
    let recipients = json!([{"emailAddress": "An <an@example.com>"}]);
    [
        json!({"EndpointArn": "arn:aws:sns:r:1:endpoint", "FailureType": "EndpointDisabled",
            "MessageId": "m1", "Time": "2030-01-01T00:00:00Z"}),
        json!({"mail": mail, "bounce": {"bounceType": "Permanent", "bounceSubType": "General",
            "bouncedRecipients": recipients}}),
        json!({"mail": mail, "complaint": {"complainedRecipients": recipients, "feedbackId": "f"}}),
        json!({"mail": mail, "delivery": {"recipients": ["an@example.com"]}}),
        json!({"mail": mail, "reject": {"reason": "Bad content"}}),
    ]
}

fn envelope(message: Value) -> String {
    json!({"Type": "Notification", "Message": message.to_string(), "MessageId": "e1",
        "Timestamp": "t", "TopicArn": "a", "SignatureVersion": "2", "Signature": "AA==",
        "SigningCertURL": "u"})
    .to_string()
}

#[test]
fn a_callback_is_refused_or_speaks_only_of_its_own_attempt() {
    let links = links();
    let [status, report] =
        [Purpose::Status, Purpose::Report].map(|it| links.seal(it, &reference()));
    let owned = |texts: &[&str]| texts.iter().map(|it| it.to_string()).collect::<Vec<_>>();
    let statuses = ["MessageStatus=undelivered&ErrorCode=30006", "To=%2B1&MessageStatus=read"];
    let gateway = r#"{"status": "failed", "reason": "dead_address", "code": "E17"}"#;
    let cases = [
        (Format::SnsRaw, None, amazon_events().map(|it| it.to_string()).to_vec()),
        (Format::Sns, None, amazon_events().map(envelope).to_vec()),
        (Format::Twilio, None, owned(&["From=%2B84901234567&Body=+Stop&MessageSid=SM1"])),
        (Format::Twilio, Some(&*status), owned(&statuses)),
        (Format::Webhook, Some(&*status), owned(&[gateway])),
        (Format::App, None, vec![json!({"token": report, "status": "opened"}).to_string()]),
    ];
    for (format, token, corpus) in cases {
        fuzz(&corpus, 1000, |body| {
            let callback = Callback { format, provider: "texts", token, body };
            assert_eq!(Callback::of(&callback.record()), Ok(callback));
            let events = bounded(body, || callback.events(&links)).unwrap_or_default();
            for event in &events {
                if let Says::Result { of, fault, .. } = &event.says {
                    assert!(fault.as_ref().is_none_or(|it| it.detail.len() <= 120));
                    let sealed = token.is_some() || format == Format::App;
                    assert_eq!(*of == Attempt::Known(reference()), sealed);
                }
            }
            !events.is_empty()
        });
    }
}

#[test]
fn only_the_key_that_was_issued_unsubscribes() {
    let links = links();
    let key = format!("unsubscribe/texts/{}", links.seal(Purpose::Unsubscribe, &reference()));
    for input in mutations(&[&key], 2000).chain([key.clone().into()]) {
        let record = Record::new(Some(input.clone()), Some(b"scope=all".into()));
        let events = bounded(&input, || Callback::of(&record)?.events(&links));
        assert_eq!(events.is_ok(), input == key.as_bytes(), "{}", input.escape_ascii());
    }
}

#[test]
fn kept_formats_of_the_links_in_old_messages() {
    let purposes = [Purpose::Unsubscribe, Purpose::Status, Purpose::Report];
    let tokens = purposes.map(|it| format!("{it:?} {}", links().seal(it, &reference())));
    assert_lines_kept("links.txt", &tokens);
}
