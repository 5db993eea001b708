//! Route: admit, dedupe, suppress, select a channel, batch, and release in turn. It always drains
//! its input, and parks whatever must wait.

mod contest;
mod credit;
mod digests;
mod dispatch;
mod feed;
mod forward;
mod inputs;
mod intake;
mod lookup;
mod order;
mod release;
mod spending;
mod watches;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Prefetch, Record};
use bellwire_processors::runs;
use bellwire_schemas::{Batch, Millis, Origin, internal};
use foldhash::HashMap;

use self::{dispatch::Dispatcher, feed::Feeder, inputs::Inputs, lookup::Lookups, release::Release};
pub use self::{
    feed::READY_EVERY,
    forward::{Forwarded, Replayed},
    intake::vouch,
};
use crate::{
    decode::{Decoder, WriterSchemas},
    plant::Plant,
    runner::{Desk, Flow, IDLE, Layout, Queue, Stage, Worker},
    topics::RouteGroup,
};

/// Records taken from one source before the next has its turn.
const BITE: usize = 500;

pub fn spawn(plant: &Arc<Plant>, group: RouteGroup) -> Result<Worker> {
    let (inputs, topics) = Inputs::of(group, &plant.topics);
    let layout = Layout {
        group: group.name().to_owned(),
        inputs: topics,
        partitions: plant.topics.partitions,
        stateful: true,
        is_pressing: group == RouteGroup::Urgent,
        prefetch: if group == RouteGroup::Urgent { Prefetch::Roomy } else { Prefetch::Ample },
        linger: if group == RouteGroup::Urgent {
            Duration::ZERO
        } else {
            Duration::from_millis(100)
        },
    };
    let bell = Bell::default();
    plant.mirror.watch(bell.clone());
    let schemas =
        plant.registry.clone().map(|it| WriterSchemas::start(it, &plant.runtime, bell.clone()));
    let shared = plant.clone();
    Worker::spawn(plant, layout, bell.clone(), move || Route {
        plant: shared.clone(),
        group,
        lookups: Lookups::new(bell.clone()),
        inputs: inputs.clone(),
        decoder: Decoder::new(schemas.clone()),
        dispatcher: Dispatcher::new(shared.clone(), group),
        feeder: Feeder::new(shared.clone(), bell.clone()),
        fed: 0,
        feed_before_commit: Batch::MOST_RECIPIENTS,
        forwards: HashMap::default(),
        release: Release::new(shared.clone()),
    })
}

struct Route {
    plant: Arc<Plant>,
    group: RouteGroup,
    lookups: Lookups,
    inputs: Inputs,
    decoder: Decoder,
    dispatcher: Dispatcher,
    feeder: Feeder,
    /// Campaigns' people since the last commit.
    fed: usize,
    feed_before_commit: usize,
    forwards: HashMap<(RouteGroup, u32), Vec<Forwarded>>,
    release: Release,
}

impl Route {
    fn offer_gathered(
        &mut self,
        desk: &mut Desk,
        wanted: impl Fn(&Flow, Millis) -> bool,
    ) -> Result<()> {
        for (key, batcher) in
            self.dispatcher.gathered.extract_if(|(_, flow, due), _| wanted(flow, *due))
        {
            self.release.offer(desk, key, batcher.finish())?;
        }
        Ok(())
    }

    /// Says whether it found anything.
    fn read(&mut self, desk: &mut Desk, partition: u32, now: Millis) -> Result<bool> {
        let mut found = false;
        for input in 0..self.inputs.sends.len() {
            let (source, owner) = self.inputs.sends[input].clone();
            // The time comes second, or a record could seem to be from the future.
            let (records, now) = (desk.consume(partition, input, BITE)?, Millis::now());
            for (offset, record) in records {
                found = true;
                self.take_record(
                    desk,
                    (Origin { source, partition, offset }, owner.clone(), record),
                    now,
                )?;
            }
        }
        let forwarded = self.inputs.forwarded;
        for record in desk.consume(partition, forwarded, 4)? {
            found = true;
            desk.outbox.expect(record.1.bytes().len());
            for work in desk.decode::<Vec<Forwarded>>(partition, forwarded, record)? {
                self.take_forwarded(desk, work, now)?;
            }
        }
        Ok(found)
    }

    /// Takes up parked requests that can go on, and says how long until more can.
    fn resume(&mut self, desk: &mut Desk, partition: u32, now: Millis) -> Result<Duration> {
        let mut sleep = IDLE;
        let mut ready = Vec::new();
        for (queue, due) in desk.state(partition)?.queues() {
            match queue {
                Queue::Scheduled | Queue::Digests if due > now => sleep = sleep.min(due.since(now)),
                Queue::Scheduled | Queue::Digests => ready.push(queue.clone()),
                Queue::Schema(id) if self.decoder.has_answer(*id) => ready.push(queue.clone()),
                _ => {}
            }
        }
        for queue in ready {
            sleep = Duration::ZERO;
            for _ in 0..BITE {
                let Some(entry) = desk.state(partition)?.unpark(&queue, now)? else { break };
                desk.outbox.expect(entry.len());
                match queue {
                    Queue::Scheduled => self.send(desk, internal::decode(&entry)?, now)?,
                    Queue::Digests => self.close_digest(desk, partition, entry, now)?,
                    _ => self.take_record(desk, internal::decode(&entry)?, now)?,
                }
                if desk.must_commit() {
                    break;
                }
            }
        }
        Ok(sleep)
    }
}

impl Stage for Route {
    fn adopt(&mut self, desk: &mut Desk, partition: u32) -> Result<()> {
        self.dispatcher.watches.adopt(partition);
        self.dispatcher.spending.adopt(desk, partition)?;
        self.feeder.tidy(desk, partition)
    }

    fn forget(&mut self, partition: u32) {
        self.dispatcher.spending.forget(partition);
    }

    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        let (active, mut sleep) = (desk.active(), IDLE);
        if self.group == RouteGroup::Rest && self.feeder.sync(desk, &active, Millis::now())? {
            sleep = Duration::ZERO;
        }
        sleep = sleep.min(self.take_turns(desk, &active)?);
        for &partition in &active {
            let now = Millis::now();
            sleep = sleep
                .min(self.resume(desk, partition, now)?)
                .min(self.watch(desk, partition, now)?);
            if self.read(desk, partition, now)? {
                sleep = Duration::ZERO;
            }
        }
        Ok(sleep.min(self.look_up(desk, &active)?))
    }

    fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        for ((group, partition), requests) in self.forwards.drain() {
            for requests in runs(&requests, Batch::MOST_BYTES, Forwarded::size) {
                let record = Record::new(None, Some(internal::encode(requests)));
                desk.outbox.push(&self.plant.topics.forward[group as usize], partition, record);
            }
        }
        self.dispatcher.watches.flush(desk)?;
        self.dispatcher.spending.flush(desk)?;
        self.offer_gathered(desk, |_, _| true)
    }

    fn committed(&mut self, _began: Duration, offsets: &[u64]) {
        self.release.credit.committed(offsets);
        let grown = self.feed_before_commit.max(self.fed.saturating_mul(4));
        self.feed_before_commit = if self.fed == 0 { Batch::MOST_RECIPIENTS } else { grown };
        self.fed = 0;
    }
}
