//! Amazon SNS: platform endpoints, and SMS.
//!
//! The SDK gives the message model, the endpoint, the credentials and the signature. Its client
//! would cost more for each request than all the rest of the pipeline, so requests go over our own.

mod credentials;
mod form;
mod payload;
mod reply;
mod settings;

use std::task::{Context, Poll, ready};

use aws_sdk_sns::operation::publish::PublishInput;
use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict};
use credentials::{Keys, signed_headers};
pub(crate) use credentials::{default_chain, static_keys};
use form::{Form, with_attribute};
use futures_util::future::BoxFuture;
use payload::{Platform, Push};
pub use settings::{SnsChannel, SnsSettings};
use url::Url;

use super::{
    Addressee, Client, http1::Http1, misconfigured, renewal::Renewal, slots::Slots, sms::Sms,
    suspect, unusable_address,
};

struct Sns {
    http: Http1,
    url: Url,
    credentials: Renewal<Keys>,
    slots: Slots,
    settings: SnsSettings,
}

enum Payload {
    Push(Box<Push>),
    Sms {
        form: Form,
        segments: u16,
    },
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

    fn text(&self, message: &Message) -> Result<Payload, Fault> {
        let Sms { text, segments } = Sms::new(&message.content)?;
        let kind = if message.transactional { "Transactional" } else { "Promotional" };
        let attributes = [
            ("AWS.SNS.SMS.SMSType", Some(kind)),
            ("AWS.SNS.SMS.SenderID", self.settings.sender_id.as_deref()),
            ("AWS.MM.SMS.OriginationNumber", self.settings.origination_number.as_deref()),
        ];
        let given = attributes.into_iter().filter_map(|(name, value)| Some((name, value?)));
        let input = PublishInput::builder().message(text);
        let input = given.fold(input, |input, (name, value)| with_attribute(input, name, value));
        Ok(Payload::Sms { form: Form::of(&input), segments })
    }
}

impl Client for Sns {
    type Payload = Payload;

    fn prepare(&self, message: &Message) -> Result<Payload, Fault> {
        match self.settings.channel {
            SnsChannel::Sns => Ok(Payload::Push(Box::default())),
            SnsChannel::Sms => self.text(message),
        }
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        ready!(self.credentials.poll_ready(cx))?;
        self.slots.poll_free(cx, lane)
    }

    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let (form, segments) = match payload {
            Payload::Push(push) => {
                (push.fill(self.platform(to.address())?, to, now).map_err(Verdict::Refused)?, None)
            }
            Payload::Sms { form, segments } => {
                (form.to("PhoneNumber", to.address()), Some(*segments))
            }
            Payload::Probe => (Form::of(&PublishInput::builder().message("check")), None),
        };
        let (keys, body) = (self.credentials.current()?, form.into_body());
        let headers = signed_headers(&keys.credential, &self.settings.region, &self.url, &body)
            .map_err(|error| misconfigured(&format!("signing: {error}")))?;
        let classify = move |reply: &_| reply::classify(reply, segments, &keys, now);
        Ok(self.slots.occupy(self.http.post(self.url.clone(), headers, body, classify)))
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.credentials.poll_ready(cx)
    }
}
