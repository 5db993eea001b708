//! Callbacks: taken in once verified, then turned into outcomes and marks by one group for each
//! channel.

mod acceptances;
mod intake;
mod marks;
mod queues;
mod stage;
mod wishes;

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result, ensure};
use bellwire_connectors::{callbacks::Source, providers::ProviderSettings};
use bellwire_schemas::{Digest, Name};

#[cfg(test)]
pub use self::acceptances::Accepted;
pub use self::{
    acceptances::{Acceptances, provider_ids},
    intake::{CallbackError, ReportGate, Shed},
    queues::{check_queues, read_queues},
    stage::spawn,
    wishes::start,
};
use crate::Settings;

/// The providers that call back.
pub type Sources = BTreeMap<Name, Arc<Source>>;

pub fn sources(settings: &Settings) -> Result<Sources> {
    let mut sources = Sources::new();
    for (name, provider) in &settings.providers {
        let source = Source::of(provider).with_context(|| format!("providers.{name}"))?;
        sources.extend(source.map(|source| (name.clone(), Arc::new(source))));
    }
    Ok(sources)
}

/// With new secrets and topics. Which providers are indexed, and the queues' readers, are fixed.
pub fn renewed_sources(old: &Settings, new: &Settings) -> Result<Sources> {
    for (name, provider) in &old.providers {
        let shape = |it: &ProviderSettings| {
            (
                it.calls_back(),
                it.events.as_ref().map(|events| (events.queues.len(), events.readers)),
            )
        };
        ensure!(
            new.providers.get(name).map(shape) == Some(shape(provider)),
            "providers.{name}: a change to how it calls back, or to its queues, needs a restart"
        );
    }
    sources(new)
}

/// All that is said of an address meets in one partition, where repeats are dropped.
fn partition(address: Digest, partitions: u32) -> u32 {
    u128::from_be_bytes(address.0) as u32 % partitions
}
