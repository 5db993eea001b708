//! The store on ScyllaDB or Cassandra.
//!
//! A request costs the server about ten times what a row in a batch does. So owners share
//! partitions, a few hundred for each day, and a window of outcomes becomes one batch for each.

mod batches;
pub(super) mod book;
mod cluster;
#[cfg(test)]
mod format_tests;
mod provider_ids;

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use bellwire_schemas::{Millis, Report};
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use scylla::{
    client::session_builder::SessionBuilder,
    serialize::row::SerializeRow,
    statement::{
        batch::{Batch, BatchType},
        prepared::PreparedStatement,
    },
};
use tokio::sync::{OnceCell, Semaphore};

use super::{
    Shelf, StoreSettings,
    layout::{self, Entry, Index, Owner, Period, Place, Row},
    projection::Tables,
    settings::DAY,
};
use batches::Batches;
use cluster::Cluster;

/// Users are bucketed by the hash that picks their log partition, and the usual partition counts
/// divide this. So a worker with one partition in twelve writes to 20 buckets, not to all.
const BUCKETS_PER_DAY: u32 = 240;
const DAYS_READ_AT_ONCE: usize = 32;
const ROWS_PER_FETCH: i32 = 500;

/// The clustering key: the start of the owner's digest, the place, the start of the event's id.
type Position = [u8; 28];
const PLACE_BYTES: Range<usize> = 12..20;

/// Bucket, position, outcome and seconds to live.
type Insert = (i32, Position, Vec<u8>, i32);

pub struct Cql {
    settings: StoreSettings,
    builder: SessionBuilder,
    ready: OnceCell<Ready>,
    /// Shared by all callers and fair, so a small urgent window is not stuck behind a large one.
    write_slots: Semaphore,
}

struct Ready {
    cluster: Cluster,
    /// In the order of [`Index::ALL`].
    statements: Vec<Statements>,
    /// In the order of [`Shelf::ALL`].
    shelves: Vec<book::Statements>,
    provider_ids: provider_ids::Statements,
}

struct Statements {
    insert: PreparedStatement,
    select: PreparedStatement,
    delete: PreparedStatement,
}

impl Cql {
    pub fn open(settings: &StoreSettings) -> anyhow::Result<Arc<Self>> {
        let store = Arc::new(Self {
            settings: settings.clone(),
            builder: cluster::session_builder(settings)?,
            ready: OnceCell::new(),
            write_slots: Semaphore::new(settings.write_concurrency.get().into()),
        });
        let early = store.clone();
        tokio::spawn(async move {
            if let Err(error) = early.ready().await {
                tracing::warn!("the state store is unavailable for now: {error:#}");
            }
        });
        Ok(store)
    }

    /// Each call tries to connect until one has. From then on the driver reconnects by itself.
    async fn ready(&self) -> anyhow::Result<&Ready> {
        let connect = async || {
            let cluster = Cluster::reach(&self.builder, &self.settings).await?;
            cluster.set_up().await?;
            let mut statements = Vec::new();
            for index in Index::ALL {
                statements.push(Statements::prepare(&cluster, index).await?);
            }
            let mut shelves = Vec::new();
            for shelf in Shelf::ALL {
                shelves.push(book::Statements::prepare(&cluster, shelf).await?);
            }
            let provider_ids = provider_ids::Statements::prepare(&cluster).await?;
            Ok(Ready { cluster, statements, shelves, provider_ids })
        };
        self.ready.get_or_try_init(|| Box::pin(connect())).await
    }

    async fn send<Values: SerializeRow + Send + Sync>(
        &self,
        ready: &Ready,
        statement: &PreparedStatement,
        batches: Batches<Values>,
    ) -> anyhow::Result<()> {
        let send = |rows: Vec<Values>| async move {
            let _slot = self.write_slots.acquire().await?;
            let statements = vec![statement.clone().into(); rows.len()];
            let mut batch = Batch::new_with_statements(BatchType::Unlogged, statements);
            batch.set_is_idempotent(true);
            ready.cluster.session.batch(&batch, rows).await?;
            Ok(())
        };
        let at_once = usize::from(self.settings.write_concurrency.get());
        stream::iter(batches.finish()).map(Ok).try_for_each_concurrent(at_once, send).await
    }
}

pub async fn check(settings: &StoreSettings) -> anyhow::Result<String> {
    Cluster::reach(&cluster::session_builder(settings)?, settings).await?.describe().await
}

