//! Turns unread offsets into notifications and an age, by reading the first few of each partition.

use std::time::Duration;

use anyhow::Result;
use bellwire_connectors::log::{Bell, Isolation, Prefetch, Record, Unread};
use bellwire_schemas::{Batch, Millis, Report, Status, internal};

use crate::{
    plant::{Plant, uptime},
    route::Forwarded,
};

/// Beyond these, the rest of a partition is taken to be like them.
const MOST_RECORDS: usize = 64;
/// An open transaction keeps a reader from the end.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Holds {
    Singles,
    Batches,
    Outcomes,
    Forwards,
}

impl Holds {
    fn count(self, record: &Record) -> usize {
        match self {
            Self::Singles => 1,
            Self::Batches => {
                internal::decode(record.bytes()).map_or(0, |it: Batch| it.recipients())
            }
            Self::Forwards => {
                let work: Vec<Forwarded> = internal::decode(record.bytes()).unwrap_or_default();
                work.iter().map(Forwarded::people).sum()
            }
            Self::Outcomes => {
                let reports: Vec<Report> = internal::decode(record.bytes()).unwrap_or_default();
                let outcomes = reports.iter().flat_map(|report| &report.outcomes);
                outcomes.filter(|outcome| outcome.status != Status::Queued).count()
            }
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub count: u64,
    pub oldest: Option<Millis>,
}

#[derive(Clone, Default)]
struct Reading {
    found: Estimate,
    records: usize,
    reached: u64,
    is_over: bool,
}

/// No partition may be listed twice.
pub fn estimate(plant: &Plant, stretches: &[(Unread, Holds)]) -> Result<Vec<Estimate>> {
    if stretches.is_empty() {
        return Ok(Vec::new());
    }
    let (bell, began) = (Bell::default(), uptime());
    let mut reader = plant.log.reader((Isolation::Committed, Prefetch::Little), bell.clone())?;
    for (Unread { topic, partition, offsets }, _) in stretches {
        reader.follow(topic, *partition, offsets.start)?;
    }
    let mut readings = vec![Reading::default(); stretches.len()];
    loop {
        for ((Unread { topic, partition, offsets }, holds), reading) in
            stretches.iter().zip(&mut readings).filter(|(_, it)| !it.is_over)
        {
            let records = reader.read(topic, *partition, MOST_RECORDS - reading.records)?;
            for (_, record) in records.iter().filter(|(offset, _)| offsets.contains(offset)) {
                reading.found.oldest.get_or_insert(record.timestamp);
                reading.found.count += holds.count(record) as u64;
                reading.records += 1;
            }
            reading.reached = reader.position(topic, *partition)?.min(offsets.end);
            reading.is_over = reading.reached == offsets.end || reading.records == MOST_RECORDS;
        }
        if readings.iter().all(|it| it.is_over) || uptime() > began + PATIENCE {
            break;
        }
        bell.wait(Duration::from_millis(20));
    }
    plant.close(Some(reader));
    let each = stretches.iter().zip(readings).map(|((Unread { offsets, .. }, _), reading)| {
        let (all, read) =
            (offsets.end - offsets.start, reading.reached.saturating_sub(offsets.start));
        let count = match reading.records {
            0 => all - read,
            _ => reading.found.count * all / read.max(1),
        };
        Estimate { count, ..reading.found }
    });
    Ok(each.collect())
}
