//! What providers, apps and recipients tell us after a message has left: who may say it, and what
//! each format means.

pub mod amazon;
mod settings;
mod source;
mod statuses;
mod tracking;
mod twilio;

use bellwire_schemas::{Digest, Fault, Millis, Name, Reference, Rejection, Status};
pub use settings::{CallbackSettings, EventSettings};
pub use source::{Call, Refusal, Source};
pub(crate) use tracking::Tracking;
use url::form_urlencoded;

use crate::{
    links::{Links, Purpose},
    log::Record,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Twilio,
    Webhook,
    /// An event of SNS or SES, in the envelope that SNS signs.
    Sns,
    /// The same with no envelope.
    SnsRaw,
    App,
    Unsubscribe,
}

impl Format {
    const ALL: [Self; 6] =
        [Self::Twilio, Self::Webhook, Self::Sns, Self::SnsRaw, Self::App, Self::Unsubscribe];

    fn name(self) -> &'static str {
        match self {
            Self::Twilio => "twilio",
            Self::Webhook => "webhook",
            Self::Sns => "sns",
            Self::SnsRaw => "sns-raw",
            Self::App => "app",
            Self::Unsubscribe => "unsubscribe",
        }
    }
}

/// A record of a callbacks topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Callback<'a> {
    pub format: Format,
    pub provider: &'a str,
    /// The one in the URL, for a format that has one there.
    pub token: Option<&'a str>,
    pub body: &'a [u8],
}

/// One thing that a callback says.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub address: Digest,
    pub says: Says,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Says {
    /// A fault's reason also says whether the address is dead or stopped.
    Result { of: Attempt, status: Status, fault: Option<Fault> },
    /// `id` is the same in a repeat, which must not undo what the person has asked for since.
    Wish { wish: Wish, id: Option<Digest> },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Attempt {
    Known(Reference),
    /// `at` is the provider's own time for it.
    Named {
        provider_id: Name,
        at: Option<Millis>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wish {
    /// Of one category, or of all.
    OptOut(Option<Name>),
    Stop,
    Start,
}

impl Event {
    fn result(reference: Reference, status: Status, fault: Option<Fault>) -> Self {
        let address = reference.target.address_hash;
        Self { address, says: Says::Result { of: Attempt::Known(reference), status, fault } }
    }
}

impl<'a> Callback<'a> {
    pub fn of(record: &'a Record) -> Result<Self, Rejection> {
        let read = || {
            let mut parts = str::from_utf8(record.key.as_deref()?).ok()?.splitn(3, '/');
            let (format, provider) = (parts.next()?, parts.next()?);
            let format = Format::ALL.into_iter().find(|it| it.name() == format)?;
            Some(Self { format, provider, token: parts.next(), body: record.bytes() })
        };
        read().ok_or_else(|| Rejection::unreadable("the key names no known format and provider"))
    }

    /// All but the body goes in the key: groups read no headers, and a dead letter keeps the key.
    pub fn record(&self) -> Record {
        let parts: Vec<_> =
            [self.format.name(), self.provider].into_iter().chain(self.token).collect();
        Record::new(Some(parts.join("/").into()), Some(self.body.to_vec()))
    }

    /// It checks tokens, and takes signatures to have been checked.
    pub fn events(&self, links: &Links) -> Result<Vec<Event>, Rejection> {
        let reference = |purpose| {
            let reference = open(links, purpose, self.token.unwrap_or_default())?;
            let problem = "it was issued for another provider";
            (reference.target.provider == self.provider).then_some(reference).ok_or_else(|| {
                Rejection::new(bellwire_schemas::Reason::NotAllowed, "token", problem)
            })
        };
        let event = match self.format {
            Format::Sns => return amazon::events_in_envelope(self.body),
            Format::SnsRaw => return amazon::events(self.body),
            Format::Twilio if self.token.is_none() => twilio::reply(self.body),
            Format::Twilio => twilio::status(reference(Purpose::Status)?, self.body),
            Format::Webhook => Some(statuses::of_gateway(reference(Purpose::Status)?, self.body)?),
            Format::App => Some(statuses::of_app(links, self.body)?),
            Format::Unsubscribe => Some(unsubscribe(reference(Purpose::Unsubscribe)?, self.body)),
        };
        Ok(event.into_iter().collect())
    }
}

fn open(links: &Links, purpose: Purpose, token: &str) -> Result<Reference, Rejection> {
    links.open(purpose, token).ok_or_else(|| {
        let problem = "it was not issued here for this purpose";
        Rejection::new(bellwire_schemas::Reason::NotAllowed, "token", problem)
    })
}

/// Any body opts out, so a mail client's is never misread. The page's own form may widen the scope.
fn unsubscribe(Reference { subject, target, .. }: Reference, body: &[u8]) -> Event {
    let all = form_urlencoded::parse(body).any(|(name, value)| name == "scope" && value == "all");
    let wish = Wish::OptOut((!all).then_some(subject.category));
    Event { address: target.address_hash, says: Says::Wish { wish, id: None } }
}
