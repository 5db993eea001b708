//! Who may call back in a provider's name.

use anyhow::{Context, Result, bail, ensure};
use bellwire_schemas::{Channel, Millis};
use http::HeaderMap;

use super::{EventSettings, Format, amazon::Amazon, twilio};
use crate::{
    links::Links,
    providers::{Kind, ProviderSettings, webhook::Signer},
};

/// A POST that claims to be from a provider.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub provider: &'a str,
    pub token: Option<&'a str>,
    /// As requested, with the query.
    pub path: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    #[error("{0}")]
    Unproven(&'static str),
    /// It could not be judged, and is worth sending again.
    #[error("{0}")]
    Unavailable(String),
}

pub(super) const BAD_SIGNATURE: Refusal = Refusal::Unproven("the signature is missing or wrong");

pub enum Source {
    Twilio(Box<twilio::Verifier>),
    Webhook(Box<Signer>),
    Amazon(Box<Amazon>),
}

impl Source {
    /// `None` for a provider that never calls back. It needs neither the network nor a runtime.
    pub fn of(provider: &ProviderSettings) -> Result<Option<Self>> {
        let amazon = |events: EventSettings| {
            Ok(Some(Self::Amazon(Amazon::new(events).context("events")?.into())))
        };
        match (&provider.kind, provider.events.clone()) {
            (Kind::Smtp(_), Some(events)) => amazon(events),
            (Kind::Sns(sns), Some(mut events)) if provider.channel() == Channel::Sns => {
                ensure!(!events.deliveries, "events: SNS has no `deliveries` to publish");
                events.endpoint = events.endpoint.or_else(|| sns.endpoint.clone());
                events.ca_file = events.ca_file.or_else(|| sns.ca_file.clone());
                if events.access_key_id.is_none() && events.secret_access_key.is_none() {
                    events.access_key_id = sns.access_key_id.clone();
                    events.secret_access_key = sns.secret_access_key.clone();
                }
                amazon(events)
            }
            (_, Some(_)) => {
                bail!("`events` is for SNS's platform endpoints, and for SES over smtp")
            }
            (Kind::Twilio(it), None) => {
                Ok(Some(Self::Twilio(twilio::Verifier::new(&it.auth_token).into())))
            }
            (Kind::Webhook(it), None) => Ok(Some(Self::Webhook(Signer::new(&it.secret)?.into()))),
            _ => Ok(None),
        }
    }

    /// `None` for a genuine call that is about no message.
    pub async fn verify(&self, call: Call<'_>, links: &Links) -> Result<Option<Format>, Refusal> {
        let (signed, format) = match self {
            Self::Amazon(amazon) => return amazon.verify(call.body).await,
            Self::Webhook(signer) => {
                (signer.verify(call.headers, call.body, Millis::now()), Format::Webhook)
            }
            Self::Twilio(twilio) => {
                let missing = Refusal::Unproven("Twilio signs a URL: set server.public_url");
                let url = links.public(call.path).ok_or(missing)?;
                (twilio.verify(&url, call.headers, call.body), Format::Twilio)
            }
        };
        signed.then_some(Some(format)).ok_or(BAD_SIGNATURE)
    }
}
