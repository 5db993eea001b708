//! Deliver: one group for each provider. The stage's thread reads batches and commits what became
//! of them. A second thread, the sender, talks to the provider, and never waits on the log.

mod condition;
mod herald;
mod job;
mod last_check;
mod lease;
mod line;
mod link;
mod meter;
mod sender;
mod settle;

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use anyhow::{Context, Result};
use bellwire_connectors::{
    log::{Bell, Prefetch},
    providers::Provider,
};
use bellwire_processors::campaign::Gate;
use bellwire_schemas::{Batch, Channel, Lane, Millis, Name, Signal, internal};

pub use self::meter::Meter;
use self::{
    herald::Herald,
    job::{Begun, Job, Open},
    lease::Lease,
    link::{Link, Order},
    settle::Settlement,
};
use crate::{
    plant::{Plant, uptime},
    runner::{Desk, IDLE, Layout, Queue, Space, Stage, State, Worker},
};

/// A request still unanswered by then counts as timed out, and the next owner sends it again.
const LONGEST_DRAIN: Duration = Duration::from_secs(15);
const COMMIT_EVERY: Duration = Duration::from_millis(200);
const STRAYS_AT_ONCE: usize = 20;
/// Recipients of one lane that wait in the sender.
const MOST_QUEUED: f64 = 10_000.0;

pub fn spawn(
    plant: &Arc<Plant>,
    name: &Name,
    provider: Box<dyn Provider>,
    channel: Channel,
) -> Result<Worker> {
    let outlet = plant.topics.outlets.get(name).context("no such provider")?;
    let layout = Layout {
        group: outlet.group.clone(),
        inputs: outlet.topics.to_vec(),
        partitions: outlet.partitions,
        stateful: true,
        is_pressing: true,
        prefetch: Prefetch::Roomy,
        linger: COMMIT_EVERY,
    };
    let bell = Bell::default();
    plant.mirror.watch(bell.clone());
    let link = sender::spawn(name, provider, channel, plant, bell.clone())?;
    let (shared, name) = (plant.clone(), name.clone());
    Worker::spawn(plant, layout, bell, move || Deliver {
        plant: shared.clone(),
        name: name.clone(),
        link: link.clone(),
        lease: Lease::default(),
        last_served: [0; 3],
        open: BTreeMap::new(),
        settlement: Settlement::new(shared.clone(), name.clone(), channel),
        announced: BTreeMap::new(),
        leaving_since: BTreeMap::new(),
        herald: Herald::new(shared.clone(), name.clone(), link.clone()),
    })
}

struct Deliver {
    plant: Arc<Plant>,
    name: Name,
    link: Link,
    lease: Lease,
    /// For each lane, the partition that last gave the sender a batch.
    last_served: [u32; 3],
    /// By job id.
    open: BTreeMap<u64, Open>,
    settlement: Settlement,
    /// Each partition's positions as route last heard them.
    announced: BTreeMap<u32, [u64; 3]>,
    herald: Herald,
    leaving_since: BTreeMap<u32, Duration>,
}

impl Deliver {
    fn start(
        &mut self,
        partition: u32,
        lane: Lane,
        batch: Batch,
        bytes: usize,
        begun: Begun,
    ) -> Result<()> {
        let job = Job::new(lane, batch, bytes);
        self.open.insert(job.id, Open::new(job.clone(), partition, begun));
        self.link.submit(job)
    }

    /// Keeps the sender supplied, from each partition in turn. `take` starts what one has next.
    fn supply(
        &mut self,
        desk: &mut Desk,
        lane: Lane,
        mut take: impl FnMut(&mut Self, &mut Desk, u32, Lane) -> Result<()>,
    ) -> Result<()> {
        let window = (self.plant.quota(&self.name).each_second() * desk.share() / 2.0)
            .clamp(1.0, MOST_QUEUED) as usize;
        let mut partitions = desk.active();
        // Strictly in turn, or a batch's wait would be a matter of luck.
        partitions.sort_by_key(|it| (*it <= self.last_served[lane as usize], *it));
        let mut line = VecDeque::from(partitions);
        while self.link.queued(lane) < window
            && let Some(partition) = line.pop_front()
        {
            let jobs_before = self.open.len();
            take(self, desk, partition, lane)?;
            if self.open.len() > jobs_before {
                self.last_served[lane as usize] = partition;
                line.push_back(partition);
            }
        }
        Ok(())
    }

    fn take_from_log(&mut self, desk: &mut Desk, partition: u32, lane: Lane) -> Result<()> {
        let input = lane as usize;
        for _ in 0..STRAYS_AT_ONCE {
            let Some(record) = desk.read(partition, input, 1)?.pop() else { break };
            let (offset, bytes) = (record.0, record.1.bytes().len());
            let batch: Batch = desk.decode(partition, input, record)?;
            if batch.recipients() > 0 {
                return self.start(partition, lane, batch, bytes, Begun::Not { offset });
            }
            desk.advance(partition, input, offset + 1)?;
        }
        Ok(())
    }

    /// Says how long until a retry is due.
    fn take_parked(&mut self, desk: &mut Desk, partition: u32, lane: Lane) -> Result<Duration> {
        let (state, retries, now) = (desk.state(partition)?, Queue::Retry(lane), Millis::now());
        let resumed = self.resumed(state, lane, now);
        if let Some(entry) = state.unpark(resumed.as_ref().unwrap_or(&retries), now)? {
            self.start(partition, lane, internal::decode(&entry)?, entry.len(), Begun::Unsaved)?;
        }
        Ok(state.first_due(&retries).map_or(IDLE, |due| due.since(now)))
    }

