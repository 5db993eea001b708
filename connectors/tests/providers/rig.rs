//! A sandbox, providers that point at it, and a caller with no policy.

use std::{future::poll_fn, task::Poll, time::Duration};

use bellwire_connectors::links::Links;
use bellwire_connectors::providers::{
    Addressee, Kind, Provider, ProviderSettings, apns::ApnsSettings, fcm::FcmSettings,
};
use bellwire_sandbox::{Behaviour, Options, Received, Rule, Sandbox, Script};
use bellwire_schemas::{
    Channel, Fault, Lane, Message, Millis, Reason, Recipient, Secret, Subject, Verdict,
};
use futures_util::{StreamExt, stream::FuturesUnordered};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only a hang takes this long.
pub const PATIENCE: Duration = Duration::from_mins(1);

pub const PUBLIC_URL: &str = "https://notify.example.com";

pub struct Rig {
    pub sandbox: Sandbox,
    pub dir: TempDir,
}

impl Rig {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        Self { sandbox: Sandbox::start(Options::new(dir.path())).unwrap(), dir }
    }

    /// For APNs and FCM.
    pub fn behave(&self, behaviour: Behaviour) {
        let script = Script { apns: behaviour.clone(), fcm: behaviour, ..Script::default() };
        self.sandbox.set_script(script).unwrap();
    }

    pub fn follow(&self, rule: Rule) {
        self.behave(Behaviour::rules([rule]));
    }

    pub fn apns(&self) -> ApnsSettings {
        let account = self.sandbox.apns();
        ApnsSettings {
            topic: account.topic.into(),
            key_file: Some(account.key_file.clone()),
            key_id: Some(account.key_id.into()),
            team_id: Some(account.team_id.into()),
            endpoint: Some(account.endpoint.parse().unwrap()),
            ca_file: Some(account.ca_file.clone()),
            ..ApnsSettings::default()
        }
    }

    pub fn apns_by_certificate(&self) -> ApnsSettings {
        let account = self.sandbox.apns();
        ApnsSettings {
            key_file: None,
            certificate_file: Some(account.certificate_file.clone()),
            certificate_password: Some(Secret::new(account.certificate_password)),
            ..self.apns()
        }
    }

    pub fn fcm(&self) -> FcmSettings {
        let account = self.sandbox.fcm();
        FcmSettings {
            key_file: account.key_file.clone(),
            endpoint: Some(account.endpoint.parse().unwrap()),
            ca_file: Some(account.ca_file.clone()),
            ..FcmSettings::default()
        }
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> std::path::PathBuf {
        let path = self.dir.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }

    /// Sends to one device, and returns what the sandbox accepted, with its body parsed.
    pub async fn arrival(&self, caller: &mut Caller, message: &Message) -> (Received, Value) {
        assert_accepted(&caller.send_all(message).await);
        let received = self.sandbox.received().pop().unwrap();
        let body = serde_json::from_str(&received.body).unwrap();
        (received, body)
    }
}

pub trait Settings: Sized {
    fn kind(self) -> Kind;

    fn settings(self) -> ProviderSettings {
        ProviderSettings::of(self.kind())
    }

    fn caller(self) -> Caller {
        let settings = self.settings();
        let links = Links::new([7; 32], PUBLIC_URL.parse().ok());
        Caller {
            provider: settings.open().unwrap(),
            channel: settings.channel(),
            links,
            address: device(0),
            clock: None,
        }
    }
}

impl Settings for Kind {
    fn kind(self) -> Kind {
        self
    }
}

impl Settings for ApnsSettings {
    fn kind(self) -> Kind {
        Kind::Apns(self)
    }
}

impl Settings for FcmSettings {
    fn kind(self) -> Kind {
        Kind::Fcm(self)
    }
}

pub struct Caller {
    pub provider: Box<dyn Provider>,
    pub channel: Channel,
    pub links: Links,
    /// Where `send_one` sends.
    pub address: String,
    /// In place of the real time.
    pub clock: Option<Millis>,
}

