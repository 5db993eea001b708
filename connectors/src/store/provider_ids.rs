//! Finds the attempt behind a provider's own id for a message, for callbacks that name no more.

use std::time::Duration;

use async_trait::async_trait;
use bellwire_schemas::{Digest, Reference};
use foldhash::HashMap;

use super::{
    StoreError,
    projection::{LONGEST_READ, LONGEST_WRITE, Projection, within},
    settings::DAY,
};

/// Providers give up on a message, and say so, well within this.
const KEPT_FOR: Duration = DAY.saturating_mul(3);

pub(super) fn kept_for(retention: Duration) -> Duration {
    retention.min(KEPT_FOR)
}

/// Amazon's ids are unique across accounts, so providers may share a topic.
pub fn provider_id_key(id: &str) -> Digest {
    Digest::of_parts(&[id.as_bytes()])
}

#[async_trait]
pub trait ProviderIds: Send + Sync {
    /// Repeating a call changes nothing that a look-up sees.
    async fn remember_ids(&self, entries: Vec<(Digest, Reference)>) -> Result<(), StoreError>;

    /// Those of the keys that are known.
    async fn find_ids(&self, keys: Vec<Digest>) -> Result<HashMap<Digest, Reference>, StoreError>;
}

#[async_trait]
pub trait IdTable {
    async fn put_ids(
        &self,
        entries: Vec<(Digest, Reference)>,
        keep: Duration,
    ) -> anyhow::Result<()>;

    async fn get_ids(&self, keys: Vec<Digest>) -> anyhow::Result<HashMap<Digest, Reference>>;
}

#[async_trait]
impl ProviderIds for Projection {
    async fn remember_ids(&self, entries: Vec<(Digest, Reference)>) -> Result<(), StoreError> {
        if entries.is_empty() {
            return Ok(());
        }
        within(LONGEST_WRITE, self.tables.put_ids(entries, kept_for(self.retention))).await
    }

    async fn find_ids(&self, keys: Vec<Digest>) -> Result<HashMap<Digest, Reference>, StoreError> {
        within(LONGEST_READ, self.tables.get_ids(keys)).await
    }
}
