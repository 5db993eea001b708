//! SMTP: headers, sessions and replies.

use bellwire_connectors::links::{Links, Purpose};
use bellwire_sandbox::{Action, Answer, Behaviour, Provider::Smtp, RateLimit, Rule, Stage};
use bellwire_schemas::{Digest, Fault, Reason, Verdict};
use serde_json::json;

use crate::{account::*, replies::*, rig::*};

#[tokio::test]
async fn only_mail_that_is_not_transactional_has_one_click_unsubscribe() {
    let rig = Rig::start();
    let smtp = rig.account(Smtp);
    let mut message = smtp.message(json!({"title": "Sale", "body": "b"}));
    let headers = smtp.arrival(&message).await.headers;
    assert_eq!(headers["list-unsubscribe-post"], "List-Unsubscribe=One-Click");
    let links = smtp.caller().links;
    let reference = links.open(Purpose::Status, &headers["x-bellwire-reference"]).unwrap();
    let token = links.seal(Purpose::Unsubscribe, &reference);
    assert_eq!(headers["list-unsubscribe"], format!("<{PUBLIC_URL}/unsubscribe/{token}>"));
    assert_eq!(reference.target.address_hash, Digest::of_address(&smtp.address(0)));

    let mut unreachable = Caller { links: Links::new([0; 32], None), ..smtp.caller() };
    let held = misconfigured("an unsubscribe link needs server.public_url");
    assert_eq!(
        (unreachable.send_all(&message).await, rig.sandbox.received().len()),
        (vec![held], 1)
    );
    message.transactional = true;
    assert_accepted(&unreachable.send_all(&message).await);
    assert!(!rig.last().body.to_lowercase().contains("unsubscribe"));
}

#[tokio::test]
async fn the_message_id_is_the_same_on_each_attempt_and_differs_for_each_recipient() {
    let rig = Rig::start();
    let smtp = rig.account(Smtp);
    let mut message = smtp.alerts(1);
    let first = smtp.arrival(&message).await.headers["message-id"].clone();
    assert!(first.ends_with("@example.com>"), "{first}");
    message.recipients[0].attempts = 3;
    assert_eq!(smtp.arrival(&message).await.headers["message-id"], first);
    message.recipients[0].address = "đ@example.org".into();
    assert_ne!(smtp.arrival(&message).await.headers["message-id"], first);
}

#[tokio::test]
async fn the_longest_names_and_lines_still_make_a_valid_mail() {
    let rig = Rig::start();
    let smtp = rig.account(Smtp);
    let long = "x".repeat(4000);
    let mut message = smtp.message(json!({"title": long, "body": format!("{long}\r.\r\n.\n\0")}));
    let name = || "n".repeat(256).into();
    (message.subject.service, message.subject.id, message.subject.category) =
        (name(), name(), name());
    message.recipients[0].user = Some(name());
    let token = smtp.arrival(&message).await.headers["x-bellwire-reference"].replace(' ', "");
    assert_eq!(smtp.caller().links.open(Purpose::Status, &token).unwrap().subject, message.subject);
}

#[test]
fn raw_fields_cannot_add_a_recipient_or_a_line() {
    let raw = |email| json!({"title": "t", "email": email});
    Rig::start().account(Smtp).assert_objections(&[
        (raw(json!({"headers": {"Bcc": "a@example.org"}})), "raw headers are"),
        (raw(json!({"headers": {"X-Bellwire-Reference": "a"}})), "raw headers are"),
        (raw(json!({"headers": {"X-A: b\r\nBcc": "a@example.org"}})), "raw headers are"),
        (raw(json!({"headers": {"X-A": "b\r\nBcc: a@example.org"}})), "one line"),
        (raw(json!({"reply_to": "a@example.org\r\nBcc: b@example.org"})), "`reply_to`"),
        (raw(json!({"from": "a@example.org"})), "takes only"),
        (json!({"title": "x".repeat(4097)}), "the limit is 4096"),
        (json!({"data": {"k": "v"}}), "needs `title`"),
    ]);
}

#[tokio::test]
async fn a_server_that_hangs_up_between_mails_causes_no_repeat() {
    let rig = Rig::start();
    let smtp = rig.account(Smtp).with(json!({"connections": 4}));
    smtp.follow(Rule::new(Action::HangUp).every(7));
    let (mut caller, mut message, mut resends) = (smtp.caller(), smtp.alerts(200), 0);
    while !message.recipients.is_empty() {
        let verdicts = caller.send_all(&message).await;
        assert_eq!(verdicts.iter().find(|it| !is_accepted(it) && **it != Verdict::Resend), None);
        message = remainder(&message, &verdicts);
        resends += message.recipients.len();
        assert!(resends <= 200 / 7);
    }
    let seen = rig.sandbox.counters().smtp;
    assert_eq!((seen.distinct_addresses, seen.repeated_addresses), (200, 0));
    assert!(resends > 0);
}

