//! The one thread that writes. Whatever arrives during a sync shares the next one.

use std::{
    sync::{Arc, atomic::Ordering, mpsc},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, anyhow};
use bellwire_schemas::{Millis, internal};
use rusqlite::{Connection, params};
use tokio::sync::oneshot;

use super::{Shared, TopicState};
use crate::log::{Outgoing, Position, TOMBSTONES_KEPT};

const CHUNK_BYTES: usize = 256 << 10;
const TRIM_EVERY: Duration = Duration::from_secs(10);
/// A busy topic gains more chunks between trims than one trim deletes.
const TRIM_AGAIN: Duration = Duration::from_millis(100);
const MOST_TRIMMED: usize = 1000;

struct Chunk {
    topic: Arc<TopicState>,
    /// Each record's place in the caller's list.
    places: Vec<usize>,
    key: Option<Vec<u8>>,
    tombstone: bool,
    data: Vec<u8>,
}

/// Encoded on the caller's thread, so that the writer only writes.
#[derive(Default)]
pub(super) struct Write {
    chunks: Vec<Chunk>,
    records: usize,
    positions: Vec<(i64, String, u64)>,
}

impl Write {
    pub(super) fn of(log: &Shared, records: &[Outgoing]) -> Result<Self> {
        let mut places: Vec<_> = (0..records.len()).collect();
        places.sort_by_key(|place| &records[*place].topic);
        let mut chunks = Vec::new();
        for run in places.chunk_by(|a, b| records[*a].topic == records[*b].topic) {
            let topic = log.topic(&records[run[0]].topic)?;
            let mut bytes = 0;
            let parts = run.split_inclusive(|place| {
                bytes += records[*place].record.bytes().len();
                let full = topic.compact || bytes >= CHUNK_BYTES;
                bytes = if full { 0 } else { bytes };
                full
            });
            chunks.extend(parts.map(|part| {
                let contents: Vec<_> = part.iter().map(|place| &records[*place].record).collect();
                Chunk {
                    topic: topic.clone(),
                    places: part.to_vec(),
                    key: contents[0].key.clone().filter(|_| topic.compact),
                    tombstone: topic.compact && contents[0].value.is_none(),
                    data: lz4_flex::block::compress_prepend_size(&internal::encode(&contents)),
                }
            }));
        }
        Ok(Self { chunks, records: records.len(), positions: Vec::new() })
    }

    pub(super) fn with_positions(
        mut self,
        log: &Shared,
        group: &str,
        all: &[Position],
    ) -> Result<Self> {
        for position in all {
            self.positions.push((
                log.topic(&position.topic)?.id,
                group.to_owned(),
                position.offset,
            ));
        }
        Ok(self)
    }
}

type Answer = Result<Vec<u64>>;
type Job = (Write, oneshot::Sender<Answer>);

pub(super) struct Writer(mpsc::Sender<Job>);

impl Writer {
    pub(super) fn start(mut connection: Connection) -> Result<Self> {
        let (sender, jobs) = mpsc::channel::<Job>();
        thread::Builder::new().name("log-writer".into()).spawn(move || {
            let mut trim_at = Instant::now() + TRIM_EVERY;
            loop {
                match jobs.recv_timeout(trim_at.saturating_duration_since(Instant::now())) {
                    Ok(first) => {
                        answer(&mut connection, [first].into_iter().chain(jobs.try_iter()))
                    }
                    Err(mpsc::RecvTimeoutError::Timeout) => {}
                    Err(mpsc::RecvTimeoutError::Disconnected) => return,
                }
                if Instant::now() >= trim_at {
                    let is_behind = trim(&connection, Millis::now())
                        .inspect_err(|error| tracing::warn!(%error, "trimming the log"))
                        .unwrap_or(false);
                    trim_at = Instant::now() + if is_behind { TRIM_AGAIN } else { TRIM_EVERY };
                }
            }
        })?;
        Ok(Self(sender))
    }

    pub(super) fn submit(&self, write: Write) -> Result<oneshot::Receiver<Answer>> {
        let (done, answer) = oneshot::channel();
        self.0.send((write, done)).map_err(|_| anyhow!("the log is closed"))?;
        Ok(answer)
    }
}

fn answer(connection: &mut Connection, jobs: impl Iterator<Item = Job>) {
    let (writes, callers): (Vec<_>, Vec<_>) = jobs.take(4096).unzip();
    let mut stored = store(connection, &writes).map(Vec::into_iter);
    for caller in callers {
        let offsets = stored.as_mut().map(|each| each.next().unwrap_or_default());
        // The caller may have stopped waiting.
        let _ = caller.send(offsets.map_err(|error| anyhow!("writing the log: {error}")));
    }
}

