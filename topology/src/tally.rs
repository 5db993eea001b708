//! Tally: counts campaigns' outcomes, and tells every node each partition's totals.

use std::{
    collections::{BTreeMap, btree_map::Entry},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::{
    hooks::Hooks,
    log::{Bell, Prefetch},
};
use bellwire_processors::campaign::tally::Page;
use bellwire_schemas::{Lane, Report, Signal, Source, campaign::Totals, internal};
use serde::de::DeserializeOwned;

use crate::{
    campaigns::conductor,
    plant::{Plant, uptime},
    runner::{Desk, IDLE, Layout, Space, Stage, State, Worker},
};

pub const GROUP: &str = "tally";
const TIDY_EVERY: Duration = Duration::from_secs(60);

pub fn spawn(plant: &Arc<Plant>) -> Result<Worker> {
    let layout = Layout {
        group: GROUP.to_owned(),
        inputs: plant.topics.outcomes.to_vec(),
        partitions: plant.topics.partitions,
        stateful: true,
        is_pressing: false,
        prefetch: Prefetch::Patient,
        linger: Duration::from_millis(250),
    };
    let leading = Arc::new(AtomicBool::new(false));
    plant.runtime.spawn(conductor::conduct(Arc::downgrade(plant), leading.clone(), Hooks::new()?));
    let shared = plant.clone();
    Worker::spawn(plant, layout, Bell::default(), move || Tally {
        plant: shared.clone(),
        leading: leading.clone(),
        pages: BTreeMap::new(),
        totals: BTreeMap::new(),
        tidied: uptime(),
    })
}

struct Tally {
    plant: Arc<Plant>,
    leading: Arc<AtomicBool>,
    /// Changed since the last commit, by partition, campaign and chunk.
    pages: BTreeMap<(u32, u64, u64), Page>,
    totals: BTreeMap<(u32, u64), Totals>,
    tidied: Duration,
}

fn load<'a, K: Ord, V: Default + DeserializeOwned>(
    entry: Entry<'a, K, V>,
    state: &State,
    key: impl FnOnce() -> Vec<u8>,
) -> Result<&'a mut V> {
    Ok(match entry {
        Entry::Occupied(known) => known.into_mut(),
        Entry::Vacant(place) => place.insert(state.load(&key())?.unwrap_or_default()),
    })
}

impl Tally {
    fn count(
        &mut self,
        desk: &mut Desk,
        partition: u32,
        Report { subject, outcomes }: &Report,
    ) -> Result<()> {
        let Source::Audience { campaign } = subject.origin.source else { return Ok(()) };
        let (state, chunk) = (desk.state(partition)?, subject.origin.offset);
        let page = load(self.pages.entry((partition, campaign, chunk)), state, || {
            Space::Page.key(&[campaign, chunk])
        })?;
        let totals = load(self.totals.entry((partition, campaign)), state, || {
            Space::Totals.key(&[campaign])
        })?;
        outcomes.iter().for_each(|outcome| page.record(subject, outcome, totals));
        desk.outbox.expect(16 * outcomes.len() + 256);
        desk.touch(partition)
    }

    /// Drops what is kept for campaigns that have been deleted.
    fn tidy(&mut self, desk: &mut Desk, partition: u32) -> Result<()> {
        for key in desk.state(partition)?.keys(&Space::Totals.key(&[]))? {
            let campaign = Space::first_number(&key);
            if self.plant.mirror.campaigns.read().is_deleted(campaign) {
                let state = desk.state(partition)?;
                for key in state.keys(&Space::Page.key(&[campaign]))?.into_iter().chain([key]) {
                    state.set(key, None)?;
                }
                desk.outbox.signal(&Signal::Tally { campaign, partition, totals: None });
            }
        }
        Ok(())
    }
}

impl Stage for Tally {
    fn adopt(&mut self, _desk: &mut Desk, partition: u32) -> Result<()> {
        self.leading.fetch_or(partition == 0, Ordering::Relaxed);
        Ok(())
    }

    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        let (mut sleep, tidy) = (IDLE, uptime() > self.tidied + TIDY_EVERY);
        for partition in desk.active() {
            for lane in 0..Lane::ALL.len() {
                for record in desk.skim(partition, lane, 8)? {
                    sleep = Duration::ZERO;
                    for report in desk.decode::<Vec<Report>>(partition, lane, record)? {
                        self.count(desk, partition, &report)?;
                    }
                }
            }
            if tidy {
                self.tidy(desk, partition)?;
                self.tidied = uptime();
            }
        }
        Ok(sleep)
    }

    fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        for ((partition, campaign, chunk), page) in std::mem::take(&mut self.pages) {
            desk.state(partition)?
                .set(Space::Page.key(&[campaign, chunk]), Some(internal::encode(&page)))?;
        }
        for ((partition, campaign), totals) in std::mem::take(&mut self.totals) {
            desk.state(partition)?
                .set(Space::Totals.key(&[campaign]), Some(internal::encode(&totals)))?;
            desk.outbox.signal(&Signal::Tally { campaign, partition, totals: Some(totals.into()) });
        }
        Ok(())
    }

    fn forget(&mut self, partition: u32) {
        self.leading.fetch_and(partition != 0, Ordering::Relaxed);
    }
}

impl Drop for Tally {
    fn drop(&mut self) {
        self.leading.store(false, Ordering::Relaxed);
    }
}
