//! Reads the embedded log, alone or as a group's only member.

use std::{
    collections::VecDeque,
    sync::{Arc, atomic::Ordering},
};

use anyhow::{Context, Result};
use bellwire_schemas::internal;
use foldhash::HashMap;
use rusqlite::{Connection, params};

use super::{Shared, TopicState, connect, writer::Write};
use crate::log::{
    Bell, Change, Committer, Member, Outgoing, Position, READ_BYTES, Reader, Record, Source, Topic,
};

struct Cursor {
    topic: Arc<TopicState>,
    reader: u64,
    /// Where the next query starts.
    fetched_to: u64,
    at_hand: VecDeque<(u64, Record)>,
}

impl Cursor {
    fn fetch(&mut self, connection: &Connection) -> Result<()> {
        let end = self.topic.end.load(Ordering::Acquire);
        if self.fetched_to >= end {
            return Ok(());
        }
        let mut query = connection.prepare_cached(
            "SELECT end_offset, data FROM chunks
             WHERE topic = ? AND end_offset > ? AND end_offset <= ? ORDER BY end_offset",
        )?;
        let mut rows = query.query(params![self.topic.id, self.fetched_to as i64, end as i64])?;
        let mut bytes = 0;
        while let Some(row) = rows.next()? {
            let chunk_end = row.get::<_, i64>(0)? as u64;
            let data = lz4_flex::block::decompress_size_prepended(row.get_ref(1)?.as_blob()?)?;
            let records: Vec<Record> = internal::decode(&data)?;
            let numbered = (chunk_end - records.len() as u64..).zip(records);
            self.at_hand.extend(numbered.filter(|(offset, _)| *offset >= self.fetched_to));
            self.fetched_to = chunk_end;
            bytes += data.len();
            if bytes >= READ_BYTES {
                return Ok(());
            }
        }
        self.fetched_to = end;
        Ok(())
    }
}

impl Drop for Cursor {
    fn drop(&mut self) {
        self.topic.bells.lock().remove(&self.reader);
    }
}

pub(super) struct EmbeddedReader {
    log: Arc<Shared>,
    connection: Connection,
    cursors: HashMap<Topic, Cursor>,
    bell: Bell,
}

impl EmbeddedReader {
    pub(super) fn new(log: Arc<Shared>, bell: Bell) -> Result<Self> {
        Ok(Self { connection: connect(&log.path)?, log, cursors: HashMap::default(), bell })
    }
}

impl Source for EmbeddedReader {
    fn read(&mut self, topic: &Topic, _: u32, most: usize) -> Result<Vec<(u64, Record)>> {
        let cursor = self.cursors.get_mut(topic).context("the topic is not being read")?;
        if cursor.at_hand.is_empty() {
            cursor.fetch(&self.connection)?;
        }
        Ok(cursor.at_hand.drain(..most.min(cursor.at_hand.len())).collect())
    }
}

impl Reader for EmbeddedReader {
    fn follow(&mut self, name: &Topic, _: u32, from: u64) -> Result<()> {
        let (topic, reader) = (self.log.topic(name)?, fastrand::u64(..));
        topic.bells.lock().insert(reader, self.bell.clone());
        let cursor = Cursor { topic, reader, fetched_to: from, at_hand: VecDeque::new() };
        self.cursors.insert(name.clone(), cursor);
        Ok(())
    }

    fn forget(&mut self, topic: &Topic, _: u32) -> Result<()> {
        self.cursors.remove(topic);
        Ok(())
    }

    fn position(&mut self, topic: &Topic, _: u32) -> Result<u64> {
        let cursor = self.cursors.get(topic).context("the topic is not being read")?;
        Ok(cursor.at_hand.front().map_or(cursor.fetched_to, |(offset, _)| *offset))
    }
}

pub(super) struct EmbeddedMember {
    reader: EmbeddedReader,
    committer: Arc<GroupWriter>,
    unannounced: Option<Vec<Position>>,
}

impl EmbeddedMember {
    pub(super) fn join(mut reader: EmbeddedReader, group: &str, inputs: &[Topic]) -> Result<Self> {
        let mut positions = Vec::new();
        for topic in inputs {
            let offset = reader.log.position(&reader.connection, group, topic)?;
            reader.follow(topic, 0, offset)?;
            positions.push(Position { topic: topic.clone(), partition: 0, offset });
        }
        let committer = Arc::new(GroupWriter { log: reader.log.clone(), group: group.to_owned() });
        Ok(Self { reader, committer, unannounced: Some(positions) })
    }
}

impl Source for EmbeddedMember {
    fn read(&mut self, topic: &Topic, partition: u32, most: usize) -> Result<Vec<(u64, Record)>> {
        self.reader.read(topic, partition, most)
    }
}

impl Member for EmbeddedMember {
    fn poll(&mut self) -> Result<Option<Change>> {
        Ok(self.unannounced.take().map(Change::Assigned))
    }

    fn release(&mut self) -> Result<()> {
        Ok(())
    }

    fn committer(&self) -> Arc<dyn Committer> {
        self.committer.clone()
    }
}

struct GroupWriter {
    log: Arc<Shared>,
    group: String,
}

impl Committer for GroupWriter {
    fn commit(&self, outputs: &[Outgoing], positions: &[Position]) -> Result<Option<Vec<u64>>> {
        let log = &self.log;
        let write = Write::of(log, outputs)?.with_positions(log, &self.group, positions)?;
        // A full disk rolls the write back, so the same commit can be made once there is room.
        let stored = log.writer.submit(write)?.blocking_recv()?;
        Ok(stored.inspect_err(|error| tracing::error!(%error, "cannot commit")).ok())
    }
}
