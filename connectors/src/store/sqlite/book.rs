//! The embedded contact book. It has a file of its own, so that an update never waits for a
//! window of outcomes.

use std::path::Path;

use async_trait::async_trait;
use bellwire_schemas::{
    Digest,
    contact::{Card, Edit, Entry},
};
use rusqlite::{Transaction, params};

use super::database::{Database, Layout};
use crate::store::book::{Book, Shelf};

pub const LAYOUT: Layout = Layout { file: "contacts.db", secure_delete: "ON", steps: &[TABLES] };

/// One for each [`Shelf`]. `member_tick` is null in the slots that are never forgotten.
const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS contacts (
        key BLOB, slot BLOB, member_tick INTEGER, value BLOB NOT NULL, PRIMARY KEY (key, slot)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS device_claims (
        key BLOB, slot BLOB, member_tick INTEGER, value BLOB NOT NULL, PRIMARY KEY (key, slot)
    ) WITHOUT ROWID;";

pub struct SqliteBook(Database);

impl SqliteBook {
    pub async fn open(data_dir: &Path) -> anyhow::Result<Self> {
        Ok(Self(Database::open(data_dir, &LAYOUT).await?))
    }
}

#[async_trait]
impl Book for SqliteBook {
    async fn cards(&self, shelf: Shelf, keys: Vec<Digest>) -> anyhow::Result<Vec<Card>> {
        let select = format!("SELECT slot, value FROM {} WHERE key = ?", shelf.table());
        let read = move |connection: &mut rusqlite::Connection| {
            // One snapshot for all, and each page visited once.
            let snapshot = connection.transaction()?;
            let mut select = snapshot.prepare_cached(&select)?;
            let mut order: Vec<_> = (0..keys.len()).collect();
            order.sort_unstable_by_key(|index| keys[*index]);
            let mut cards = vec![Card::default(); keys.len()];
            for index in order {
                let mut rows = select.query([keys[index].0])?;
                while let Some(row) = rows.next()? {
                    let (slot, value) = (row.get_ref(0)?.as_blob()?, row.get_ref(1)?.as_blob()?);
                    cards[index].insert(Entry::decode(slot, value)?);
                }
            }
            Ok(cards)
        };
        self.0.read(read).await
    }

    async fn edit(&self, shelf: Shelf, edits: Vec<(Digest, Edit)>) -> anyhow::Result<()> {
        self.0.transact(move |within| apply(within, shelf.table(), edits)).await
    }
}

fn apply(within: &Transaction, table: &str, mut edits: Vec<(Digest, Edit)>) -> anyhow::Result<()> {
    let mut write = within.prepare_cached(&format!(
        "INSERT INTO {table} VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET member_tick = ?3, value = ?4 WHERE value < ?4"
    ))?;
    let mut forget = within
        .prepare_cached(&format!("DELETE FROM {table} WHERE key = ? AND member_tick <= ?"))?;
    edits.sort_by_key(|(key, _)| *key);
    for (key, edit) in edits {
        match edit {
            Edit::Write(entries) => {
                for entry in entries {
                    let (slot, value) = entry.encode();
                    let tick = entry.slot.is_member().then(|| entry.version.tick());
                    write.execute(params![key.0, slot, tick, value])?;
                }
            }
            Edit::Forget(tick) => drop(forget.execute(params![key.0, tick])?),
        }
    }
    Ok(())
}
