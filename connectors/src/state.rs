//! A partition's state on local disk: a cache of its changelog, complete up to a checkpoint.
//!
//! One SQLite transaction stays open from checkpoint to checkpoint, so dropping the file undoes
//! whatever the log may not have, and the page cache absorbs random writes.

use std::{
    cell::Cell,
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail};
use bellwire_schemas::{Digest, Millis};
use rusqlite::{Connection, OptionalExtension, params};

use crate::format::migrate;

const STEPS: &[&str] = &["
    CREATE TABLE IF NOT EXISTS entries (key BLOB PRIMARY KEY, value BLOB);
    CREATE TABLE IF NOT EXISTS seen (digest BLOB PRIMARY KEY, until INTEGER) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS checkpoint (id INTEGER PRIMARY KEY, next_offset, at);"];

/// For all of a stage's partitions together.
const CACHE_BYTES: usize = 4 << 20;
/// Looking for repeats reads all over the file, where other work reads near its ends. Only a flood
/// gets this much: a trickle would take hours to fill it, and gain nothing.
const FLOOD_CACHE_BYTES: usize = 48 << 20;
/// Digests between two checkpoints, likewise for all partitions.
const FLOOD: usize = 100_000;

/// A folder of state files that no other process is using.
pub struct StateFolder {
    path: PathBuf,
    _lock: File,
}

impl StateFolder {
    /// Workers on one machine may share `parent`: each takes the first free slot in it.
    pub fn claim(parent: &Path) -> Result<Self> {
        for slot in 0..1024 {
            let path = parent.join(slot.to_string());
            fs::create_dir_all(&path).with_context(|| format!("creating {}", path.display()))?;
            let lock = File::create(path.join("lock"))?;
            if lock.try_lock().is_ok() {
                return Ok(Self { path, _lock: lock });
            }
        }
        bail!("cannot lock any folder in {}", parent.display())
    }

    /// The file is one of a stage's `partitions`.
    pub fn open(&self, name: &str, partitions: u32) -> Result<StateFile> {
        let path = self.path.join(format!("{name}.db"));
        let opened = Connection::open(&path).map_err(Into::into);
        (opened.and_then(|connection| StateFile::new(connection, partitions)))
            .with_context(|| format!("{} is a cache, and may be deleted", path.display()))
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Checkpoint {
    /// The first offset of the changelog that the file lacks.
    pub offset: u64,
    pub at: Millis,
}

pub struct StateFile {
    connection: Connection,
    partitions: usize,
    /// Since the checkpoint.
    sightings: Cell<usize>,
}

impl StateFile {
    pub fn in_memory() -> Result<Self> {
        Self::new(Connection::open_in_memory()?, 1)
    }

    fn new(mut connection: Connection, partitions: u32) -> Result<Self> {
        connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; PRAGMA journal_mode = WAL;
             PRAGMA journal_size_limit = 16777216;",
        )?;
        migrate(&mut connection, STEPS)?;
        connection.execute_batch("BEGIN")?;
        let file = Self { connection, partitions: partitions as usize, sightings: Cell::new(0) };
        file.set_cache(CACHE_BYTES).map(|()| file)
    }

    fn set_cache(&self, bytes: usize) -> Result<()> {
        let kibibytes = (bytes / self.partitions) as i64 >> 10;
        Ok(self.connection.pragma_update(None, "cache_size", -kibibytes)?)
    }

    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let found =
            self.connection.query_row("SELECT next_offset, at FROM checkpoint", [], |row| {
                Ok(Checkpoint { offset: row.get::<_, i64>(0)? as u64, at: Millis(row.get(1)?) })
            });
        Ok(found.optional()?.unwrap_or_default())
    }

    pub fn save(&self, checkpoint: Checkpoint) -> Result<()> {
        let values = [checkpoint.offset as i64, checkpoint.at.0];
        self.connection.execute("INSERT OR REPLACE INTO checkpoint VALUES (0, ?, ?)", values)?;
        self.connection.execute_batch("COMMIT; BEGIN")?;
        if self.sightings.take() < FLOOD / self.partitions {
            self.set_cache(CACHE_BYTES)
        } else {
            Ok(())
        }
    }

    pub fn clear(&self) -> Result<()> {
        Ok(self
            .connection
            .execute_batch("DELETE FROM entries; DELETE FROM seen; DELETE FROM checkpoint")?)
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut query =
            self.connection.prepare_cached("SELECT value FROM entries WHERE key = ?")?;
        Ok(query.query_row([key], |row| row.get(0)).optional()?)
    }

    /// `None` deletes.
    pub fn set(&self, key: &[u8], value: Option<&[u8]>) -> Result<()> {
        match value {
            Some(value) => {
                (self.connection.prepare_cached("INSERT OR REPLACE INTO entries VALUES (?, ?)")?)
                    .execute([key, value])?
            }
            None => self
                .connection
                .prepare_cached("DELETE FROM entries WHERE key = ?")?
                .execute([key])?,
        };
        Ok(())
    }

    /// The lowest key that is above `after` and starts with `prefix`.
    pub fn next_key(&self, prefix: &[u8], after: &[u8]) -> Result<Option<Vec<u8>>> {
        let mut query = self
            .connection
            .prepare_cached("SELECT key FROM entries WHERE key > ? ORDER BY key LIMIT 1")?;
        let key: Option<Vec<u8>> = query.query_row([after], |row| row.get(0)).optional()?;
        Ok(key.filter(|key| key.starts_with(prefix)))
    }

    /// Remembers the digest, unless it is already remembered beyond `now`. Says whether it did.
    pub fn see(&self, digest: Digest, until: Millis, now: Millis) -> Result<bool> {
        if self.sightings.replace(self.sightings.get() + 1) == FLOOD / self.partitions {
            self.set_cache(FLOOD_CACHE_BYTES)?;
        }
        let mut upsert = self.connection.prepare_cached(
            "INSERT INTO seen VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = ?2 WHERE until <= ?3",
        )?;
        Ok(upsert.execute(params![digest.0, until.0, now.0])? == 1)
    }

    /// Those remembered beyond `now` that differ from the digest in the last byte at most.
    pub fn seen_near(&self, digest: Digest, now: Millis) -> Result<Vec<(Digest, Millis)>> {
        let (mut first, mut last) = (digest.0, digest.0);
        (first[15], last[15]) = (0, u8::MAX);
        let mut query = self.connection.prepare_cached(
            "SELECT digest, until FROM seen WHERE digest BETWEEN ? AND ? AND until > ?",
        )?;
        let rows = query.query_map(params![first, last, now.0], |row| {
            Ok((Digest(row.get(0)?), Millis(row.get(1)?)))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Forgets the digest, unless it has since been remembered for longer.
    pub fn unsee(&self, digest: Digest, until: Millis) -> Result<()> {
        let mut delete =
            self.connection.prepare_cached("DELETE FROM seen WHERE digest = ? AND until <= ?")?;
        delete.execute(params![digest.0, until.0])?;
        Ok(())
    }
}
