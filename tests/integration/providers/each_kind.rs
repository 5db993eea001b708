//! Each further kind of provider passes `bellwire check`, and carries a message from the API.

use bellwire_sandbox::{Provider, Received};

use crate::support::*;

scenario!(sns_endpoint on embedded);
scenario!(sns_text on embedded);
scenario!(wns on embedded);
scenario!(smtp on kafka);
scenario!(twilio on kafka);
scenario!(webpush on embedded);
scenario!(webhook on embedded);

/// `table` defines the provider `it`. Gives the receipt, and what the stand-in accepted.
#[track_caller]
fn carry(
    rig: &mut Rig,
    (table, kind): (String, Provider),
    channel: &str,
    request: Request,
) -> (Receipt, Received) {
    rig.configure(&table).set("categories.order_update.channels", vec![channel]);
    // The sandbox counts the dry run of FCM's check as accepted.
    rig.unset("providers.android").set("server.public_url", "http://localhost");
    let check = |rig: &Rig| run(rig.command(&["check", "--config"]).arg(rig.write_config("a")), "");
    // Web Push has no one server to ask, so its check is of the key alone.
    if kind != Provider::Webpush {
        rig.script(kind, Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
        assert!(check(rig).failure().contains("providers.it"));
        rig.heal();
    }
    assert!(check(rig).success().contains("providers.it"));
    assert_eq!(rig.accepted(), [""; 0], "a check notifies nobody");

    let node = rig.serve();
    node.send(request);
    let mut receipts = node.await_settled(1);
    assert_eq!(receipts.story(), ["accepted"]);
    let receipt = receipts.0.remove(0);
    assert_eq!(receipt.provider.as_deref(), Some("it"));
    assert_eq!(receipt.channel.unwrap().as_str(), channel);
    let mut accepted: Vec<_> =
        rig.sandbox.received().into_iter().filter(Received::accepted).collect();
    assert_eq!(accepted.len(), 1);
    let received = accepted.remove(0);
    let text = received.content.as_ref().unwrap_or(&received.body);
    assert!(received.provider == kind && text.contains("Message 1"), "{received:?}");
    (receipt, received)
}

fn sns_endpoint(rig: &mut Rig) {
    let (table, arn) = (rig.sandbox.sns().toml("it"), rig.sandbox.sns().endpoint_arn("WNS", "pc"));
    let (receipt, received) = carry(rig, (table, Provider::Sns), "sns", order_to(1, "sns", [&arn]));
    assert_eq!(received.address, arn);
    assert_eq!(receipt.provider_id.unwrap(), received.reply_id.unwrap());
}

fn sns_text(rig: &mut Rig) {
    let account = (rig.sandbox.sns().sms_toml("it"), Provider::Sns);
    let (receipt, received) = carry(rig, account, "sms", order_to(1, "sms", phone(1)));
    assert_eq!((received.address, receipt.segments), (phone(1), Some(1)));
}

fn wns(rig: &mut Rig) {
    let (table, uri) = (rig.sandbox.wns().toml("it"), rig.sandbox.wns().channel_uri("pc"));
    let (_, received) = carry(rig, (table, Provider::Wns), "wns", order_to(1, "wns", [uri]));
    assert_eq!((&*received.address, &*received.headers["x-wns-type"]), ("pc", "wns/toast"));
}

fn smtp(rig: &mut Rig) {
    let account = (rig.sandbox.smtp().toml("it"), Provider::Smtp);
    let (_, received) = carry(rig, account, "email", order_to(1, "email", mailbox(1)));
    assert_eq!((received.address, &*received.headers["subject"]), (mailbox(1), "Hello"));
    assert!(received.headers.contains_key("list-unsubscribe"));
}

fn twilio(rig: &mut Rig) {
    let account = (rig.sandbox.twilio().toml("it"), Provider::Twilio);
    let long = order_to(1, "sms", phone(1)).with("content.sms", "Message 1 ".repeat(35));
    let (receipt, received) = carry(rig, account, "sms", long);
    assert_eq!((received.address, receipt.segments), (phone(1), Some(3)));
}

fn webpush(rig: &mut Rig) {
    let account = (rig.sandbox.webpush().toml("it"), Provider::Webpush);
    let request = order_to(1, "webpush", [rig.sandbox.webpush_subscription("laptop")]);
    assert_eq!(carry(rig, account, "webpush", request).1.address, "laptop");
}

fn webhook(rig: &mut Rig) {
    let account = (rig.sandbox.webhook().toml("it", "sms"), Provider::Webhook);
    assert_eq!(carry(rig, account, "sms", order_to(1, "sms", phone(1))).1.address, phone(1));
}
