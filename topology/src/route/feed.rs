//! Reads staged audiences a little ahead of where each campaign has got to. Only a cursor for each
//! partition and cohort is state, so a campaign is never millions of records already queued.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use anyhow::{Context, Result};
use bellwire_connectors::log::{Bell, Isolation, Prefetch, Reader};
use bellwire_processors::campaign::Campaign;
use bellwire_schemas::{
    Millis, Name, Signal,
    campaign::{Audience, Member},
    internal,
};

use crate::{
    campaigns::chunks,
    plant::{Plant, uptime},
    runner::{Desk, Space},
};

/// Readiness is said again this often, so that a dead worker's word runs out.
pub const READY_EVERY: Duration = Duration::from_secs(15);

/// People taken from one partition before the next has its turn. Every partition that a commit
/// touches costs the broker a request, here and in each stage that follows.
const STRETCH: usize = 10_000;

/// A campaign and one of its cohorts.
pub type RunId = (u64, u8);

struct Cursor {
    /// Of the chunk at hand, or else where to look for the next.
    offset: u64,
    /// The first person of that chunk who has not been fed.
    seat: u32,
    end: u64,
    at_hand: VecDeque<Member>,
    fed: usize,
}

impl Cursor {
    fn is_done(&self) -> bool {
        self.offset >= self.end
    }
}

pub struct Run {
    pub campaign: Arc<Campaign>,
    pub providers: Vec<Name>,
    audience: Arc<Audience>,
    /// Its prefetch is what arming preloads. Absent when no cursor has more to read.
    reader: Option<Box<dyn Reader>>,
    cursors: BTreeMap<u32, Cursor>,
}

/// Some people of one chunk.
pub struct Slice {
    pub partition: u32,
    pub offset: u64,
    pub first_seat: u32,
    pub members: Vec<Member>,
}

pub struct Feeder {
    plant: Arc<Plant>,
    bell: Bell,
    runs: BTreeMap<RunId, Run>,
    /// For each partition, the audiences last said to be loaded, and when.
    announced: BTreeMap<u32, (Vec<u64>, Duration)>,
}

impl Feeder {
    pub fn new(plant: Arc<Plant>, bell: Bell) -> Self {
        Self { plant, bell, runs: BTreeMap::new(), announced: BTreeMap::new() }
    }

    /// The runs that have someone at hand.
    pub fn runs(&self) -> impl Iterator<Item = (RunId, &Run)> {
        let loaded = |run: &Run| run.cursors.values().any(|cursor| !cursor.at_hand.is_empty());
        self.runs.iter().filter(move |(_, run)| loaded(run)).map(|(id, run)| (*id, run))
    }

    /// Follows the campaigns and the partitions as they now are, and reads ahead. Says whether it
    /// should be called again at once.
    pub fn sync(&mut self, desk: &mut Desk, active: &[u32], now: Millis) -> Result<bool> {
        let wanted = |campaign: &&Arc<Campaign>| {
            campaign.wants_readiness(now) || campaign.is_live() && campaign.cancelled_at.is_some()
        };
        let campaigns: Vec<_> =
            self.plant.mirror.campaigns.read().all().filter(wanted).cloned().collect();
        let mut before = std::mem::take(&mut self.runs);
        for campaign in campaigns {
            let Some(audience) = campaign.audience.clone() else { continue };
            for (cohort, providers) in (0..).zip(audience.cohorts.iter().map(|it| &it.providers)) {
                let id = (campaign.id, cohort);
                let mut run = before
                    .remove(&id)
                    .filter(|run| run.audience.id == audience.id)
                    .unwrap_or_else(|| Run {
                        campaign: campaign.clone(),
                        providers: providers.clone(),
                        audience: audience.clone(),
                        reader: None,
                        cursors: BTreeMap::new(),
                    });
                run.campaign = campaign.clone();
                self.track(desk, id, &mut run, active)?;
                self.runs.insert(id, run);
            }
        }
        before.into_values().for_each(|run| self.plant.close(run.reader));

        let mut busy = false;
        for (id, run) in &mut self.runs {
            busy |= run.load(&self.plant, id.1)?;
        }
        self.announce(desk, active, now);
        Ok(busy)
    }