fn store(connection: &mut Connection, writes: &[Write]) -> rusqlite::Result<Vec<Vec<u64>>> {
    let transaction = connection.transaction()?;
    let now = Millis::now().0;
    let mut ends: foldhash::HashMap<i64, (&TopicState, u64)> = Default::default();
    let mut answers = Vec::new();
    for write in writes {
        let mut offsets = vec![0; write.records];
        for Chunk { topic, places, key, tombstone, data } in &write.chunks {
            let (_, end) =
                ends.entry(topic.id).or_insert((topic, topic.end.load(Ordering::Acquire)));
            for place in places {
                offsets[*place] = *end;
                *end += 1;
            }
            transaction
                .prepare_cached("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?, ?, ?)")?
                .execute(params![topic.id, *end as i64, now, key, tombstone, data])?;
        }
        for (topic, group, offset) in &write.positions {
            transaction
                .prepare_cached("INSERT OR REPLACE INTO positions VALUES (?, ?, ?)")?
                .execute(params![topic, group, *offset as i64])?;
        }
        answers.push(offsets);
    }
    for (id, (_, end)) in &ends {
        transaction
            .prepare_cached("UPDATE topics SET next_offset = ? WHERE id = ?")?
            .execute(params![*end as i64, id])?;
    }
    transaction.commit()?;
    for (topic, end) in ends.into_values() {
        topic.end.store(end, Ordering::Release);
        topic.bells.lock().values().for_each(|bell| bell.ring());
    }
    Ok(answers)
}

/// Deletes a bounded number of chunks that are past their retention and that every group has read.
/// Says whether there may be more.
fn trim(connection: &Connection, now: Millis) -> rusqlite::Result<bool> {
    let topics: Vec<(i64, i64)> = connection
        .prepare_cached("SELECT id, retention_ms FROM topics WHERE retention_ms NOT NULL")?
        .query_map([], |row| row.try_into())?
        .collect::<Result<_, _>>()?;
    let (mut deleted, most) = (0, MOST_TRIMMED as i64);
    for (topic, retention) in topics {
        let oldest = "
            DELETE FROM chunks WHERE rowid IN (
                SELECT rowid FROM chunks WHERE topic = ?1 ORDER BY end_offset LIMIT ?3)
            AND written_at < ?2
            AND NOT EXISTS (SELECT 1 FROM positions WHERE topic = ?1 AND next_offset < end_offset)";
        deleted += connection.prepare_cached(oldest)?.execute([topic, now.0 - retention, most])?;
    }
    let tombstones = "DELETE FROM chunks WHERE rowid IN (
        SELECT rowid FROM chunks WHERE tombstone AND written_at < ? LIMIT ?)";
    let cutoff = now.0 - TOMBSTONES_KEPT.as_millis() as i64;
    deleted += connection.prepare_cached(tombstones)?.execute([cutoff, most])?;
    if deleted > 0 {
        // It gives back one page at each step.
        let mut vacuum = connection.prepare_cached("PRAGMA incremental_vacuum(4096)")?;
        let mut steps = vacuum.raw_query();
        while steps.next()?.is_some() {}
    }
    Ok(deleted >= MOST_TRIMMED)
}

#[cfg(test)]
mod tests {
    use futures_executor::block_on;

    use super::{super::connect, *};
    use crate::log::{Bell, EmbeddedLog, Log, Prefetch, Record, Topic, TopicSpec};

    const HOUR: Duration = Duration::from_secs(3600);

    /// Each record is a chunk of its own.
    fn filled(retention: Duration, records: usize) -> (EmbeddedLog, Topic, tempfile::TempDir) {
        let (folder, topic) = (tempfile::tempdir().unwrap(), Topic::from("events"));
        let log = EmbeddedLog::open(folder.path()).unwrap();
        let (name, retention) = (topic.clone(), Some(retention));
        log.create(&[TopicSpec { name, partitions: 1, compact: false, retention, public: false }])
            .unwrap();
        let writes = Vec::from_iter((0..records).map(|_| {
            let noise = std::iter::repeat_with(|| fastrand::u8(..)).take(2000).collect();
            let record = Record::new(None, Some(noise));
            log.append(vec![Outgoing { topic: topic.clone(), partition: 0, record }])
        }));
        writes.into_iter().for_each(|write| drop(block_on(write).unwrap()));
        (log, topic, folder)
    }

    fn ask(connection: &Connection, query: &str) -> i64 {
        connection.query_row(query, [], |row| row.get(0)).unwrap()
    }

    #[test]
    fn the_trim_spares_what_is_young_or_unread_and_gives_the_space_back() {
        let (log, topic, _folder) = filled(HOUR, 1500);
        let file = connect(&log.0.path).unwrap();
        let chunks = || ask(&file, "SELECT count(*) FROM chunks");
        let member = log
            .join("group", std::slice::from_ref(&topic), Prefetch::Little, Bell::default())
            .unwrap();
        member
            .committer()
            .commit(&[], &[Position { topic, partition: 0, offset: 1400 }])
            .unwrap()
            .unwrap();
        let pages = ask(&file, "PRAGMA page_count");

        assert_eq!((trim(&file, Millis::now()).unwrap(), chunks()), (false, 1500));
        let later = Millis::now() + 2 * HOUR;
        assert_eq!((trim(&file, later).unwrap(), chunks()), (true, 500));
        assert_eq!((trim(&file, later).unwrap(), chunks()), (false, 100));
        assert!(ask(&file, "PRAGMA page_count") < pages / 4);
    }

    #[test]
    fn a_running_log_trims_itself() {
        let (log, _, _folder) = filled(Duration::from_millis(1), 1500);
        let (file, began) = (connect(&log.0.path).unwrap(), Instant::now());
        while ask(&file, "SELECT count(*) FROM chunks") > 0 {
            assert!(began.elapsed() < 12 * TRIM_EVERY, "it is never trimmed");
            thread::sleep(TRIM_AGAIN);
        }
    }
}
