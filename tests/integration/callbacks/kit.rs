//! Configures the providers that call back, and finds what their callbacks must name.

pub use bellwire_sandbox::{Callback, Callbacks, Envelope, Provider::Sns, Received};

pub use crate::support::*;

/// Nobody calls it: tests play the proxy that would strip its path.
pub const PUBLIC_URL: &str = "http://localhost/notify";

/// Leaves the rig with this one provider, and every category on its channel.
fn only(rig: &mut Rig, table: &str, channel: &str) {
    rig.unset("providers").configure(table).set("server.public_url", PUBLIC_URL);
    for category in ["login_code", "order_update", "promotion"] {
        rig.set(&format!("categories.{category}.channels"), vec![channel]);
    }
}

/// The provider `texts`.
pub fn use_twilio(rig: &mut Rig) {
    only(rig, &rig.sandbox.twilio().toml("texts"), "sms");
}

/// The provider `gateway`.
pub fn use_webhook(rig: &mut Rig) {
    only(rig, &rig.sandbox.webhook().toml("gateway", "sms"), "sms");
}

/// The provider `amazon`.
pub fn use_sns(rig: &mut Rig) {
    let sns = rig.sandbox.sns().clone();
    only(rig, &sns.toml("amazon"), "sns");
    rig.set("providers.amazon.events.topics", vec![sns.topic_arn]);
}

/// The same, with its events on the sandbox's queue.
pub fn use_sqs(rig: &mut Rig, raw: bool) {
    use_sns(rig);
    let queue = rig.sandbox.sns().queue_url.clone();
    rig.configure(&format!("[providers.amazon.events]\nqueues = ['{queue}']\nraw = {raw}"));
}

/// The provider `mail`.
pub fn use_ses(rig: &mut Rig) {
    let (smtp, endpoint) = (rig.sandbox.smtp().clone(), rig.sandbox.sns().endpoint.clone());
    only(rig, &smtp.toml("mail"), "email");
    rig.set("providers.mail.events.topics", vec![smtp.topic_arn])
        .set("providers.mail.events.endpoint", endpoint)
        .set("providers.mail.events.ca_file", smtp.ca_file.to_str().unwrap());
}

pub fn phone(number: u64) -> String {
    format!("+8490{number:07}")
}

pub fn mailbox(number: u64) -> String {
    format!("p{number}@example.com")
}

pub fn arn(rig: &Rig, name: impl ToString) -> String {
    rig.sandbox.sns().endpoint_arn("WNS", &name.to_string())
}

/// An order for the person with this number, who has an address for every provider here.
pub fn order(rig: &Rig, number: u64) -> Request {
    let to = json!({"user": format!("u{number}"), "sms": phone(number), "email": mailbox(number),
        "sns": [arn(rig, number)]});
    Request::order(number).with("to", to)
}

/// What becomes of a further message to the person, which opt-outs govern or do not.
#[track_caller]
pub fn next_message(rig: &Rig, node: &Node, number: u64, transactional: bool) -> String {
    let mut request = order(rig, number).with("id", format!("next-{}", Millis::now().0));
    if transactional {
        request = request.with("service", "auth").with("category", "login_code");
    }
    story_of(node, request, 1).join(", ")
}

#[track_caller]
pub fn arrival(rig: &Rig, address: &str) -> Received {
    wait_for("the provider to get the message", || rig.sandbox.received_by(address).pop())
}

/// The path at the node for a public URL.
pub fn path(url: &str) -> &str {
    url.strip_prefix(PUBLIC_URL).unwrap()
}

/// Posts a callback that was made for a public URL, and gives the answer's status.
#[track_caller]
pub fn post(rig: &Rig, node: &Node, callback: &Callback) -> u16 {
    let url = format!("{}{}", node.url, path(&callback.url));
    rig.sandbox.post(&Callback { url, ..callback.clone() }).unwrap()
}

pub fn signed(rig: &Rig, provider: &str, envelope: &Envelope) -> Callback {
    rig.sandbox.sns_callback(&format!("{PUBLIC_URL}/callbacks/{provider}"), envelope).unwrap()
}

/// SNS's event for the message that the person was last sent.
#[track_caller]
pub fn failure(rig: &Rig, number: u64, kind: &str) -> Envelope {
    let Received { address, reply_id, .. } = arrival(rig, &arn(rig, number));
    Envelope::delivery_failure(&address, &reply_id.unwrap(), kind)
}

/// Twilio's status for the message that the person was last sent.
#[track_caller]
pub fn status(rig: &Rig, number: u64, status: &str, code: Option<&str>) -> Callback {
    let Received { address, reply_id, body, .. } = arrival(rig, &phone(number));
    let url = form_field(&body, "StatusCallback").unwrap();
    rig.sandbox.twilio_status(&url, &reply_id.unwrap(), &address, status, code)
}

/// Has SNS put a bare failure on its queue for dead endpoints, and for every nth message.
pub fn fail_on_queue(rig: &Rig, fail_every: Option<u64>, delay_ms: u32) {
    let callbacks = Callbacks { fail_every, delay_ms, raw: true, ..Callbacks::default() };
    rig.script(Sns, Behaviour { callbacks: Some(callbacks), ..Behaviour::default() });
}
