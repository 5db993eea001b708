//! What a stage works with between commits: its partitions, their state, and the outbox.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use bellwire_connectors::log::{Member, Outgoing, Position, Record, Topic};
use bellwire_schemas::{Rejection, Signal, internal};
use serde::de::DeserializeOwned;

use super::{Layout, Outbox, Space, State};
use crate::{plant::uptime, topics};

/// Also in a live group, the offsets of all but the first input expire unless they are renewed.
const COMMIT_AT_LEAST_EVERY: Duration = Duration::from_secs(600);
const SKIM_AT_MOST: usize = 200;

pub(super) struct Partition {
    pub state: State,
    /// For each input, the first offset that the next commit will not stand for.
    positions: Vec<u64>,
    /// Records below these are skipped: the group had forgotten that they were dealt with.
    floors: Vec<u64>,
    committed_at: Duration,
    moved: bool,
    /// Records passed over since the position was last committed.
    skimmed: usize,
    leaving: bool,
}

impl Partition {
    /// A broker drops a group's offsets after a week without commits, so the state has a copy.
    pub fn new(state: State, mut positions: Vec<u64>, inputs: &[Topic]) -> Result<Self> {
        let copy: BTreeMap<Topic, u64> =
            state.load(&Space::Positions.key(&[]))?.unwrap_or_default();
        for (position, topic) in positions.iter_mut().zip(inputs) {
            *position = copy.get(topic).copied().unwrap_or(0).max(*position);
        }
        let (floors, committed_at) = (positions.clone(), uptime());
        Ok(Self {
            state,
            positions,
            floors,
            committed_at,
            moved: false,
            skimmed: 0,
            leaving: false,
        })
    }

    fn is_overdue(&self) -> bool {
        uptime() > self.committed_at + COMMIT_AT_LEAST_EVERY
    }

    fn is_dirty(&self) -> bool {
        self.moved || self.is_overdue() || self.skimmed >= SKIM_AT_MOST || self.state.is_dirty()
    }
}

pub(super) struct Commit {
    pub outputs: Vec<Outgoing>,
    pub positions: Vec<Position>,
    /// Each changed partition, and the place in `outputs` of its last change.
    changelog_ends: Vec<(u32, usize)>,
}

pub struct Desk {
    pub outbox: Outbox,
    pub layout: Layout,
    pub(super) partitions: BTreeMap<u32, Partition>,
    pub(super) member: Box<dyn Member>,
    commit_wanted: bool,
    turn: usize,
}

impl Desk {
    pub(super) fn new(member: Box<dyn Member>, layout: Layout, outbox: Outbox) -> Self {
        Self { outbox, layout, partitions: BTreeMap::new(), member, commit_wanted: false, turn: 0 }
    }

    /// The partitions to take work from. The order turns, so that none is always last.
    pub fn active(&mut self) -> Vec<u32> {
        let mut active = self.matching(|partition| !partition.leaving);
        self.turn = self.turn.wrapping_add(1);
        let by = self.turn.checked_rem(active.len()).unwrap_or(0);
        active.rotate_left(by);
        active
    }

    /// This worker's part of anything that is shared out by partition, from 0 to 1.
    pub fn share(&self) -> f64 {
        let active = self.partitions.values().filter(|partition| !partition.leaving).count();
        active as f64 / f64::from(self.layout.partitions)
    }

    pub(super) fn owned(&self) -> Vec<u32> {
        self.matching(|_| true)
    }

    pub(super) fn leaving(&self) -> Vec<u32> {
        self.matching(|partition| partition.leaving)
    }

    fn matching(&self, wanted: impl Fn(&Partition) -> bool) -> Vec<u32> {
        self.partitions.iter().filter(|(_, it)| wanted(it)).map(|(number, _)| *number).collect()
    }

    pub(super) fn leave(&mut self, going: impl Fn(u32) -> bool) {
        for (number, partition) in &mut self.partitions {
            partition.leaving |= going(*number);
        }
    }

    fn partition(&mut self, number: u32) -> Result<&mut Partition> {
        self.partitions.get_mut(&number).with_context(|| format!("partition {number} is not owned"))
    }

    pub fn state(&mut self, partition: u32) -> Result<&mut State> {
        Ok(&mut self.partition(partition)?.state)
    }

    /// Reads on, leaving the position for [`Self::advance`] to move.
    pub fn read(
        &mut self,
        partition: u32,
        input: usize,
        most: usize,
    ) -> Result<Vec<(u64, Record)>> {
        let floor = self.partition(partition)?.floors[input];
        loop {
            let mut records = self.member.read(&self.layout.inputs[input], partition, most)?;
            if records.last().is_none_or(|(last, _)| *last >= floor) {
                records.retain(|(offset, _)| *offset >= floor);
                return Ok(records);
            }
        }
    }

