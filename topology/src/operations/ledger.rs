//! Sorts the log's outcomes by the record that they came from, on disk.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use bellwire_connectors::{
    log::{Position, Topic},
    spill::Spill,
};
use bellwire_schemas::{Millis, Report, Source, Subject, internal};

use crate::{plant::Plant, scan::Scanner};

/// A producer's clock may be this far ahead of a worker's.
const SKEW: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Place {
    Requests(Topic),
    Audience { campaign: u64 },
    Digests,
}

impl Place {
    /// `None` for a service's own topic that has left the configuration.
    pub fn of(plant: &Plant, Subject { origin, service, .. }: &Subject) -> Option<Self> {
        Some(match origin.source {
            Source::Send(lane) => Self::Requests(plant.topics.send[lane as usize].clone()),
            Source::OwnSend(lane) => {
                Self::Requests(plant.topics.own_send.get(service)?[lane as usize].clone())
            }
            Source::Audience { campaign } => Self::Audience { campaign },
            Source::Digest => Self::Digests,
        })
    }
}

/// A run of one partition's offsets, whose outcomes fit in memory together.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folio {
    pub place: Place,
    pub partition: u32,
    number: u64,
}

impl Folio {
    pub fn holding(place: Place, partition: u32, offset: u64) -> Self {
        let records = if matches!(place, Place::Audience { .. }) { 64 } else { 32_768 };
        Self { place, partition, number: offset / records }
    }
}

/// A folio's reports by offset, in the order of the log. A dead letter may have none.
pub type Sheet = BTreeMap<u64, Vec<Report>>;

pub struct Ledger {
    spill: Spill,
    buckets: BTreeMap<Folio, usize>,
    buffer: Vec<u8>,
}

/// Visits a topic's records from a little before `since`, up to those that it holds now.
pub fn scan_since(
    (plant, scanner): (&Plant, &mut Scanner),
    (topic, partition): (&Topic, u32),
    since: Millis,
    visit: impl FnMut(u64, bellwire_connectors::log::Record) -> Result<()>,
) -> Result<()> {
    let start = plant.log.offset_at(topic, partition, since - SKEW)?;
    scanner.scan((topic, partition), start..plant.log.bounds(topic, partition)?.end, visit)
}

/// Visits each record of the outcomes topics.
pub fn scan_outcomes(
    (plant, scanner): (&Plant, &mut Scanner),
    since: Millis,
    mut visit: impl FnMut(Position, Vec<Report>) -> Result<()>,
) -> Result<()> {
    for partition in 0..plant.topics.partitions {
        for topic in &plant.topics.outcomes {
            scan_since((plant, scanner), (topic, partition), since, |offset, record| {
                match internal::decode(record.bytes()) {
                    Err(internal::DecodeError::Foreign) => Ok(()),
                    read => visit(Position { topic: topic.clone(), partition, offset }, read?),
                }
            })?;
        }
    }
    Ok(())
}

impl Ledger {
    pub fn new(plant: &Plant) -> Result<Self> {
        let spill = Spill::new(&plant.settings.data_dir, 0)?;
        Ok(Self { spill, buckets: BTreeMap::new(), buffer: Vec::new() })
    }

    pub fn add(&mut self, place: Place, mut report: Report) -> Result<()> {
        for outcome in &mut report.outcomes {
            (outcome.provider_id, outcome.detail) = (None, None);
        }
        let origin = report.subject.origin;
        self.write(place, origin.partition, origin.offset, Some(report))
    }

    pub fn add_dead_letter(&mut self, from: Position) -> Result<()> {
        self.write(Place::Requests(from.topic), from.partition, from.offset, None)
    }

    fn write(
        &mut self,
        place: Place,
        partition: u32,
        offset: u64,
        report: Option<Report>,
    ) -> Result<()> {
        let bucket = self.buckets.entry(Folio::holding(place, partition, offset));
        let bucket = *bucket.or_insert_with(|| self.spill.add_bucket());
        self.spill.push(bucket, internal::pack(&mut self.buffer, &(offset, report)))
    }

    pub fn folios(&self) -> Vec<Folio> {
        self.buckets.keys().cloned().collect()
    }

    pub fn sheet(&mut self, folio: &Folio) -> Result<Sheet> {
        let mut sheet = Sheet::new();
        if let Some(bucket) = self.buckets.get(folio) {
            for entry in internal::unpack::<(u64, Option<Report>)>(&self.spill.read(*bucket)?) {
                let (offset, report) = entry?;
                // Most have two: route's and the provider's.
                sheet.entry(offset).or_insert_with(|| Vec::with_capacity(2)).extend(report);
            }
        }
        Ok(sheet)
    }
}
