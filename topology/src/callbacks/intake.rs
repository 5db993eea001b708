//! From a call to a record: nothing is written unless it is proven, and opt-outs are written first.

use std::{sync::Arc, time::Duration};

use bellwire_connectors::{
    callbacks::{Attempt, Call, Callback, CallbackSettings, Event, Format, Refusal, Says, Wish},
    links::Purpose,
    log::Outgoing,
};
use bellwire_processors::Pacer;
use bellwire_schemas::{Name, Rate, Rejection};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::wishes::grant;
use crate::{
    Front, FrontError,
    front::from_log,
    mirror::Feed,
    plant::{Plant, uptime},
};

#[derive(Debug, thiserror::Error)]
pub enum CallbackError {
    #[error("there is no provider of that name that calls back")]
    NoSource,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Front(#[from] FrontError),
}

/// Why an app's report is not taken now.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shed {
    TooFast,
    TooManyAtOnce,
}

pub struct ReportGate {
    rate: Rate,
    pacer: Mutex<Pacer>,
    seats: Arc<Semaphore>,
}

impl ReportGate {
    const BURST: Duration = Duration::from_millis(250);

    pub fn new(settings: &CallbackSettings) -> Self {
        let seats = Arc::new(Semaphore::new(settings.reports_in_flight.get().into()));
        Self { rate: settings.report_rate, pacer: Mutex::default(), seats }
    }
}

impl Front {
    /// Returns once a genuine callback is durable, with its format if it was about a message.
    pub async fn callback(&self, call: Call<'_>) -> Result<Option<Format>, CallbackError> {
        let Call { provider, token, body, .. } = call;
        let source = self.plant.sources.read().get(provider).cloned();
        let source = source.ok_or(CallbackError::NoSource)?;
        let Some(format) = source.verify(call, &self.plant.links).await? else { return Ok(None) };
        let callback = Callback { format, provider, token, body };
        let events = match callback.events(&self.plant.links) {
            // Amazon can do nothing with a refusal. The stage makes a dead letter of it.
            Err(_) if format == Format::Sns => Vec::new(),
            events => events.map_err(FrontError::from)?,
        };
        // Any other text from a person is none of our business.
        if !(format == Format::Twilio && token.is_none() && events.is_empty()) {
            take(&self.plant, [(callback, events)]).await?;
        }
        Ok(Some(format))
    }

    /// Never waits, and costs next to nothing, so ask before reading the call's body.
    pub fn admit_report(&self) -> Result<OwnedSemaphorePermit, Shed> {
        let ReportGate { rate, pacer, seats } = &self.reports;
        let seat = seats.clone().try_acquire_owned().map_err(|_| Shed::TooManyAtOnce)?;
        let (mut pacer, now) = (pacer.lock(), uptime());
        if !pacer.wait(now).is_zero() {
            return Err(Shed::TooFast);
        }
        pacer.take(1, *rate, ReportGate::BURST, now);
        Ok(seat)
    }

    /// Returns once an app's report is durable.
    pub async fn report(&self, body: &[u8]) -> Result<(), FrontError> {
        let callback = Callback { format: Format::App, provider: "", token: None, body };
        let events = callback.events(&self.plant.links)?;
        let provider = match events.first().map(|event| &event.says) {
            Some(Says::Result { of: Attempt::Known(it), .. }) => it.target.provider.clone(),
            _ => return Ok(()),
        };
        take(&self.plant, [(Callback { provider: &provider, ..callback }, events)]).await
    }

    /// The category that an unsubscribe link is about. It changes nothing.
    pub fn unsubscribes_from(&self, token: &str) -> Option<Name> {
        Some(self.plant.links.open(Purpose::Unsubscribe, token)?.subject.category)
    }

    /// Returns once the opt-out is durable, with its category unless it is of them all.
    pub async fn unsubscribe(&self, token: &str, form: &[u8]) -> Result<Option<Name>, FrontError> {
        let reference = self.plant.links.open(Purpose::Unsubscribe, token);
        let reference = reference.ok_or_else(|| Rejection::invalid("token", "it is not valid"))?;
        let (provider, token) = (&*reference.target.provider, Some(token));
        let callback = Callback { format: Format::Unsubscribe, provider, token, body: form };
        let events = callback.events(&self.plant.links)?;
        let category = match events.first().map(|event| &event.says) {
            Some(Says::Wish { wish: Wish::OptOut(category), .. }) => category.clone(),
            _ => None,
        };
        take(&self.plant, [(callback, events)]).await.map(|()| category)
    }
}

/// Makes verified callbacks durable. What a person asks for goes straight to the opt-outs topic.
pub(super) async fn take(
    plant: &Plant,
    callbacks: impl IntoIterator<Item = (Callback<'_>, Vec<Event>)>,
) -> Result<(), FrontError> {
    let (mut wishes, mut records, partitions) = (Vec::new(), Vec::new(), plant.topics.partitions);
    for (callback, events) in callbacks {
        for event in &events {
            wishes.extend(grant(plant, callback, event).await?);
        }
        // A link outlives its provider's place in the configuration.
        let Some(provider) = plant.settings.providers.get(callback.provider) else { continue };
        let address = events.first().map(|event| event.address);
        records.push(Outgoing {
            topic: plant.topics.callbacks[&provider.channel()].topic.clone(),
            partition: address
                .map_or_else(|| fastrand::u32(..partitions), |it| super::partition(it, partitions)),
            record: callback.record(),
        });
    }
    if !wishes.is_empty() {
        from_log(plant.mirror.write(Feed::OptOuts, wishes)).await?;
    }
    if !records.is_empty() {
        from_log(plant.log.append(records)).await?;
    }
    Ok(())
}
