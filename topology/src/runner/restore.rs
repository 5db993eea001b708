//! Brings newly assigned partitions up to the end of their changelogs, a little at a time, so that
//! the others carry on.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::{
    log::{Bell, Isolation, Position, Prefetch, Reader, TOMBSTONES_KEPT, Topic},
    state::StateFile,
};
use bellwire_schemas::Millis;

use super::{Layout, Space, State, desk::Partition, seen};
use crate::{
    plant::{Plant, uptime},
    topics,
};

/// For so long at most, restoring holds up the partitions that are at work.
const LONGEST_TURN: Duration = Duration::from_millis(100);

struct Restoring {
    file: StateFile,
    positions: Vec<u64>,
    reached: u64,
    /// Past any transaction that was open at the start, since one may yet commit.
    end: u64,
    following: bool,
}

pub(super) struct Restorer {
    plant: Arc<Plant>,
    layout: Layout,
    changelog: Topic,
    bell: Bell,
    reader: Option<Box<dyn Reader>>,
    partitions: BTreeMap<u32, Restoring>,
    turn_ended: Duration,
}

impl Restorer {
    pub fn new(plant: Arc<Plant>, layout: Layout, bell: Bell) -> Self {
        let changelog = topics::changelog(&layout.group);
        let (partitions, turn_ended) = (BTreeMap::new(), uptime());
        Self { plant, layout, changelog, bell, reader: None, partitions, turn_ended }
    }

    pub fn is_done(&self) -> bool {
        self.partitions.is_empty()
    }

    pub fn begin(&mut self, assigned: Vec<Position>) -> Result<()> {
        for inputs in assigned.chunk_by(|a, b| a.partition == b.partition) {
            let number = inputs[0].partition;
            let (file, reached, end) = if self.layout.stateful {
                self.open(number)?
            } else {
                (StateFile::in_memory()?, 0, 0)
            };
            let following = reached < end;
            if following {
                let reader = match &mut self.reader {
                    Some(reader) => reader,
                    none => none.insert(
                        self.plant
                            .log
                            .reader((Isolation::Committed, Prefetch::Ample), self.bell.clone())?,
                    ),
                };
                reader.follow(&self.changelog, number, reached)?;
            }
            for Position { topic, offset, .. } in inputs.iter().filter(|input| input.offset > 0) {
                // One offset may be a transaction's marker.
                if let lost @ 2.. =
                    self.plant.log.bounds(topic, number)?.start.saturating_sub(*offset)
                {
                    tracing::error!(
                        "up to {lost} records of {topic}, partition {number}, passed their retention unread"
                    );
                }
            }
            let positions = inputs.iter().map(|input| input.offset).collect();
            self.partitions.insert(number, Restoring { file, positions, reached, end, following });
        }
        Ok(())
    }

    fn open(&self, number: u32) -> Result<(StateFile, u64, u64)> {
        let name = format!("{}-{number}", self.layout.group);
        let file = self.plant.state.open(&name, self.layout.partitions)?;
        let mut log = self.plant.log.bounds(&self.changelog, number)?;
        // A leader that has been replaced without knowing it gives too early an end.
        let barrier = self.plant.log.barrier(&self.changelog, number);
        log.end = log.end.max(self.plant.runtime.block_on(barrier)?);
        let saved = file.checkpoint()?;
        // One offset may be the marker of this file's own last transaction.
        let behind = log.end > saved.offset + 1;
        let missed_deletes = behind && Millis::now().since(saved.at) > TOMBSTONES_KEPT / 2;
        if missed_deletes || saved.offset > log.end {
            file.clear()?;
            return Ok((file, log.start, log.end));
        }
        Ok((file, saved.offset.max(log.start), log.end))
    }

    /// Takes as long as the stage did since the last call, since a fixed number of records for each
    /// commit would crawl when commits are slow. Says whether there may be more at once.
    pub fn read(&mut self) -> Result<bool> {
        let until = uptime() + (uptime() - self.turn_ended).min(LONGEST_TURN);
        let mut found = self.read_some()?;
        while found && uptime() < until {
            found = self.read_some()?;
        }
        self.turn_ended = uptime();
        Ok(found)
    }

    fn read_some(&mut self) -> Result<bool> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        let mut found = false;
        for (number, partition) in self.partitions.iter_mut().filter(|(_, it)| it.reached < it.end)
        {
            for (_, record) in reader.read(&self.changelog, *number, 100)? {
                let key = record.key.as_deref().unwrap_or_default();
                found = true;
                if key.is_empty() {
                    continue;
                }
                if key.first() == Some(&(Space::Seen as u8)) {
                    seen::index(&partition.file, key, record.value.as_deref())?;
                }
                partition.file.set(key, record.value.as_deref())?;
            }
            partition.reached = reader.position(&self.changelog, *number)?;
        }
        Ok(found)
    }

    pub fn take_complete(&mut self) -> Result<Vec<(u32, Partition)>> {
        let complete = self.remove(|_, partition| partition.reached >= partition.end)?;
        (complete.into_iter())
            .map(|(number, it)| {
                let mut state = State::new(it.file, it.reached)?;
                let signals = self.plant.mirror.signals.read();
                let told = signals.waiting.get(&(self.layout.group.as_str().into(), number));
                state.census.has_news = state.piles() != told.map_or(&[][..], Vec::as_slice);
                Ok((number, Partition::new(state, it.positions, &self.layout.inputs)?))
            })
            .collect()
    }

    pub fn abandon(&mut self, numbers: &[u32]) -> Result<()> {
        self.remove(|number, _| numbers.contains(number)).map(drop)
    }

    fn remove(
        &mut self,
        going: impl FnMut(&u32, &mut Restoring) -> bool,
    ) -> Result<Vec<(u32, Restoring)>> {
        let removed: Vec<_> = self.partitions.extract_if(.., going).collect();
        if let Some(reader) = &mut self.reader {
            for (number, _) in removed.iter().filter(|(_, partition)| partition.following) {
                reader.forget(&self.changelog, *number)?;
            }
        }
        if self.partitions.is_empty() {
            self.plant.close(self.reader.take());
        }
        Ok(removed)
    }
}
