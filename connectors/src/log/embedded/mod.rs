//! The log in one SQLite file, for one process. Every topic has one partition.

mod reader;
mod writer;

use std::{
    fs::{self, File},
    ops::Range,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, Result};
use bellwire_schemas::Millis;
use foldhash::HashMap;
use futures_util::{FutureExt, future::BoxFuture};
use parking_lot::{Mutex, RwLock};
use rusqlite::{Connection, params};

use self::{
    reader::{EmbeddedMember, EmbeddedReader},
    writer::{Write, Writer},
};
use super::{Bell, Isolation, Log, Member, Outgoing, Prefetch, Reader, Topic, TopicSpec, Unread};

const STEPS: &[&str] = &[TABLES];

/// A chunk is a compressed run of records. On a compacted topic it is one record, with its key.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS topics (
        id INTEGER PRIMARY KEY, name TEXT UNIQUE, retention_ms INTEGER, next_offset INTEGER);
    CREATE TABLE IF NOT EXISTS chunks (
        topic INTEGER, end_offset INTEGER, written_at INTEGER, key BLOB, tombstone INTEGER, data BLOB);
    CREATE UNIQUE INDEX IF NOT EXISTS chunks_in_order ON chunks (topic, end_offset);
    CREATE UNIQUE INDEX IF NOT EXISTS chunks_by_key ON chunks (topic, key) WHERE key IS NOT NULL;
    CREATE INDEX IF NOT EXISTS tombstones ON chunks (written_at) WHERE tombstone;
    CREATE TABLE IF NOT EXISTS positions (
        topic INTEGER, consumer TEXT, next_offset INTEGER, PRIMARY KEY (topic, consumer));";

struct TopicState {
    id: i64,
    compact: bool,
    /// Published once a write is durable.
    end: AtomicU64,
    /// By reader.
    bells: Mutex<HashMap<u64, Bell>>,
}

struct Shared {
    path: PathBuf,
    topics: RwLock<HashMap<Topic, Arc<TopicState>>>,
    writer: Writer,
    _lock: File,
}

impl Shared {
    fn topic(&self, name: &Topic) -> Result<Arc<TopicState>> {
        self.topics.read().get(name).cloned().with_context(|| format!("there is no topic {name}"))
    }

    fn position(&self, connection: &Connection, group: &str, topic: &Topic) -> Result<u64> {
        let offset: i64 = connection.query_row(
            "SELECT coalesce(max(next_offset), 0) FROM positions WHERE topic = ? AND consumer = ?",
            params![self.topic(topic)?.id, group],
            |row| row.get(0),
        )?;
        Ok(offset as u64)
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let connection =
        Connection::open(path).with_context(|| format!("opening {}", path.display()))?;
    connection.busy_timeout(Duration::from_secs(30))?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864")?;
    Ok(connection)
}

pub struct EmbeddedLog(Arc<Shared>);

impl EmbeddedLog {
    pub fn open(folder: &Path) -> Result<Self> {
        fs::create_dir_all(folder).with_context(|| format!("creating {}", folder.display()))?;
        let lock = File::create(folder.join("log.lock"))?;
        (lock.try_lock())
            .with_context(|| format!("another Bellwire is using {}", folder.display()))?;

        let path = folder.join("log.db");
        let mut connection = connect(&path)?;
        connection.execute_batch(
            "PRAGMA page_size = 16384; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL",
        )?;
        crate::format::migrate(&mut connection, STEPS)
            .with_context(|| format!("opening {}", path.display()))?;
        let writer = Writer::start(connection)?;
        Ok(Self(Arc::new(Shared { path, topics: RwLock::default(), writer, _lock: lock })))
    }
}

impl Log for EmbeddedLog {
    fn create(&self, topics: &[TopicSpec]) -> Result<Vec<u32>> {
        let mut connection = connect(&self.0.path)?;
        let transaction = connection.transaction()?;
        for spec in topics {
            let (id, end): (i64, i64) = transaction.query_row(
                "INSERT INTO topics (name, retention_ms, next_offset) VALUES (?1, ?2, 0)
                 ON CONFLICT DO UPDATE SET retention_ms = ?2 RETURNING id, next_offset",
                params![spec.name, spec.retention.map(|it| it.as_millis() as i64)],
                |row| row.try_into(),
            )?;
            let (compact, end) = (spec.compact, AtomicU64::new(end as u64));
            let state = TopicState { id, compact, end, bells: Mutex::default() };
            self.0.topics.write().entry(spec.name.clone()).or_insert(Arc::new(state));
        }
        transaction.commit()?;
        Ok(vec![1; topics.len()])
    }

    fn append(&self, records: Vec<Outgoing>) -> BoxFuture<'static, Result<Vec<u64>>> {
        let written = Write::of(&self.0, &records).and_then(|write| self.0.writer.submit(write));
        async move { written?.await? }.boxed()
    }

    fn barrier(&self, topic: &Topic, _partition: u32) -> BoxFuture<'static, Result<u64>> {
        std::future::ready(self.0.topic(topic).map(|it| it.end.load(Ordering::Acquire))).boxed()
    }

    fn bounds(&self, topic: &Topic, _partition: u32) -> Result<Range<u64>> {
        Ok(0..self.0.topic(topic)?.end.load(Ordering::Acquire))
    }

    fn offset_at(&self, topic: &Topic, _partition: u32, since: Millis) -> Result<u64> {
        let last_older: i64 = connect(&self.0.path)?.query_row(
            "SELECT coalesce((SELECT end_offset FROM chunks WHERE topic = ? AND written_at < ?
                              ORDER BY end_offset DESC LIMIT 1), 0)",
            [self.0.topic(topic)?.id, since.0],
            |row| row.get(0),
        )?;
        Ok(last_older as u64)
    }

    fn unread(&self, group: &str, topics: &[Topic], _partitions: u32) -> Result<Vec<Unread>> {
        let connection = connect(&self.0.path)?;
        let each = topics.iter().map(|topic| {
            let offsets = self.0.position(&connection, group, topic)?..self.bounds(topic, 0)?.end;
            Ok(Unread { topic: topic.clone(), partition: 0, offsets })
        });
        each.collect()
    }

    fn reader(&self, _: (Isolation, Prefetch), bell: Bell) -> Result<Box<dyn Reader>> {
        Ok(Box::new(EmbeddedReader::new(self.0.clone(), bell)?))
    }

    fn join(
        &self,
        group: &str,
        inputs: &[Topic],
        _: Prefetch,
        bell: Bell,
    ) -> Result<Box<dyn Member>> {
        let reader = EmbeddedReader::new(self.0.clone(), bell)?;
        Ok(Box::new(EmbeddedMember::join(reader, group, inputs)?))
    }
}