impl Caller {
    /// Tries each recipient once, as many at a time as the provider takes. Verdicts are in order.
    pub async fn send_all(&mut self, message: &Message) -> Vec<Verdict> {
        let payload = self.provider.prepare(message).unwrap();
        let mut waiting = (0..message.recipients.len()).peekable();
        let mut in_flight = FuturesUnordered::new();
        let mut verdicts = Vec::new();
        let all_ended = poll_fn(|cx| {
            while waiting.peek().is_some()
                && let Poll::Ready(ready) = self.provider.poll_ready(cx, message.subject.lane)
                && let Some(index) = waiting.next()
            {
                let now = self.clock.unwrap_or_else(Millis::now);
                let to = addressee(message, index, self.channel, &self.links);
                match ready.and_then(|()| self.provider.send(&payload, &to, now)) {
                    Ok(reply) => in_flight.push(async move { (index, reply.await) }),
                    Err(verdict) => verdicts.push((index, verdict)),
                }
            }
            while let Poll::Ready(Some(ended)) = in_flight.poll_next_unpin(cx) {
                verdicts.push(ended);
            }
            if verdicts.len() == message.recipients.len() { Poll::Ready(()) } else { Poll::Pending }
        });
        tokio::time::timeout(PATIENCE, all_ended).await.expect("a send never ended");
        verdicts.sort_by_key(|(index, _)| *index);
        verdicts.into_iter().map(|(_, verdict)| verdict).collect()
    }

    pub async fn send_one(&mut self) -> Verdict {
        self.send_all(&alerts(1).for_recipients(vec![recipient(self.address.clone())]))
            .await
            .remove(0)
    }

    /// How many times it was told to resend, and the verdict that came after.
    pub async fn send_past_resends(&mut self) -> (usize, Verdict) {
        for resends in 0..20 {
            match self.send_one().await {
                Verdict::Resend => {}
                verdict => return (resends, verdict),
            }
        }
        panic!("resending does not end");
    }

    pub async fn send_until_accepted(&mut self) {
        let accepted = async {
            while !is_accepted(&self.send_one().await) {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        };
        tokio::time::timeout(PATIENCE, accepted).await.expect("the provider never recovered");
    }

    pub async fn warm(&mut self) {
        poll_fn(|cx| self.provider.poll_warm(cx)).await.unwrap();
    }

    /// Why this content cannot be sent.
    pub fn objection(&self, content: Value) -> Fault {
        let prepared = self.provider.prepare(&message(content.clone()));
        prepared.err().unwrap_or_else(|| panic!("{content} was let through"))
    }
}

pub fn device(number: usize) -> String {
    format!("{number:064x}")
}

pub fn recipient(address: String) -> Recipient {
    Recipient { address, ..Recipient::default() }
}

pub fn addressee<'a>(
    message: &'a Message,
    index: usize,
    channel: Channel,
    links: &'a Links,
) -> Addressee<'a> {
    Addressee { message, recipient: &message.recipients[index], provider: "main", channel, links }
}

/// To one device, in the normal lane, with an hour to live.
pub fn message(content: Value) -> Message {
    Message {
        subject: Subject { service: "orders".into(), id: "1042".into(), ..Subject::default() },
        content: serde_json::from_value(content).unwrap(),
        transactional: false,
        expires_at: Millis::now() + Duration::from_hours(1),
        known_at: Millis::now(),
        yields_at: None,
        trace: None,
        needs_consent: false,
        track: Default::default(),
        recipients: vec![recipient(device(0))],
    }
}

pub fn in_lane(lane: Lane, mut message: Message) -> Message {
    message.subject.lane = lane;
    message
}

/// Urgent, so that they may use every stream.
pub fn alerts(count: usize) -> Message {
    let alert = in_lane(Lane::Urgent, message(json!({"title": "Shipped"})));
    alert.for_recipients((0..count).map(device).map(recipient).collect())
}

/// The message again, for the recipients who did not get it.
pub fn remainder(message: &Message, verdicts: &[Verdict]) -> Message {
    let left = message.recipients.iter().zip(verdicts).filter(|(_, it)| !is_accepted(it));
    message.for_recipients(left.map(|(recipient, _)| recipient.clone()).collect())
}

pub fn is_accepted(verdict: &Verdict) -> bool {
    matches!(verdict, Verdict::Accepted { .. })
}

#[track_caller]
pub fn assert_accepted(verdicts: &[Verdict]) {
    assert!(!verdicts.is_empty());
    assert_eq!(verdicts.iter().find(|verdict| !is_accepted(verdict)), None);
}

pub fn retry_reason(verdict: &Verdict) -> Option<Reason> {
    match verdict {
        Verdict::Retry { fault, .. } => Some(fault.reason),
        _ => None,
    }
}

pub fn misconfigured(detail: &str) -> Verdict {
    Verdict::Misconfigured(Fault::new(Reason::ProviderMisconfigured, detail))
}

pub fn bad_address(detail: &str) -> Verdict {
    Verdict::Suspect(Fault::new(Reason::BadAddress, detail))
}

pub fn bad_payload(detail: &str) -> Verdict {
    Verdict::Refused(Fault::new(Reason::BadPayload, detail))
}

pub fn dead(detail: &str, since: Option<i64>) -> Verdict {
    Verdict::Dead { fault: Fault::new(Reason::DeadAddress, detail), since: since.map(Millis) }
}