    /// Gives the run a cursor for each active partition, and no other.
    fn track(&self, desk: &mut Desk, id: RunId, run: &mut Run, active: &[u32]) -> Result<()> {
        let topic = &self.plant.topics.audiences;
        for (partition, cursor) in
            run.cursors.extract_if(.., |partition, _| !active.contains(partition))
        {
            if let Some(reader) = run.reader.as_mut().filter(|_| !cursor.is_done()) {
                reader.forget(topic, partition)?;
            }
        }
        for &partition in active {
            if run.cursors.contains_key(&partition) {
                continue;
            }
            let span = run.audience.cohorts[usize::from(id.1)].offsets.get(partition as usize);
            let span = span.context("the audience was staged for fewer partitions")?;
            let (offset, seat) = desk.state(partition)?.load(&key(id))?.unwrap_or((span.start, 0));
            let cursor = Cursor { offset, seat, end: span.end, at_hand: VecDeque::new(), fed: 0 };
            if !cursor.is_done() {
                let reader =
                    match &mut run.reader {
                        Some(reader) => reader,
                        none => none.insert(self.plant.log.reader(
                            (Isolation::Uncommitted, Prefetch::Little),
                            self.bell.clone(),
                        )?),
                    };
                reader.follow(topic, partition, offset)?;
            }
            run.cursors.insert(partition, cursor);
        }
        if run.cursors.values().all(Cursor::is_done) {
            self.plant.close(run.reader.take());
        }
        Ok(())
    }

    fn announce(&mut self, desk: &mut Desk, active: &[u32], now: Millis) {
        self.announced.retain(|partition, _| active.contains(partition));
        for &partition in active {
            let mut loaded = BTreeMap::new();
            for run in self.runs.values().filter(|run| !run.campaign.has_started(now)) {
                let ready = run
                    .cursors
                    .get(&partition)
                    .is_some_and(|it| it.is_done() || !it.at_hand.is_empty());
                *loaded.entry(run.audience.id).or_insert(true) &= ready;
            }
            let audiences: Vec<_> =
                loaded.into_iter().filter_map(|(id, ready)| ready.then_some(id)).collect();
            let (said, at) = self.announced.entry(partition).or_default();
            if *said != audiences || !audiences.is_empty() && uptime() > *at + READY_EVERY {
                (*said, *at) = (audiences.clone(), uptime());
                desk.outbox.signal(&Signal::Loaded { partition, audiences, at: now });
            }
        }
    }

    /// Takes people from the partition that is furthest behind, and moves its cursor past them.
    pub fn take(&mut self, desk: &mut Desk, id: RunId, most: usize) -> Result<Slice> {
        let run = self.runs.get_mut(&id).context("no such run")?;
        let loaded = run.cursors.iter_mut().filter(|(_, cursor)| !cursor.at_hand.is_empty());
        let (&partition, cursor) = loaded
            .min_by_key(|(partition, cursor)| (cursor.fed / STRETCH, **partition))
            .context("nobody at hand")?;
        let members: Vec<_> = cursor.at_hand.drain(..most.min(cursor.at_hand.len())).collect();
        let (offset, first_seat) = (cursor.offset, cursor.seat);
        cursor.fed += members.len();
        cursor.seat += members.len() as u32;
        if cursor.at_hand.is_empty() {
            (cursor.offset, cursor.seat) = (offset + 1, 0);
        }
        desk.state(partition)?
            .set(key(id), Some(internal::encode(&(cursor.offset, cursor.seat))))?;
        if let Some(reader) = run.reader.as_mut().filter(|_| cursor.is_done()) {
            reader.forget(&self.plant.topics.audiences, partition)?;
        }
        run.load(&self.plant, id.1)?;
        Ok(Slice { partition, offset, first_seat, members })
    }

    /// Drops the cursors of campaigns that have been deleted.
    pub fn tidy(&self, desk: &mut Desk, partition: u32) -> Result<()> {
        let state = desk.state(partition)?;
        for key in state.keys(&Space::Cursor.key(&[]))? {
            if self.plant.mirror.campaigns.read().is_deleted(Space::first_number(&key)) {
                state.set(key, None)?;
            }
        }
        Ok(())
    }
}

fn key((campaign, cohort): RunId) -> Vec<u8> {
    Space::Cursor.key(&[campaign, cohort.into()])
}

impl Run {
    /// Puts the next chunk at hand wherever none is. Says whether it gave up with more to skip.
    fn load(&mut self, plant: &Plant, cohort: u8) -> Result<bool> {
        let Some(reader) = &mut self.reader else { return Ok(false) };
        let mut more = false;
        for (partition, cursor) in &mut self.cursors {
            let mut skips = 0..64;
            while cursor.at_hand.is_empty() && !cursor.is_done() {
                if skips.next().is_none() {
                    more = true;
                    break;
                }
                let Some((offset, record)) =
                    reader.read(&plant.topics.audiences, *partition, 1)?.pop()
                else {
                    break;
                };
                if let Some(members) = chunks::members(&record, self.audience.id, Some(cohort))? {
                    cursor.offset = offset;
                    cursor.at_hand.extend(members.into_iter().skip(cursor.seat as usize));
                }
            }
        }
        Ok(more)
    }
}
