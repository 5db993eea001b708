//! The contact book on CQL. A card is a row, and a slot is a cell of one of its maps.
//!
//! The server keeps the cell with the later timestamp, and of two with the same the greater value.
//! With a version's tick as the timestamp, that is the order of versions, and needs no read.

use std::collections::BTreeMap;

use async_trait::async_trait;
use bellwire_schemas::{
    Digest,
    contact::{Card, Edit, Entry},
};
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::{deserialize::value::MapIterator, statement::prepared::PreparedStatement};

use super::{Batches, Cluster, Cql};
use crate::store::book::{Book, Shelf};

/// A bucket is the start of the key. There are few enough that 50,000 keys nearly fill a request to each, and enough that a partition stays
/// under ScyllaDB's warning at 100,000 rows for up to 50 million cards.
const BUCKET_BITS: u32 = 9;
/// ScyllaDB refuses a longer `IN` list by default.
pub const KEYS_PER_READ: usize = 100;
pub const READS_AT_ONCE: usize = 32;
/// What a statement takes besides its cells.
const STATEMENT_BYTES: usize = 64;

/// Members have a map of their own, so that one tombstone can forget any number of them.
pub const SHAPE: &str = "
    (bucket int, key blob, details map<blob, blob>, members map<blob, blob>,
     PRIMARY KEY (bucket, key))
    WITH compaction = {'class': 'LeveledCompactionStrategy'}";

type Key = [u8; 16];
type Cells = BTreeMap<Vec<u8>, Vec<u8>>;
type StoredCells<'a> = Option<MapIterator<'a, 'a, &'a [u8], &'a [u8]>>;

pub struct Statements {
    select: PreparedStatement,
    write: PreparedStatement,
    forget: PreparedStatement,
}

impl Statements {
    pub async fn prepare(cluster: &Cluster, shelf: Shelf) -> anyhow::Result<Self> {
        let table = format!("{}.{}", cluster.keyspace, shelf.table());
        let select =
            format!("SELECT key, details, members FROM {table} WHERE bucket = ? AND key IN ?");
        let write = format!(
            "UPDATE {table} USING TIMESTAMP ? SET details = details + ?, members = members + ?
             WHERE bucket = ? AND key = ?"
        );
        let forget =
            format!("DELETE members FROM {table} USING TIMESTAMP ? WHERE bucket = ? AND key = ?");
        Ok(Self {
            select: cluster.prepare(select).await?,
            write: cluster.prepare(write).await?,
            forget: cluster.prepare(forget).await?,
        })
    }
}

pub fn bucket(key: Digest) -> i32 {
    (u128::from_be_bytes(key.0) >> (u128::BITS - BUCKET_BITS)) as i32
}

#[async_trait]
impl Book for Cql {
    async fn cards(&self, shelf: Shelf, keys: Vec<Digest>) -> anyhow::Result<Vec<Card>> {
        let ready = self.ready().await?;
        let select = &ready.shelves[shelf as usize].select;
        let mut order: Vec<_> = (0..).zip(keys).map(|(at, key)| (bucket(key), key.0, at)).collect();
        order.sort_unstable();
        let mut cards = vec![Card::default(); order.len()];

        let buckets = order.chunk_by(|one, next| one.0 == next.0);
        let reads: Vec<_> = (buckets.flat_map(|bucket| bucket.chunks(KEYS_PER_READ)))
            .map(|wanted: &[(i32, Key, usize)]| async move {
                let mut keys: Vec<_> = wanted.iter().map(|(_, key, _)| *key).collect();
                keys.dedup();
                let found = ready.cluster.session.execute_unpaged(select, (wanted[0].0, keys));
                anyhow::Ok((wanted, found.await?.into_rows_result()?))
            })
            .collect();
        let mut answers = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        while let Some((wanted, found)) = answers.try_next().await? {
            for row in found.rows::<(&[u8], StoredCells, StoredCells)>()? {
                let (key, details, members) = row?;
                let first = wanted.partition_point(|(_, other, _)| other[..] < *key);
                let places = wanted[first..].iter().take_while(|(_, other, _)| other == key);
                for (_, _, place) in places {
                    for cell in [members.clone(), details.clone()].into_iter().flatten().flatten() {
                        let (slot, value) = cell?;
                        cards[*place].insert(Entry::decode(slot, value)?);
                    }
                }
            }
        }
        Ok(cards)
    }

    async fn edit(&self, shelf: Shelf, edits: Vec<(Digest, Edit)>) -> anyhow::Result<()> {
        let ready = self.ready().await?;
        let Statements { write, forget, .. } = &ready.shelves[shelf as usize];
        let (mut writes, mut forgets) = (Batches::default(), Batches::default());
        for (key, edit) in edits {
            let bucket = bucket(key);
            match edit {
                Edit::Write(entries) => {
                    let Some(tick) = entries.first().map(|it| it.version.tick()) else { continue };
                    let (mut cells, mut bytes) = (<[Cells; 2]>::default(), STATEMENT_BYTES);
                    for entry in entries {
                        let (slot, value) = entry.encode();
                        bytes += slot.len() + value.len();
                        cells[usize::from(entry.slot.is_member())].insert(slot, value);
                    }
                    let [details, members] = cells;
                    writes.push(bucket, (tick, details, members, bucket, key.0), bytes);
                }
                Edit::Forget(tick) => forgets.push(bucket, (tick, bucket, key.0), STATEMENT_BYTES),
            }
        }
        self.send(ready, write, writes).await?;
        self.send(ready, forget, forgets).await
    }
}