impl Statements {
    async fn prepare(cluster: &Cluster, index: Index) -> anyhow::Result<Self> {
        let table = format!("{}.{}", cluster.keyspace, cluster::table(index));
        let insert =
            format!("INSERT INTO {table} (bucket, position, outcome) VALUES (?, ?, ?) USING TTL ?");
        let select = format!(
            "SELECT position, outcome FROM {table}
             WHERE bucket = ? AND position >= ? AND position < ? LIMIT ?"
        );
        let delete = format!("DELETE FROM {table} WHERE bucket = ? AND position = ?");
        let (insert, delete) = (cluster.prepare(insert).await?, cluster.prepare(delete).await?);
        let mut select = cluster.prepare(select).await?;
        select.set_page_size(ROWS_PER_FETCH);
        Ok(Self { insert, select, delete })
    }
}

#[async_trait]
impl Tables for Cql {
    async fn write(&self, reports: Arc<[Report]>, period: Period) -> anyhow::Result<()> {
        let ready = self.ready().await?;
        let inserts = tokio::task::spawn_blocking(move || inserts(&reports, period)).await?;
        let each = ready.statements.iter().zip(inserts);
        try_join_all(each.map(|(it, batches)| self.send(ready, &it.insert, batches))).await?;
        Ok(())
    }

    async fn remove(&self, reports: Arc<[Report]>, period: Period) -> anyhow::Result<()> {
        let ready = self.ready().await?;
        let mut deletes = Index::ALL.map(|_| Batches::default());
        for entry in layout::entries(&reports, period).filter(|it| it.outcome.user.is_some()) {
            for (index, bucket, position) in rows(&entry) {
                deletes[index as usize].push(bucket, (bucket, position), size_of::<Position>());
            }
        }
        // A user's rows go last, since it is by them that a second try finds the others.
        for (statements, batches) in ready.statements.iter().zip(deletes) {
            self.send(ready, &statements.delete, batches).await?;
        }
        Ok(())
    }

    async fn scan(
        &self,
        owner: Owner,
        places: Range<Place>,
        most: usize,
    ) -> anyhow::Result<Vec<Row>> {
        let Ready { cluster, statements, .. } = self.ready().await?;
        let mut days: Vec<_> =
            (day(places.start.taken_at())..=day(places.end.taken_at())).collect();
        if owner.index == Index::ByUser {
            days.reverse();
        }
        let [from, to] = [places.start, places.end].map(|place| position(owner, place, [0; 8]));
        let read_day = |day| async move {
            let select = statements[owner.index as usize].select.clone();
            let values = (bucket(owner, day), from, to, most as i32);
            let pages = cluster.session.execute_iter(select, values).await?;
            anyhow::Ok(pages.rows_stream::<(Vec<u8>, Vec<u8>)>()?.err_into::<anyhow::Error>())
        };
        let rows = stream::iter(days).map(read_day).buffered(DAYS_READ_AT_ONCE).try_flatten();
        let decode = |(position, body): (Vec<u8>, Vec<u8>)| {
            let place = position.get(PLACE_BYTES).unwrap_or_default().try_into()?;
            Row::decode(Place(i64::from_be_bytes(place)), &body)
        };
        rows.take(most).map(|row| decode(row?)).boxed().try_collect().await
    }

    async fn ping(&self) -> anyhow::Result<()> {
        self.ready().await?.cluster.check_format().await
    }
}

fn day(time: Millis) -> i32 {
    (time.0 / DAY.as_millis() as i64) as i32
}

fn bucket(owner: Owner, day: i32) -> i32 {
    day * BUCKETS_PER_DAY as i32 + (owner.spread % BUCKETS_PER_DAY) as i32
}

fn position(owner: Owner, place: Place, event: [u8; 8]) -> Position {
    let mut position = Position::default();
    position[..PLACE_BYTES.start].copy_from_slice(&owner.digest.0[..PLACE_BYTES.start]);
    position[PLACE_BYTES].copy_from_slice(&place.0.to_be_bytes());
    position[PLACE_BYTES.end..].copy_from_slice(&event);
    position
}

/// The table, bucket and position of each of an outcome's rows.
fn rows(entry: &Entry) -> impl Iterator<Item = (Index, i32, Position)> {
    let event_id = entry.outcome.event_id(entry.subject);
    let event = std::array::from_fn(|at| event_id.0[at]);
    entry.filed_under().map(move |(owner, place)| {
        (owner.index, bucket(owner, day(place.taken_at())), position(owner, place, event))
    })
}

/// In the order of [`Index::ALL`].
fn inserts(reports: &[Report], period: Period) -> [Batches<Insert>; 2] {
    let mut inserts = Index::ALL.map(|_| Batches::default());
    for entry in layout::entries(reports, period) {
        // Never zero, which would mean for ever.
        let left = entry.subject.taken_at.min(period.now + DAY).since(period.start);
        let seconds = left.as_secs() as i32 + 1;
        let body = entry.body();
        for (index, bucket, position) in rows(&entry) {
            let (row, bytes) = ((bucket, position, body.clone(), seconds), body.len());
            inserts[index as usize].push(bucket, row, size_of::<Position>() + bytes);
        }
    }
    inserts
}