#[tokio::test]
async fn a_refusal_keeps_the_session_and_a_rate_limit_slows_the_provider() {
    let rig = Rig::start();
    let smtp = rig.account(Smtp).with(json!({"connections": 1}));
    let addresses = ["dead@example.org", "a@example.org"].map(|it| recipient(it.into()));
    let mut caller = smtp.caller();
    let verdicts = caller.send_all(&alerts(1).for_recipients(addresses.into())).await;
    assert_eq!((&verdicts[0], is_accepted(&verdicts[1])), (&gone("550 5.1.1"), true));
    assert_eq!(rig.sandbox.counters().smtp.connections, 1);

    let rate_limit = Some(RateLimit { per_second: 1, ..RateLimit::default() });
    smtp.behave(Behaviour { rate_limit, ..Behaviour::default() });
    let verdicts = caller.send_all(&smtp.alerts(100)).await;
    assert!(verdicts.iter().any(|it| matches!(it, Verdict::Throttle { .. })), "{verdicts:?}");
}

#[tokio::test]
async fn wrong_settings_are_named() {
    let rig = Rig::start();
    let (smtp, server) = (rig.account(Smtp), rig.sandbox.smtp().address);
    let wrong = smtp.with(json!({"url": format!("smtp://sandbox:hunter2@{server}?tls=required")}));
    assert_eq!(wrong.caller().send_one().await, misconfigured("535 5.7.8"));
    wrong.assert_check_fails("535").await;
    let plain = smtp.with(json!({"url": format!("smtp://{server}")}));
    assert_eq!(plain.caller().send_one().await, misconfigured("530 5.7.0"));
    let stranger = smtp.with(json!({"from": "a@example.net"}));
    assert_eq!(stranger.caller().send_one().await, misconfigured("554"));

    let junk = rig.write("junk", "hunter2");
    smtp.assert_unopenable(&[
        (json!({"url": "smtp://me:hunter2@relay.invalid"}), "unencrypted"),
        (json!({"url": "smtp://me:hunter2@relay.invalid?tls=opportunistic"}), "unencrypted"),
        (json!({"url": "smtp://me:hunter2@127.0.0.1?tls=yes"}), "?tls=required"),
        (json!({"url": "hunter2"}), "smtps://"),
        (json!({"from": "Example"}), "`from`"),
        (json!({"dkim_selector": "s"}), "needs both"),
        (json!({"dkim_selector": "s", "dkim_key_file": junk}), "not a private key"),
        (json!({"dkim_selector": "s; d=other", "dkim_key_file": junk}), "names in the DNS"),
    ]);
}

#[tokio::test]
async fn answers() {
    let at_the_end = |answer| Answer { stage: Stage::Data, ..answer };
    let coded = |code: u16, enhanced, verdict: &dyn Fn(&str) -> Verdict| {
        each(code, enhanced, |it| verdict(&format!("{code} {it}")))
    };
    let slow = |detail: &str| throttle(detail, 1);
    let cases = [
        coded(550, "5.1.1 5.1.2 5.1.3 5.1.6 5.1.10", &gone),
        coded(550, "5.2.1 5.2.2", &unusable),
        coded(550, "5.7.1 5.4.1", &bad_address),
        coded(550, "5.1.7 5.1.8 5.7.26", &misconfigured),
        coded(552, "5.2.3 5.3.4", &too_large),
        coded(452, "4.2.2 4.3.0", &server_error),
        coded(450, "4.1.2 4.2.1", &server_error),
        coded(451, "4.7.1 4.4.5", &slow),
        coded(421, "4.3.2", &slow),
        vec![
            (status(450).message("Slow down"), slow("450")),
            (status(550).message("No such user n0@example.org"), bad_address("550")),
            (status(550).message("<daily.exceeded@example.org> unknown"), bad_address("550")),
            (Answer::new(550, "5.2.2").message("Daily limit exceeded"), unusable("550 5.2.2")),
            (Answer::new(554, "5.7.1").message("Relay access denied"), misconfigured("554 5.7.1")),
            (
                status(454).message("Throttling failure: Maximum sending rate exceeded."),
                slow("454"),
            ),
            (
                Answer::new(550, "5.4.5").message("Daily user sending quota exceeded"),
                throttle("550 5.4.5", 60),
            ),
            (
                at_the_end(status(554).message("Email address is not verified.")),
                misconfigured("554"),
            ),
            (at_the_end(Answer::new(554, "5.6.0")), bad_payload("554 5.6.0")),
            (
                at_the_end(Answer::new(554, "5.7.1")),
                Verdict::Suspect(Fault::new(Reason::BadPayload, "554 5.7.1")),
            ),
        ],
    ];
    Rig::start().account(Smtp).assert_verdicts(cases.concat()).await;
}
