//! The embedded store.
//!
//! In one index over all users, each outcome would dirty a page of its own. So outcomes are
//! appended, and indexed within *segments*: a write touches only the last segment's few megabytes
//! however large the file is, and a look-up probes each segment once.

mod book;
mod database;
mod provider_ids;

use std::{
    ops::Range,
    path::Path,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::Context;
use async_trait::async_trait;
use bellwire_schemas::{Millis, Report};
use foldhash::HashSet;
use rusqlite::{OptionalExtension, Transaction, params};
use tokio::task::spawn_blocking;

pub use self::book::SqliteBook;
use self::database::{Database, Layout, reader};
use super::{
    layout::{self, Entry, Owner, Period, Place, Row},
    projection::Tables,
};

pub const FILE: &str = "store.db";
/// Larger segments make writes dearer, and smaller ones look-ups.
pub const SEGMENT_ROWS: i64 = 65_536;
/// A quiet store closes segments by age instead, since only whole ones are trimmed.
const SEGMENTS_PER_RETENTION: u32 = 30;

const LAYOUT: Layout = Layout { file: FILE, secure_delete: "FAST", steps: &[TABLES] };

const TABLES: &str = "
    CREATE TABLE IF NOT EXISTS outcomes (id INTEGER PRIMARY KEY, body BLOB NOT NULL);
    CREATE TABLE IF NOT EXISTS lookup (
        owner INTEGER, place INTEGER, outcome INTEGER, PRIMARY KEY (owner, place, outcome)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS segments (
        id INTEGER PRIMARY KEY, opened_at INTEGER NOT NULL, newest_message INTEGER NOT NULL,
        first_outcome INTEGER NOT NULL, next_outcome INTEGER NOT NULL
    );
    CREATE TABLE IF NOT EXISTS attempts (
        id INTEGER PRIMARY KEY, kept_until INTEGER NOT NULL, body BLOB NOT NULL
    );
    CREATE TABLE IF NOT EXISTS provider_ids (
        segment INTEGER, key INTEGER, attempt INTEGER NOT NULL, PRIMARY KEY (segment, key)
    ) WITHOUT ROWID;";

/// `lookup.owner` is the segment's id, then this many bits of the owner's digest.
const OWNER_BITS: u32 = 40;

pub struct Sqlite {
    database: Database,
    segment_age: Duration,
}

impl Sqlite {
    pub async fn open(data_dir: &Path, retention: Duration) -> anyhow::Result<Arc<Self>> {
        let database = Database::open(data_dir, &LAYOUT).await?;
        let store = Arc::new(Self { database, segment_age: retention / SEGMENTS_PER_RETENTION });
        tokio::spawn(keep_trimmed(Arc::downgrade(&store), retention));
        Ok(store)
    }
}

pub async fn check(data_dir: &Path) -> anyhow::Result<String> {
    let files = [LAYOUT, book::LAYOUT].map(|layout| (data_dir.join(layout.file), layout));
    spawn_blocking(move || {
        let mut found = false;
        for (path, layout) in &files {
            if path.try_exists()? {
                found = true;
                let checked =
                    reader(path).map_err(Into::into).and_then(|it| layout.check_format(&it));
                checked.with_context(|| format!("cannot read the store {}", path.display()))?;
            }
        }
        let path = files[0].0.display();
        Ok(match found {
            true => format!("embedded, in {path}"),
            false => format!("embedded; {path} will be created"),
        })
    })
    .await?
}

#[async_trait]
impl Tables for Sqlite {
    async fn write(&self, reports: Arc<[Report]>, period: Period) -> anyhow::Result<()> {
        let segment_age = self.segment_age;
        self.database.transact(move |to| Ok(append(to, &reports, period, segment_age)?)).await
    }

    async fn remove(&self, reports: Arc<[Report]>, period: Period) -> anyhow::Result<()> {
        self.database.transact(move |from| remove(from, &reports, period)).await
    }

    async fn scan(
        &self,
        owner: Owner,
        places: Range<Place>,
        most: usize,
    ) -> anyhow::Result<Vec<Row>> {
        let order = owner.index.order();
        // CROSS JOIN fixes the order of the loops: one probe for each segment.
        let query = format!(
            "SELECT place, body FROM (
                 SELECT place, outcome FROM segments CROSS JOIN lookup
                 WHERE owner = (segments.id << {OWNER_BITS} | ?1) AND place >= ?2 AND place < ?3
                 ORDER BY place {order} LIMIT ?4
             ) CROSS JOIN outcomes ON outcomes.id = outcome ORDER BY place {order}"
        );
        self.database
            .read(move |connection| {
                let values = [owner_bits(owner), places.start.0, places.end.0, most as i64];
                let decode = |row: &rusqlite::Row| {
                    Row::decode(Place(row.get(0)?), row.get_ref(1)?.as_blob()?)
                };
                connection.prepare_cached(&query)?.query_and_then(values, decode)?.collect()
            })
            .await
    }

    async fn ping(&self) -> anyhow::Result<()> {
        self.database.read(|connection| LAYOUT.check_format(connection)).await
    }
}

/// The top bit tells an id from a user.
fn owner_bits(owner: Owner) -> i64 {
    let hash = u128::from_be_bytes(owner.digest.0) >> (128 - (OWNER_BITS - 1));
    (owner.index as i64) << (OWNER_BITS - 1) | hash as i64
}

struct Segment {
    id: i64,
    opened_at: Millis,
    newest_message: Millis,
    outcomes: Range<i64>,
}

impl Segment {
    fn find(within: &Transaction, clause: &str, value: i64) -> rusqlite::Result<Option<Self>> {
        let query = format!("SELECT * FROM segments {clause}");
        let read = |row: &rusqlite::Row| {
            let (id, opened_at, newest, first, next) = row.try_into()?;
            let (opened_at, newest_message) = (Millis(opened_at), Millis(newest));
            Ok(Self { id, opened_at, newest_message, outcomes: first..next })
        };
        within.prepare_cached(&query)?.query_row([value], read).optional()
    }

    fn for_writing(within: &Transaction, now: Millis, age: Duration) -> rusqlite::Result<Self> {
        let (id, next) = match Self::find(within, "ORDER BY id DESC LIMIT ?", 1)? {
            Some(last) if last.has_room() && now < last.opened_at + age => return Ok(last),
            Some(last) => (last.id + 1, last.outcomes.end),
            None => (0, 0),
        };
        Ok(Self { id, opened_at: now, newest_message: Millis(0), outcomes: next..next })
    }

    fn has_room(&self) -> bool {
        self.outcomes.end - self.outcomes.start < SEGMENT_ROWS
    }
}

fn append(
    to: &Transaction,
    reports: &[Report],
    period: Period,
    segment_age: Duration,
) -> rusqlite::Result<()> {
    let mut entries = layout::entries(reports, period).peekable();
    let mut add_outcome = to.prepare_cached("INSERT INTO outcomes VALUES (?, ?)")?;
    let mut add_key = to.prepare_cached("INSERT INTO lookup VALUES (?, ?, ?)")?;
    while entries.peek().is_some() {
        let mut segment = Segment::for_writing(to, period.now, segment_age)?;
        let mut keys = Vec::new();
        while segment.has_room()
            && let Some(entry) = entries.next()
        {
            let id = segment.outcomes.end;
            add_outcome.execute(params![id, entry.body()])?;
            for (owner, place) in entry.filed_under() {
                keys.push([segment.id << OWNER_BITS | owner_bits(owner), place.0, id]);
            }
            segment.outcomes.end += 1;
            // One message dated in the future must not keep its whole segment alive.
            let taken_at = entry.subject.taken_at.min(period.now);
            segment.newest_message = segment.newest_message.max(taken_at);
        }
        keys.sort_unstable_by_key(|key| key[0]);
        for key in keys {
            add_key.execute(key)?;
        }
        let Segment { id, opened_at, newest_message, outcomes } = segment;
        to.prepare_cached("REPLACE INTO segments VALUES (?, ?, ?, ?, ?)")?.execute([
            id,
            opened_at.0,
            newest_message.0,
            outcomes.start,
            outcomes.end,
        ])?;
    }
    Ok(())
}

/// Takes out all that each user has of each notification.
fn remove(from: &Transaction, reports: &[Report], period: Period) -> anyhow::Result<()> {
    let mut find = from.prepare_cached(&format!(
        "SELECT segments.id, outcome, body FROM segments CROSS JOIN lookup CROSS JOIN outcomes
         WHERE owner = (segments.id << {OWNER_BITS} | ?) AND place = ? AND outcomes.id = outcome"
    ))?;
    let mut drop_key =
        from.prepare_cached("DELETE FROM lookup WHERE owner = ? AND place = ? AND outcome = ?")?;
    let mut drop_outcome = from.prepare_cached("DELETE FROM outcomes WHERE id = ?")?;
    let mut visited = HashSet::default();
    for entry in layout::entries(reports, period) {
        let Some((owner, place)) = entry.in_history() else { continue };
        if !visited.insert((owner.digest, place)) {
            continue;
        }
        let rows = find.query_map([owner_bits(owner), place.0], |row| row.try_into())?;
        for (segment, id, body) in rows.collect::<Result<Vec<(i64, i64, Vec<u8>)>, _>>()? {
            let Row { subject, outcome, .. } = Row::decode(place, &body)?;
            if outcome.user == entry.outcome.user {
                for (owner, place) in Entry::new(&subject, &outcome).filed_under() {
                    drop_key.execute([segment << OWNER_BITS | owner_bits(owner), place.0, id])?;
                }
                drop_outcome.execute([id])?;
            }
        }
    }
    Ok(())
}

/// Removes a segment at a time, so that writes get their turn in between.
async fn keep_trimmed(store: Weak<Sqlite>, retention: Duration) {
    let pause = retention.min(Duration::from_secs(60));
    while let Some(store) = store.upgrade() {
        let Period { start, now } = Period::ending_now(retention);
        let trim =
            move |from: &Transaction| Ok(trim_one(from, start)? || provider_ids::trim(from, now)?);
        match store.database.transact(trim).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!("cannot trim the store: {error:#}"),
        }
        drop(store);
        tokio::time::sleep(pause).await;
    }
}

fn trim_one(from: &Transaction, start: Millis) -> rusqlite::Result<bool> {
    let Some(Segment { id, outcomes, .. }) =
        Segment::find(from, "WHERE newest_message < ? LIMIT 1", start.0)?
    else {
        return Ok(false);
    };
    let owners = [id << OWNER_BITS, (id + 1) << OWNER_BITS];
    from.execute("DELETE FROM lookup WHERE owner >= ? AND owner < ?", owners)?;
    from.execute("DELETE FROM outcomes WHERE id >= ? AND id < ?", [outcomes.start, outcomes.end])?;
    from.execute("DELETE FROM segments WHERE id = ?", [id])?;
    Ok(true)
}
