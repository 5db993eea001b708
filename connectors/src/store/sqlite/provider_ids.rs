//! Providers' ids in the embedded store. As with outcomes, rows are appended and indexed within
//! segments, here of a fixed size.

use std::time::Duration;

use async_trait::async_trait;
use bellwire_schemas::{Digest, Millis, Reference, internal};
use foldhash::HashMap;
use rusqlite::{Connection, OptionalExtension, Transaction, params};

use super::{SEGMENT_ROWS, Sqlite};
use crate::store::provider_ids::IdTable;

fn short(key: Digest) -> i64 {
    u128::from_be_bytes(key.0) as i64
}

/// The first and the last of `attempts`, or an empty range.
fn held(connection: &Connection) -> rusqlite::Result<(i64, i64)> {
    let query = "SELECT coalesce((SELECT min(id) FROM attempts), 0),
                        coalesce((SELECT max(id) FROM attempts), -1)";
    connection.prepare_cached(query)?.query_row([], |row| row.try_into())
}

#[async_trait]
impl IdTable for Sqlite {
    async fn put_ids(
        &self,
        mut entries: Vec<(Digest, Reference)>,
        keep: Duration,
    ) -> anyhow::Result<()> {
        let until = Millis::now() + keep;
        self.database
            .transact(move |to| {
                entries.sort_unstable_by_key(|(key, _)| short(*key));
                let mut add_attempt = to.prepare_cached("INSERT INTO attempts VALUES (?, ?, ?)")?;
                let mut add_key =
                    to.prepare_cached("REPLACE INTO provider_ids VALUES (?, ?, ?)")?;
                for ((key, reference), id) in entries.iter().zip(held(to)?.1 + 1..) {
                    add_attempt.execute(params![id, until.0, internal::encode(reference)])?;
                    add_key.execute([id / SEGMENT_ROWS, short(*key), id])?;
                }
                Ok(())
            })
            .await
    }

    async fn get_ids(&self, mut keys: Vec<Digest>) -> anyhow::Result<HashMap<Digest, Reference>> {
        self.database
            .read(move |connection| {
                let snapshot = connection.transaction()?;
                let mut probe = snapshot.prepare_cached(
                    "SELECT body FROM provider_ids CROSS JOIN attempts ON attempts.id = attempt
                 WHERE segment = ? AND key = ?",
                )?;
                let (mut found, (first, last)) = (HashMap::default(), held(&snapshot)?);
                keys.sort_unstable_by_key(|key| short(*key));
                // Most callbacks are about the newest messages.
                for segment in (first / SEGMENT_ROWS..=last / SEGMENT_ROWS).rev() {
                    for key in &keys {
                        let body = probe.query_row([segment, short(*key)], |row| row.get(0));
                        if let Some::<Vec<u8>>(body) = body.optional()? {
                            found.insert(*key, internal::decode(&body)?);
                        }
                    }
                    keys.retain(|key| !found.contains_key(key));
                }
                Ok(found)
            })
            .await
    }
}

/// Removes what has lapsed of the oldest segment. Says whether there was any.
pub fn trim(from: &Transaction, now: Millis) -> rusqlite::Result<bool> {
    let (first, _) = held(from)?;
    let (segment, end) = (first / SEGMENT_ROWS, (first / SEGMENT_ROWS + 1) * SEGMENT_ROWS);
    let lapsed = "DELETE FROM attempts WHERE id < ? AND kept_until < ?";
    if from.execute(lapsed, [end, now.0])? == 0 {
        return Ok(false);
    }
    let orphans = "DELETE FROM provider_ids WHERE segment = ?
                   AND NOT EXISTS (SELECT 1 FROM attempts WHERE id = attempt)";
    from.execute(orphans, [segment]).map(|_| true)
}
