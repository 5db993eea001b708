//! The work that follows the last push: receipts and the store, seen by their committed positions.

use std::{thread, time::Duration};

use anyhow::{Result, ensure};
use bellwire_harness::{Deployment, Kafka, Rig};
use bellwire_schemas::Lane;
use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, Consumer},
};
use rusqlite::{Connection, OpenFlags};

use super::NODE;
use crate::{
    arrivals::{POLL, STALL, now},
    cpu::{Meter, Usage},
};

const GROUPS: [&str; 2] = ["receipts", "store"];
/// Longer than any stage puts off a commit.
const STILL: Duration = Duration::from_millis(1500);
/// A position stops short of the markers that end route's and deliver's last transactions.
const MARKERS: i64 = 2;

/// One lane's outcomes, which both groups read.
pub enum Backlog<'a> {
    Kafka { kafka: &'a Kafka, partitions: TopicPartitionList, groups: Vec<BaseConsumer> },
    Embedded { log: Connection, topic: String },
}

pub struct Drained {
    /// When the receipts and the store made their last commits.
    pub at: [Duration; 2],
    /// As of the later one.
    pub cpu: Usage,
}

impl<'a> Backlog<'a> {
    pub fn new(rig: &'a Rig, lane: Lane) -> Result<Self> {
        let topic = format!("outcomes.{lane}");
        if rig.deployment == Deployment::Embedded {
            let path = rig.data_dir(NODE).join("log.db");
            let log = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            return Ok(Self::Embedded { log, topic });
        }
        let (kafka, mut groups) = (rig.kafka(), Vec::<BaseConsumer>::new());
        // They only ask for positions, and never join.
        for group in GROUPS {
            groups.push(kafka.client_config().set("group.id", kafka.topic(group)).create()?);
        }
        let (topic, mut partitions) = (kafka.topic(&topic), TopicPartitionList::new());
        let metadata = groups[0].fetch_metadata(Some(&topic), STALL)?;
        for partition in metadata.topics().iter().flat_map(|topic| topic.partitions()) {
            partitions.add_partition(&topic, partition.id());
        }
        ensure!(partitions.count() > 0, "there is no topic {topic}");
        Ok(Self::Kafka { kafka, partitions, groups })
    }

    pub fn await_drained(&self, meter: &Meter) -> Result<Drained> {
        self.await_stages(GROUPS.len(), meter)
    }

    /// Waits for receipts alone if `stages` is 1.
    pub fn await_stages(&self, stages: usize, meter: &Meter) -> Result<Drained> {
        let mut positions = (0..stages).map(|it| self.positions(it)).collect::<Result<Vec<_>>>()?;
        let mut drained = Drained { at: [now(); 2], cpu: meter.read()? };
        loop {
            thread::sleep(POLL);
            for (group, known) in positions.iter_mut().enumerate() {
                let latest = self.positions(group)?;
                if latest != *known {
                    (*known, drained.at[group], drained.cpu) = (latest, now(), meter.read()?);
                }
            }
            let still_for = now().saturating_sub(drained.at[0].max(drained.at[1]));
            if still_for > STILL {
                let goals = self.goals()?;
                if positions.iter().all(|group| group.iter().zip(&goals).all(|(at, to)| at >= to)) {
                    return Ok(drained);
                }
                ensure!(still_for < STALL, "receipts or the store stopped before the end");
            }
        }
    }

    fn positions(&self, group: usize) -> Result<Vec<i64>> {
        Ok(match self {
            Self::Kafka { partitions, groups, .. } => {
                let found = groups[group].committed_offsets(partitions.clone(), STALL)?;
                let number = |offset| if let Offset::Offset(number) = offset { number } else { 0 };
                found.elements().iter().map(|partition| number(partition.offset())).collect()
            }
            Self::Embedded { log, topic } => {
                let query = "SELECT coalesce(max(positions.next_offset), 0)
                    FROM positions JOIN topics ON id = topic WHERE name = ? AND consumer = ?";
                vec![log.query_row(query, [topic, GROUPS[group]], |row| row.get(0))?]
            }
        })
    }

    /// For each partition, the least position of a group that has read it all.
    fn goals(&self) -> Result<Vec<i64>> {
        match self {
            Self::Kafka { partitions, groups, .. } => (partitions.elements().iter())
                .map(|it| groups[0].fetch_watermarks(it.topic(), it.partition(), STALL))
                .map(|watermarks| Ok(watermarks?.1 - MARKERS))
                .collect(),
            Self::Embedded { log, topic } => Ok(vec![embedded_end(log, topic)?]),
        }
    }

    /// The records on the public topic.
    pub fn count_receipts(&self) -> Result<u64> {
        match self {
            Self::Kafka { kafka, .. } => {
                let (tap, mut count) = (kafka.tap("receipts"), 0);
                while let Some(record) = tap.0.poll(if count == 0 { STALL } else { 2 * STILL }) {
                    record?;
                    count += 1;
                }
                Ok(count)
            }
            Self::Embedded { log, .. } => Ok(embedded_end(log, "receipts")?.try_into()?),
        }
    }
}

fn embedded_end(log: &Connection, topic: &str) -> Result<i64> {
    Ok(log.query_row("SELECT next_offset FROM topics WHERE name = ?", [topic], |row| row.get(0))?)
}
