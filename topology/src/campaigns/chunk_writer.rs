//! Gathers an audience's people into chunks and writes them, to several partitions at once: Kafka's
//! client has one large request in flight for each, so one at a time would wait on round trips.

use std::{collections::BTreeMap, ops::Range};

use anyhow::{Context, Result};
use bellwire_connectors::log::Outgoing;
use bellwire_schemas::{Batch, campaign::Member};
use futures_util::future::BoxFuture;

use super::{chunks, sorter::band};
use crate::plant::Plant;

/// For each partition, about one request to the broker: the client spins while more is waiting.
const WRITE_BYTES: usize = 192 << 10;

/// The cohort and partition of each record of a write.
type Write = (Vec<(u8, u32)>, BoxFuture<'static, Result<Vec<u64>>>);

#[derive(Clone, Default)]
struct Partition {
    /// By cohort, with their size.
    filling: BTreeMap<u8, (Vec<Member>, usize)>,
    chunks_so_far: u32,
    unwritten_bytes: usize,
}

pub struct ChunkWriter<'a> {
    plant: &'a Plant,
    audience: u64,
    partitions: Vec<Partition>,
    /// Only its partitions have chunks filling, which bounds their memory.
    band: usize,
    full: Vec<(u8, Outgoing)>,
    writing: Option<Write>,
    /// By cohort, and then by partition.
    offsets: Vec<Vec<Range<u64>>>,
}

impl<'a> ChunkWriter<'a> {
    pub fn new(plant: &'a Plant, audience: u64) -> Self {
        let partitions = vec![Partition::default(); plant.topics.partitions as usize];
        Self {
            plant,
            audience,
            partitions,
            band: 0,
            full: Vec::new(),
            writing: None,
            offsets: Vec::new(),
        }
    }

    pub fn add(&mut self, partition: u32, cohort: u8, member: Member) -> Result<()> {
        if std::mem::replace(&mut self.band, band(partition)) != self.band {
            self.close_all()?;
        }
        let (members, bytes) =
            self.partitions[partition as usize].filling.entry(cohort).or_default();
        *bytes += member.size();
        members.push(member);
        if members.len() == Batch::MOST_RECIPIENTS || *bytes >= Batch::MOST_BYTES {
            self.close_chunk(partition, cohort)?;
        }
        Ok(())
    }

    /// Gives the offsets that each cohort has in each partition.
    pub fn finish(mut self) -> Result<Vec<Vec<Range<u64>>>> {
        self.close_all()?;
        self.write()?;
        Ok(self.offsets)
    }

    fn close_all(&mut self) -> Result<()> {
        for partition in 0..self.plant.topics.partitions {
            while let Some(&cohort) = self.partitions[partition as usize].filling.keys().next() {
                self.close_chunk(partition, cohort)?;
            }
        }
        self.write()
    }

    fn close_chunk(&mut self, partition: u32, cohort: u8) -> Result<()> {
        let Partition { filling, chunks_so_far, unwritten_bytes } =
            &mut self.partitions[partition as usize];
        let (members, _) = filling.remove(&cohort).unwrap_or_default();
        let record = chunks::record(self.audience, *chunks_so_far, cohort, &members);
        *chunks_so_far += 1;
        *unwritten_bytes += record.bytes().len();
        let topic = self.plant.topics.audiences.clone();
        self.full.push((cohort, Outgoing { topic, partition, record }));
        if *unwritten_bytes >= WRITE_BYTES { self.write() } else { Ok(()) }
    }

    /// Waits for the last write, and starts the next.
    fn write(&mut self) -> Result<()> {
        if let Some((places, written)) = self.writing.take() {
            let offsets = self.plant.runtime.block_on(written).context("writing the audience")?;
            for ((cohort, partition), offset) in places.into_iter().zip(offsets) {
                while self.offsets.len() <= cohort.into() {
                    self.offsets.push(vec![0..0; self.partitions.len()]);
                }
                let span = &mut self.offsets[usize::from(cohort)][partition as usize];
                *span = if span.is_empty() {
                    offset..offset + 1
                } else {
                    span.start.min(offset)..span.end.max(offset + 1)
                };
            }
        }
        if !self.full.is_empty() {
            self.partitions.iter_mut().for_each(|it| it.unwritten_bytes = 0);
            let (places, records) =
                self.full.drain(..).map(|(cohort, it)| ((cohort, it.partition), it)).unzip();
            self.writing = Some((places, self.plant.log.append(records)));
        }
        Ok(())
    }
}
