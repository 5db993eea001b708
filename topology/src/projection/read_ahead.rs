//! Looks for acceptances further on in a backlog. After a flood, a message's `queued` lies far
//! before its `accepted`, and storing both would double the store's work.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Isolation, Prefetch, Reader};
use bellwire_processors::fold::LaterOutcomes;
use bellwire_schemas::{Lane, Millis, Report, Status, internal};

use super::MOST_OUTCOMES;
use crate::{plant::Plant, runner::Desk};

/// Enough to outrun the windows, and too few to keep urgent outcomes waiting.
const OUTCOMES_AT_ONCE: usize = 5 * MOST_OUTCOMES;
const STALE_AFTER: Duration = Duration::from_secs(2);
/// Urgent outcomes are stored first, and have no backlog.
const LANES: [usize; 2] = [Lane::Normal as usize, Lane::Bulk as usize];

/// Whether a window holds many a `queued` that has waited long enough for its message to have gone.
pub fn is_flood(window: &[Report]) -> bool {
    let (now, outcomes) = (Millis::now(), window.iter().flat_map(|report| &report.outcomes));
    let stale = outcomes.filter(|it| it.status == Status::Queued && now.since(it.at) > STALE_AFTER);
    stale.count() >= MOST_OUTCOMES / 10
}

/// For the partitions that were active when it was opened.
pub struct ReadAhead {
    plant: Arc<Plant>,
    reader: Option<Box<dyn Reader>>,
    partitions: Vec<u32>,
    later: LaterOutcomes,
}

impl ReadAhead {
    pub fn open(plant: &Arc<Plant>, desk: &mut Desk) -> Result<Self> {
        let mut reader =
            plant.log.reader((Isolation::Committed, Prefetch::Ample), Bell::default())?;
        let partitions = desk.active();
        for &partition in &partitions {
            for lane in LANES {
                let from = desk.positions(partition)?[lane];
                reader.follow(&plant.topics.outcomes[lane], partition, from)?;
            }
        }
        let (plant, later) = (plant.clone(), LaterOutcomes::default());
        Ok(Self { plant, reader: Some(reader), partitions, later })
    }

    /// Takes what is at hand. All that the stage has read must be stored.
    pub fn read(&mut self, desk: &mut Desk) -> Result<()> {
        let Some(reader) = &mut self.reader else { return Ok(()) };
        let mut sources: Vec<_> =
            self.partitions.iter().flat_map(|it| LANES.map(|lane| (*it, lane))).collect();
        let mut outcomes = 0;
        while outcomes < OUTCOMES_AT_ONCE && !self.later.is_full() && !sources.is_empty() {
            let place = fastrand::usize(..sources.len());
            let (partition, lane) = sources[place];
            let topic = &self.plant.topics.outcomes[lane];
            let stored_to = desk.positions(partition)?[lane];
            let records = reader.read(topic, partition, 16)?;
            if records.is_empty() {
                sources.swap_remove(place);
            }
            for (offset, record) in records {
                // The stage deals with a stray record when it gets there.
                let reports: Vec<Report> = internal::decode(record.bytes()).unwrap_or_default();
                outcomes += reports.iter().map(|it| it.outcomes.len()).sum::<usize>().max(1);
                if offset >= stored_to {
                    self.later.note(&reports);
                }
            }
        }
        Ok(())
    }

    pub fn thin(&mut self, window: &mut Vec<Report>) {
        self.later.thin(window);
    }
}

impl Drop for ReadAhead {
    fn drop(&mut self) {
        self.plant.close(self.reader.take());
    }
}
