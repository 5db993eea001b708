//! Ends the open transaction of a member that lost its partitions without handing them over. The
//! brokers would take up to 15 s to do so, and until then nobody can read past it.
//!
//! A member signs the offsets that it commits, except those of partitions that it is releasing. So
//! a signature on a newly assigned partition is that of a member that has left the group for good.

use std::{collections::BTreeSet, sync::Arc, thread};

use anyhow::{Context, Result};
use rdkafka::{TopicPartitionList, producer::Producer};

use super::{KafkaSettings, PATIENCE, producer::Appender};

/// Tells a group's members apart, in their transactional ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Signature(u64);

impl Signature {
    /// The group's generation does the fencing that the promises rest on, so it need only be unique.
    pub(super) fn random() -> Self {
        Self(fastrand::u64(..))
    }

    pub(super) fn text(self) -> String {
        format!("{:016x}", self.0)
    }

    /// Fences any earlier producer with this signature, and aborts its transaction.
    pub(super) fn producer(self, settings: &Arc<KafkaSettings>, group: &str) -> Result<Appender> {
        let id = format!("{}.{}", settings.full_name(group), self.text());
        let appender = Appender::new(settings, Some(&id))?;
        appender.producer.init_transactions(3 * PATIENCE).context("starting transactions")?;
        Ok(appender)
    }
}

/// It does not wait. If it fails, the transaction still times out.
pub(super) fn fence_signers(
    settings: &Arc<KafkaSettings>,
    group: &str,
    newly_assigned: &TopicPartitionList,
) -> Result<()> {
    let signers: BTreeSet<_> = (newly_assigned.elements().iter())
        .filter_map(|entry| u64::from_str_radix(entry.metadata(), 16).ok().map(Signature))
        .collect();
    for signer in signers {
        let (settings, group) = (settings.clone(), group.to_owned());
        thread::Builder::new().name("fence".into()).spawn(move || {
            // Two members may inherit from the same one, and then one fences the other's attempt.
            if let Err(error) = signer.producer(&settings, &group) {
                tracing::debug!(group, "fencing a former member: {error:#}");
            }
        })?;
    }
    Ok(())
}
