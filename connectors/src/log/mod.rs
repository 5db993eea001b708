//! The log: Apache Kafka, or SQLite on one machine. Stages see only this seam.

mod bell;
mod embedded;
mod kafka;
#[cfg(test)]
mod tests;

use std::{ops::Range, sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_schemas::Millis;
use futures_util::future::BoxFuture;
use serde::{Deserialize, Serialize};

pub use self::{
    bell::Bell,
    embedded::EmbeddedLog,
    kafka::{KafkaLog, KafkaSettings},
};

/// A topic's name, without the deployment's prefix.
pub type Topic = Arc<str>;

/// How long a compacted topic remembers that a key was deleted.
pub const TOMBSTONES_KEPT: Duration = Duration::from_secs(24 * 3600);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Record {
    pub timestamp: Millis,
    #[serde(with = "serde_bytes")]
    pub key: Option<Vec<u8>>,
    /// `None` deletes the key from a compacted topic.
    #[serde(with = "serde_bytes")]
    pub value: Option<Vec<u8>>,
    /// From Kafka, only `traceparent` and Bellwire's own are read.
    pub headers: Vec<(String, Vec<u8>)>,
}

impl Record {
    pub fn new(key: Option<Vec<u8>>, value: Option<Vec<u8>>) -> Self {
        Self { timestamp: Millis::now(), key, value, headers: Vec::new() }
    }

    pub fn bytes(&self) -> &[u8] {
        self.value.as_deref().unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().rfind(|(key, _)| key == name)?;
        str::from_utf8(value).ok()
    }
}

#[derive(Clone, Debug)]
pub struct Outgoing {
    pub topic: Topic,
    pub partition: u32,
    pub record: Record,
}

#[derive(Clone, Debug)]
pub struct TopicSpec {
    pub name: Topic,
    pub partitions: u32,
    /// Keep only each key's last record.
    pub compact: bool,
    /// `None` is for ever.
    pub retention: Option<Duration>,
    /// Other programs write to it.
    pub public: bool,
}

/// The next offset that a group is to read.
#[derive(Clone, Debug, PartialEq)]
pub struct Position {
    pub topic: Topic,
    pub partition: u32,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Isolation {
    Committed,
    /// Never waits on a dead worker's open transaction.
    Uncommitted,
}

/// How much a reader fetches ahead, for each partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefetch {
    Little,
    /// As little, and a trickle may wait 100 ms to be fetched together. A fetch for each record would
    /// take the broker's time from those who cannot wait.
    Patient,
    /// For partitions that are mostly idle or kept short. Each fetch costs a broker something for
    /// every partition, so these are asked for less often; news still comes at once.
    Roomy,
    /// For restoring, and for what other programs write in batches of up to a megabyte. A fetch
    /// brings only one batch that is larger than it asks for.
    Ample,
    /// For going through a few partitions quickly.
    Much,
    /// As much, for one partition after another. A fetch that waits at the end of one holds up the next.
    Brisk,
}

/// What a group has yet to commit of one partition. Not every offset holds a record.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Unread {
    pub topic: Topic,
    pub partition: u32,
    pub offsets: Range<u64>,
}

/// Marks an error that time alone may mend: no broker answers, or a partition has no leader.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Away(pub String);

/// Methods that return no future block.
pub trait Log: Send + Sync {
    /// Creates those that are missing, and gives the number of partitions that each really has.
    fn create(&self, topics: &[TopicSpec]) -> Result<Vec<u32>>;

    /// Gives the records' offsets once they are durable. After an error some may have been stored.
    fn append(&self, records: Vec<Outgoing>) -> BoxFuture<'static, Result<Vec<u64>>>;

    /// An offset above everything acknowledged so far in a partition of a compacted topic. It may
    /// write a record with an empty key, which readers skip.
    fn barrier(&self, topic: &Topic, partition: u32) -> BoxFuture<'static, Result<u64>>;

    /// The offsets that a partition holds, open transactions included.
    fn bounds(&self, topic: &Topic, partition: u32) -> Result<Range<u64>>;

    /// Where to start reading so as to miss nothing written since then.
    fn offset_at(&self, topic: &Topic, partition: u32, since: Millis) -> Result<u64>;

    /// One for each partition of each topic. It does not join the group.
    fn unread(&self, group: &str, topics: &[Topic], partitions: u32) -> Result<Vec<Unread>>;

    /// The bell rings when a followed partition may have records again.
    fn reader(&self, manner: (Isolation, Prefetch), bell: Bell) -> Result<Box<dyn Reader>>;

    /// A member owns partition p of all the inputs or of none.
    fn join(
        &self,
        group: &str,
        inputs: &[Topic],
        prefetch: Prefetch,
        bell: Bell,
    ) -> Result<Box<dyn Member>>;
}

pub trait Source: Send {
    /// Up to `most` of the records at hand, and little more than a megabyte. It never waits.
    fn read(&mut self, topic: &Topic, partition: u32, most: usize) -> Result<Vec<(u64, Record)>>;
}

const READ_BYTES: usize = 1 << 20;

/// Reads outside any group.
pub trait Reader: Source {
    fn follow(&mut self, topic: &Topic, partition: u32, from: u64) -> Result<()>;

    fn forget(&mut self, topic: &Topic, partition: u32) -> Result<()>;

    /// All below this offset has been read, or is no record.
    fn position(&mut self, topic: &Topic, partition: u32) -> Result<u64>;
}

#[derive(Debug, PartialEq)]
pub enum Change {
    /// Every input of each new partition.
    Assigned(Vec<Position>),
    /// Finish and commit these, then call [`Member::release`].
    Revoking(Vec<u32>),
}

/// After an error the member owns nothing: drop it with all uncommitted work, and join again.
pub trait Member: Source {
    /// Call it often, also while reading nothing.
    fn poll(&mut self) -> Result<Option<Change>>;

    fn release(&mut self) -> Result<()>;

    /// It may work on another thread while the member reads, but not while it polls.
    fn committer(&self) -> Arc<dyn Committer>;
}

pub trait Committer: Send + Sync {
    /// Stores outputs and positions together, and only if its member is still in the group. Gives
    /// the outputs' offsets, or `None` if nothing was stored and the call may be made again.
    fn commit(&self, outputs: &[Outgoing], positions: &[Position]) -> Result<Option<Vec<u64>>>;
}
