//! What other stages keep of acceptances for the sake of the callbacks that may follow.

use std::collections::BTreeMap;

use bellwire_connectors::{
    log::{Record, Topic},
    store::provider_id_key,
};
use bellwire_processors::LateWave;
use bellwire_schemas::{Channel, Digest, Millis, Name, Reference, Report, Status, internal};
use serde::{Deserialize, Serialize};

use crate::{plant::Plant, runner::Outbox};

/// How many of one callbacks partition's addresses a provider took.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Accepted {
    pub provider: Name,
    pub by_second: BTreeMap<i64, usize>,
}

/// Tells the callbacks stage how many messages a provider took, which is what deaths are judged by.
pub struct Acceptances {
    provider: Name,
    topic: Topic,
    by_partition: Vec<BTreeMap<i64, usize>>,
}

impl Acceptances {
    /// `None` for a provider that never calls back.
    pub fn of(plant: &Plant, provider: &Name, channel: Channel) -> Option<Self> {
        let topic = plant.topics.callbacks.get(&channel)?.accepted.clone()?;
        plant.sources.read().contains_key(provider).then(|| Self {
            provider: provider.clone(),
            topic,
            by_partition: vec![BTreeMap::new(); plant.topics.partitions as usize],
        })
    }

    pub fn count(&mut self, address: Digest, at: Millis) {
        let partition = super::partition(address, self.by_partition.len() as u32);
        *self.by_partition[partition as usize].entry(LateWave::second(at)).or_default() += 1;
    }

    pub fn flush(&mut self, outbox: &mut Outbox) {
        for (counts, partition) in self.by_partition.iter_mut().zip(0..) {
            if !counts.is_empty() {
                let (provider, by_second) = (self.provider.clone(), std::mem::take(counts));
                let value = internal::encode(&Accepted { provider, by_second });
                outbox.push(&self.topic, partition, Record::new(None, Some(value)));
            }
        }
    }
}

/// The acceptances whose callbacks will name only the provider's id.
pub fn provider_ids(plant: &Plant, reports: &[Report]) -> Vec<(Digest, Reference)> {
    let any = plant.settings.providers.values().any(|it| it.events.is_some());
    let mut entries = Vec::new();
    for Report { subject, outcomes } in reports.iter().filter(|_| any) {
        for outcome in outcomes.iter().filter(|it| it.status == Status::Accepted) {
            if let (Some(id), Some(target)) = (&outcome.provider_id, &outcome.target)
                && plant.settings.has_events(&target.provider)
            {
                let reference = Reference {
                    subject: subject.clone(),
                    user: outcome.user.clone(),
                    seat: outcome.seat,
                    target: target.clone(),
                    attempt: outcome.attempt,
                    sent_at: outcome.at,
                };
                entries.push((provider_id_key(id), reference));
            }
        }
    }
    entries
}
