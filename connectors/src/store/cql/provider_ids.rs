//! Providers' ids on CQL. They share a few hundred partitions, so that writes and look-ups both go
//! many to a request.

use std::time::Duration;

use async_trait::async_trait;
use bellwire_schemas::{Digest, Reference, internal};
use foldhash::HashMap;
use futures_util::{StreamExt, TryStreamExt, stream};
use scylla::statement::prepared::PreparedStatement;

use super::{
    Batches, Cluster, Cql,
    book::{KEYS_PER_READ, READS_AT_ONCE},
};
use crate::store::provider_ids::{IdTable, kept_for};

pub const TABLE: &str = "provider_ids";
const BUCKETS: u32 = 240;

pub fn shape(retention: Duration) -> String {
    format!(
        "(bucket int, id blob, attempt blob, PRIMARY KEY (bucket, id))
         WITH default_time_to_live = {}
         AND compaction = {{'class': 'TimeWindowCompactionStrategy',
           'compaction_window_unit': 'DAYS', 'compaction_window_size': 1}}",
        kept_for(retention).as_secs()
    )
}

pub struct Statements {
    insert: PreparedStatement,
    select: PreparedStatement,
}

impl Statements {
    pub async fn prepare(cluster: &Cluster) -> anyhow::Result<Self> {
        let table = format!("{}.{TABLE}", cluster.keyspace);
        let insert =
            format!("INSERT INTO {table} (bucket, id, attempt) VALUES (?, ?, ?) USING TTL ?");
        let select = format!("SELECT id, attempt FROM {table} WHERE bucket = ? AND id IN ?");
        Ok(Self { insert: cluster.prepare(insert).await?, select: cluster.prepare(select).await? })
    }
}

pub fn bucket(key: &[u8; 16]) -> i32 {
    (u128::from_be_bytes(*key) as u32 % BUCKETS) as i32
}

#[async_trait]
impl IdTable for Cql {
    async fn put_ids(
        &self,
        entries: Vec<(Digest, Reference)>,
        keep: Duration,
    ) -> anyhow::Result<()> {
        let (ready, mut batches) = (self.ready().await?, Batches::default());
        for (Digest(key), reference) in entries {
            let body = internal::encode(&reference);
            let bytes = key.len() + body.len();
            batches.push(bucket(&key), (bucket(&key), key, body, keep.as_secs() as i32), bytes);
        }
        self.send(ready, &ready.provider_ids.insert, batches).await
    }

    async fn get_ids(&self, keys: Vec<Digest>) -> anyhow::Result<HashMap<Digest, Reference>> {
        let ready = self.ready().await?;
        let (session, select) = (&ready.cluster.session, &ready.provider_ids.select);
        let mut keys: Vec<_> = keys.into_iter().map(|key| key.0).collect();
        keys.sort_unstable_by_key(bucket);
        let buckets = keys.chunk_by(|one, next| bucket(one) == bucket(next));
        let reads: Vec<_> = (buckets.flat_map(|keys| keys.chunks(KEYS_PER_READ)))
            .map(|keys| session.execute_unpaged(select, (bucket(&keys[0]), keys)))
            .collect();
        let mut answers = stream::iter(reads).buffer_unordered(READS_AT_ONCE);
        let mut found = HashMap::default();
        while let Some(answer) = answers.try_next().await? {
            for row in answer.into_rows_result()?.rows::<(&[u8], &[u8])>()? {
                let (key, body) = row?;
                found.insert(Digest(key.try_into()?), internal::decode(body)?);
            }
        }
        Ok(found)
    }
}
