//! Store: projects outcomes into the delivery-state store, urgent first. While the store is away
//! only this stage waits.

mod read_ahead;

use std::{collections::BTreeMap, sync::Arc, thread::available_parallelism, time::Duration};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Prefetch};
use bellwire_processors::{GiveWay, Pacer, fold};
use bellwire_schemas::{Lane, Report};

use self::read_ahead::{ReadAhead, is_flood};
use crate::{
    FrontError,
    callbacks::provider_ids,
    contacts::erased,
    plant::{Plant, uptime},
    runner::{Desk, IDLE, Layout, Stage, Worker},
};

/// Rows are far cheaper in large batches, and a `queued` that is superseded in time is never written.
const GATHER_FOR: Duration = Duration::from_millis(250);
pub const MOST_OUTCOMES: usize = 20_000;
/// Reading ahead goes on for so long after the last sign of a flood.
const FLOOD_LINGERS: Duration = Duration::from_secs(5);
pub const GROUP: &str = "store";

pub fn spawn(plant: &Arc<Plant>) -> Result<Worker> {
    let layout = Layout {
        group: GROUP.to_owned(),
        inputs: plant.topics.outcomes.to_vec(),
        partitions: plant.topics.partitions,
        stateful: false,
        is_pressing: false,
        prefetch: Prefetch::Patient,
        linger: IDLE,
    };
    let shared = plant.clone();
    Worker::spawn(plant, layout, Bell::default(), move || Projection {
        plant: shared.clone(),
        window: Window::default(),
        ends: BTreeMap::new(),
        next_write: Duration::ZERO,
        pacer: Pacer::default(),
        give_way: GiveWay::new(available_parallelism().map_or(1, usize::from)),
        flood_until: Duration::ZERO,
        ahead: None,
    })
}

/// Outcomes that are written together.
#[derive(Default)]
pub struct Window {
    pub kept: Arc<[Report]>,
    /// About erased users.
    pub withheld: Vec<Report>,
}

impl Window {
    pub fn of(plant: &Plant, mut reports: Vec<Report>, ahead: Option<&mut ReadAhead>) -> Self {
        // First, since an earlier try may have stored rows that must now be removed.
        let withheld = erased::take(plant, &mut reports);
        if let Some(ahead) = ahead {
            ahead.thin(&mut reports);
        }
        fold::drop_superseded(&mut reports);
        Self { withheld, kept: reports.into() }
    }

    /// It blocks, and may be repeated.
    pub fn store(&self, plant: &Plant) -> Result<(), FrontError> {
        plant.runtime.block_on(async {
            plant.store.remember_ids(provider_ids(plant, &self.kept)).await?;
            plant.store.record(self.kept.clone()).await?;
            erased::sweep(plant, &self.kept, &self.withheld).await
        })
    }
}

struct Projection {
    plant: Arc<Plant>,
    /// Read and not yet stored.
    window: Window,
    /// The positions that storing the window earns, by partition and lane.
    ends: BTreeMap<(u32, usize), u64>,
    next_write: Duration,
    /// Of all but urgent outcomes.
    pacer: Pacer,
    give_way: GiveWay,
    flood_until: Duration,
    /// Only in a flood.
    ahead: Option<ReadAhead>,
}

impl Projection {
    /// Says whether it stopped for want of room.
    fn gather(&mut self, desk: &mut Desk) -> Result<bool> {
        let (mut window, mut outcomes, partitions) = (Vec::new(), 0, desk.active());
        let (rate, now) = (self.plant.settings.store.write_rate.times(desk.share()), uptime());
        let rate = self.give_way.rate(rate, self.plant.sending_time(), now);
        // A partition at a time, since its users share the store's partitions.
        for lane in 0..Lane::ALL.len() {
            let paced = lane != Lane::Urgent as usize;
            for &partition in &partitions {
                while outcomes < MOST_OUTCOMES
                    && (!paced || self.pacer.wait_at(rate, now).is_zero())
                    && let Some(record) = desk.read(partition, lane, 1)?.pop()
                {
                    self.ends.insert((partition, lane), record.0 + 1);
                    let reports: Vec<Report> = desk.decode(partition, lane, record)?;
                    let count = reports.iter().map(|report| report.outcomes.len()).sum();
                    if paced {
                        self.pacer.take(count, rate, IDLE, now);
                    }
                    outcomes += count;
                    window.extend(reports);
                }
            }
        }
        if outcomes < MOST_OUTCOMES && self.pacer.wait_at(rate, now).is_zero() {
            self.give_way.caught_up(now);
        }
        if is_flood(&window) {
            self.flood_until = now + FLOOD_LINGERS;
        }
        self.window = Window::of(&self.plant, window, self.ahead.as_mut());
        Ok(outcomes >= MOST_OUTCOMES)
    }

    fn read_ahead(&mut self, desk: &mut Desk) -> Result<()> {
        if uptime() < self.flood_until {
            let mut ahead =
                self.ahead.take().map_or_else(|| ReadAhead::open(&self.plant, desk), Ok)?;
            ahead.read(desk)?;
            self.ahead = Some(ahead);
        }
        Ok(())
    }
}

impl Stage for Projection {
    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        let began = uptime();
        self.ahead.take_if(|_| began >= self.flood_until);
        if began < self.next_write {
            return Ok(self.next_write - began);
        }
        let behind = !self.ends.is_empty() || self.gather(desk)?;
        if self.ends.is_empty() {
            let paid_for = self.pacer.wait(began);
            return Ok(if paid_for.is_zero() { IDLE } else { paid_for.min(IDLE) });
        }
        if let Err(error) = self.window.store(&self.plant) {
            tracing::warn!("delivery state waits: {error}");
            self.next_write = uptime() + IDLE;
            return Ok(IDLE);
        }
        for ((partition, lane), end) in std::mem::take(&mut self.ends) {
            desk.advance(partition, lane, end)?;
        }
        self.window = Window::default();
        if let Err(error) = self.read_ahead(desk) {
            tracing::warn!("storing a backlog without reading ahead: {error:#}");
        }
        self.next_write = if behind { began } else { began + GATHER_FOR };
        Ok(Duration::ZERO)
    }

    fn forget(&mut self, partition: u32) {
        self.ends.retain(|(number, _), _| *number != partition);
        self.ahead = None;
    }
}