    /// Parked batches that are no longer paused, or whose campaign can only expire.
    fn resumed(&self, state: &State, lane: Lane, now: Millis) -> Option<Queue> {
        let (campaigns, rules) = (self.plant.mirror.campaigns.read(), &self.plant.rules());
        let can_move = |id| {
            campaigns.gate(id, now) != Gate::Shut
                || campaigns.get(id).is_some_and(|it| it.has_expired(rules, now))
        };
        let found = state.queues().find(|(queue, due)| match queue {
            _ if *due > now => false,
            Queue::Paused(its, id) => *its == lane && can_move(*id),
            Queue::Halted(its, service) => {
                *its == lane && !self.plant.is_paused(&self.name, Some(lane), Some(service))
            }
            _ => false,
        });
        found.map(|(queue, _)| queue.clone())
    }

    fn collect(&mut self, desk: &mut Desk) -> Result<()> {
        let mut results = self.link.take_results();
        results.sort_unstable_by_key(|result| (result.job, result.slot.index));
        for results in results.chunk_by(|a, b| a.job == b.job) {
            // The job may be from before the group was last joined.
            let Some(open) = self.open.get_mut(&results[0].job) else { continue };
            for result in results {
                self.settlement.record(&mut desk.outbox, open, result);
            }
            if open.note_done(desk, results.iter().map(|result| result.slot))? {
                self.open.remove(&results[0].job);
            }
        }
        if self.link.shared.in_dead_wave.load(Ordering::Relaxed) {
            self.settlement.revoke_marks(&mut desk.outbox);
        }
        Ok(())
    }

    fn withdraw(&self, going: impl Fn(&Open) -> bool) {
        let newly = self.open.values().filter(|open| going(open) && !open.job.withdraw()).count();
        if newly > 0 {
            // A sender that has gone has nothing to purge.
            let _ = self.link.order(Order::Purge);
        }
    }
}

impl Stage for Deliver {
    fn adopt(&mut self, desk: &mut Desk, partition: u32) -> Result<()> {
        self.announced.insert(partition, [0; 3]);
        self.herald.has_new_partition();
        self.herald.pass_on(desk)?;
        let state = desk.state(partition)?;
        for key in state.keys(&Space::Open.key(&[]))? {
            let entry = state.get(&key)?.unwrap_or_default();
            let batch: Batch = internal::decode(&entry)?;
            let lane = batch.messages.first().map(|it| it.subject.lane).unwrap_or_default();
            self.start(partition, lane, batch, entry.len(), Begun::Saved { key, stale: false })?;
        }
        Ok(())
    }

    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        self.collect(desk)?;
        let mut sleep = IDLE;
        for lane in Lane::ALL {
            self.supply(desk, lane, |stage, desk, partition, lane| {
                sleep = sleep.min(stage.take_parked(desk, partition, lane)?);
                stage.take_from_log(desk, partition, lane)
            })?;
        }
        self.herald.pass_on(desk)?;
        self.settlement.meter.tell(desk, &self.name);
        // Results do not ring: a wake-up for each would cost more than sending it.
        Ok(if self.open.is_empty() { sleep } else { sleep.min(COMMIT_EVERY / 8) })
    }

    fn settle(&mut self, _desk: &mut Desk, partition: u32) -> bool {
        self.withdraw(|open| open.partition == partition);
        // The sender lets go of a job only after it has handed in the job's last result.
        let quiet = |open: &Open| open.partition != partition || Arc::strong_count(&open.job) == 1;
        let since = *self.leaving_since.entry(partition).or_insert_with(uptime);
        self.open.values().all(quiet) || uptime() > since + LONGEST_DRAIN
    }

    fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        self.collect(desk)?;
        self.settlement.flush(desk)?;
        let mut begun = BTreeMap::<u32, [u64; 3]>::new();
        for open in self.open.values_mut() {
            open.save(desk)?;
            begun.entry(open.partition).or_default()[open.job.lane as usize] +=
                open.begun_recipients() as u64;
        }
        for (&partition, announced) in &mut self.announced {
            desk.state(partition)?.count_begun(begun.remove(&partition).unwrap_or_default());
            let offsets: [u64; 3] = desk.positions(partition)?.try_into()?;
            if std::mem::replace(announced, offsets) != offsets {
                desk.outbox.signal(&Signal::Progress {
                    provider: self.name.clone(),
                    partition,
                    offsets,
                });
            }
        }
        Ok(())
    }

    /// Or a login code would wait for the commit of a campaign's results.
    const OVERLAPS_COMMITS: bool = true;

    fn while_committing(&mut self, desk: &mut Desk) -> Result<()> {
        Lane::ALL.into_iter().try_for_each(|lane| self.supply(desk, lane, Self::take_from_log))
    }

    fn committed(&mut self, began: Duration, _offsets: &[u64]) {
        // If the sender has gone, the next job says so.
        let _ = self.link.order(Order::Lease { until: self.lease.renew(began, uptime()) });
        self.link.shared.wants_lease.store(false, Ordering::Relaxed);
    }

    fn forget(&mut self, partition: u32) {
        self.open.retain(|_, open| open.partition != partition);
        self.announced.remove(&partition);
        self.leaving_since.remove(&partition);
    }
}

impl Drop for Deliver {
    fn drop(&mut self) {
        self.withdraw(|_| true);
    }
}