    /// Reads records that will all have been dealt with by the next commit.
    pub fn consume(
        &mut self,
        partition: u32,
        input: usize,
        most: usize,
    ) -> Result<Vec<(u64, Record)>> {
        let records = self.read(partition, input, most)?;
        if let Some((last, _)) = records.last() {
            self.advance(partition, input, last + 1)?;
        }
        Ok(records)
    }

    /// Like [`Self::consume`], for records that mostly change nothing: reading alone seldom causes
    /// a commit, so those that were passed over may be read again.
    pub fn skim(
        &mut self,
        partition: u32,
        input: usize,
        most: usize,
    ) -> Result<Vec<(u64, Record)>> {
        let records = self.read(partition, input, most)?;
        if let Some((last, _)) = records.last() {
            let partition = self.partition(partition)?;
            partition.positions[input] = last + 1;
            partition.skimmed += records.len();
        }
        Ok(records)
    }

    pub fn advance(&mut self, partition: u32, input: usize, next: u64) -> Result<()> {
        let partition = self.partition(partition)?;
        partition.positions[input] = partition.positions[input].max(next);
        partition.moved = true;
        Ok(())
    }

    /// The stage holds something about this partition that it will flush.
    pub fn touch(&mut self, partition: u32) -> Result<()> {
        self.advance(partition, 0, 0)
    }

    pub fn positions(&mut self, partition: u32) -> Result<&[u64]> {
        Ok(&self.partition(partition)?.positions)
    }

    /// Decodes a record of an internal topic. A stray one becomes a dead letter and reads as empty.
    pub fn decode<T: DeserializeOwned + Default>(
        &mut self,
        partition: u32,
        input: usize,
        (offset, record): (u64, Record),
    ) -> Result<T> {
        match internal::decode(record.bytes()) {
            Err(error @ internal::DecodeError::Foreign) => {
                let from = Position { topic: self.layout.inputs[input].clone(), partition, offset };
                self.outbox.dead_letter(record, &from, &Rejection::unreadable(error));
                Ok(T::default())
            }
            decoded => Ok(decoded?),
        }
    }

    /// Commits at the end of this step, even if nothing has changed.
    pub fn commit_now(&mut self) {
        self.commit_wanted = !self.partitions.is_empty();
    }

    pub fn must_commit(&self) -> bool {
        self.commit_wanted || self.outbox.is_full()
    }

    pub(super) fn is_dirty(&self) -> bool {
        self.commit_wanted
            || !self.outbox.is_empty()
            || self.partitions.values().any(|it| it.is_dirty() || it.state.census.is_due())
    }

    /// `None` if no partition is owned, when there is nothing to commit either.
    pub(super) fn seal(&mut self) -> Result<Option<Commit>> {
        self.commit_wanted = false;
        for (&partition, owned) in &mut self.partitions {
            if let Some(piles) = owned.state.take_news(owned.leaving) {
                let group = self.layout.group.as_str().into();
                self.outbox.signal(&Signal::Waiting { group, partition, piles });
                owned.moved = true;
            }
        }
        let mut outputs = self.outbox.take();
        let (mut positions, mut changelog_ends) = (Vec::new(), Vec::new());
        let topic = topics::changelog(&self.layout.group);
        let all_clean = !self.partitions.values().any(Partition::is_dirty);
        for (&number, partition) in &mut self.partitions {
            // A position is what the group fences, and what the next owner waits for.
            if !(partition.is_dirty()
                || partition.leaving
                || partition.skimmed > 0
                || all_clean && positions.is_empty())
            {
                continue;
            }
            // Not with every commit, which would add a partition to each transaction.
            if self.layout.stateful
                && (partition.state.is_dirty() || partition.leaving || partition.is_overdue())
            {
                let copy: BTreeMap<_, _> =
                    self.layout.inputs.iter().zip(&partition.positions).collect();
                partition.state.set(Space::Positions.key(&[]), Some(internal::encode(&copy)))?;
                partition.committed_at = uptime();
            } else if !self.layout.stateful {
                partition.committed_at = uptime();
            }
            (partition.moved, partition.skimmed) = (false, 0);
            positions.extend(self.layout.inputs.iter().zip(&partition.positions).map(
                |(topic, offset)| Position {
                    topic: topic.clone(),
                    partition: number,
                    offset: *offset,
                },
            ));
            let before = outputs.len();
            outputs.extend((partition.state.take_changes()?).map(|record| Outgoing {
                topic: topic.clone(),
                partition: number,
                record,
            }));
            if outputs.len() > before {
                changelog_ends.push((number, outputs.len() - 1));
            }
        }
        Ok((!positions.is_empty()).then_some(Commit { outputs, positions, changelog_ends }))
    }

    pub(super) fn committed(&mut self, commit: &Commit, offsets: &[u64]) -> Result<()> {
        for (partition, place) in &commit.changelog_ends {
            self.state(*partition)?.logged_to(offsets[*place] + 1);
        }
        // One at a time, so that no commit waits long on the local disk.
        let overdue = self.partitions.values_mut().find(|it| it.state.is_overdue());
        overdue.map_or(Ok(()), |partition| partition.state.save())
    }
}
