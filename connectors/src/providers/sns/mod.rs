//! Amazon SNS: platform endpoints, and SMS.

mod credentials;
mod payload;
mod reply;
mod settings;
mod transport;

use std::task::{Context, Poll, ready};

use aws_sdk_sns::operation::publish::builders::PublishFluentBuilder as Publish;
use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict};
use credentials::Clients;
pub(crate) use credentials::{default_chain, static_keys};
use futures_util::{FutureExt, future::BoxFuture};
use payload::{Platform, Push, attribute};
pub use settings::{SnsChannel, SnsSettings};

use super::{
    Addressee, Client, renewal::Renewal, slots::Slots, sms::Sms, suspect, unusable_address,
};

struct Sns {
    clients: Renewal<Clients>,
    slots: Slots,
    settings: SnsSettings,
}

enum Payload {
    Push(Box<Push>),
    Sms(Sms),
    /// Has no destination, so it can only be refused.
    Probe,
}

impl Sns {
    /// SNS takes a topic's ARN in the same field, and would send to all its subscribers.
    fn platform(&self, arn: &str) -> Result<Platform, Verdict> {
        let mut parts = arn.splitn(6, ':');
        let [Some("arn"), _, Some("sns"), Some(region), _, Some(resource)] =
            std::array::from_fn(|_| parts.next())
        else {
            return Err(unusable_address("the address is not an ARN at SNS"));
        };
        let platform = resource.strip_prefix("endpoint/").and_then(|it| it.split_once('/'));
        let platform = platform.and_then(|(name, _)| Platform::named(name)).ok_or_else(|| {
            unusable_address("the ARN is not an endpoint of APNS, APNS_SANDBOX, GCM or WNS")
        })?;
        if region != self.settings.region {
            return Err(suspect("the ARN is in another region"));
        }
        Ok(platform)
    }

    fn text(&self, publish: Publish, sms: &Sms, to: &Addressee) -> Publish {
        let kind = if to.message.transactional { "Transactional" } else { "Promotional" };
        let attributes = [
            ("AWS.SNS.SMS.SMSType", Some(kind)),
            ("AWS.SNS.SMS.SenderID", self.settings.sender_id.as_deref()),
            ("AWS.MM.SMS.OriginationNumber", self.settings.origination_number.as_deref()),
        ];
        let attributes = attributes
            .into_iter()
            .filter_map(|(name, value)| Some((name.into(), attribute(value?))));
        publish
            .phone_number(to.address())
            .message(&sms.text)
            .set_message_attributes(Some(attributes.collect()))
    }
}

impl Client for Sns {
    type Payload = Payload;

    fn prepare(&self, message: &Message) -> Result<Payload, Fault> {
        match self.settings.channel {
            SnsChannel::Sns => Ok(Payload::Push(Box::default())),
            SnsChannel::Sms => Sms::new(&message.content).map(Payload::Sms),
        }
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        ready!(self.clients.poll_ready(cx))?;
        self.slots.poll_free(cx, lane)
    }

    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let client = self.clients.current()?;
        let publish = client.credential.publish();
        let (publish, segments) = match payload {
            Payload::Push(push) => {
                let publish = push.fill(publish, self.platform(to.address())?, to, now);
                (publish.map_err(Verdict::Refused)?, None)
            }
            Payload::Sms(sms) => (self.text(publish, sms, to), Some(sms.segments)),
            Payload::Probe => (publish.message("check"), None),
        };
        let classify = move |reply| reply::classify(reply, segments, &client, now);
        Ok(self.slots.occupy(publish.send().map(classify)))
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.clients.poll_ready(cx)
    }
}
