//! Route: admit, dedupe, suppress, select a channel, batch, and release in turn. It always drains
//! its input, and parks whatever must wait.

mod credit;
mod decode;
mod intake;
mod release;
mod writers;

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Record};
use bellwire_processors::{Admitted, Batcher, ScopeCache, Selection, runs};
use bellwire_schemas::{Batch, Lane, Millis, Origin, Source, internal};
use foldhash::HashMap;

use self::{decode::Decoder, release::Release, writers::WriterSchemas};
use crate::{
    plant::Plant,
    runner::{Desk, Flow, IDLE, Layout, Queue, Stage, Worker},
    topics::RouteGroup,
};

/// Records taken from one source before the next has its turn.
const BITE: usize = 500;

pub fn spawn(plant: &Arc<Plant>, group: RouteGroup) -> Result<Worker> {
    let lanes: Vec<_> =
        Lane::ALL.into_iter().filter(|lane| RouteGroup::of(*lane) == group).collect();
    let sends = lanes.iter().map(|lane| &plant.topics.send[*lane as usize]);
    let layout = Layout {
        group: group.name().to_owned(),
        inputs: sends.chain([&plant.topics.forward[group as usize]]).cloned().collect(),
        partitions: plant.topics.partitions,
        stateful: true,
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
    Worker::spawn(plant, layout, bell, move || Route {
        plant: shared.clone(),
        group,
        lanes: lanes.clone(),
        decoder: Decoder::new(schemas.clone()),
        scopes: ScopeCache::default(),
        selection: Selection::default(),
        gathered: HashMap::default(),
        forwards: HashMap::default(),
        release: Release::new(shared.clone()),
    })
}

struct Route {
    plant: Arc<Plant>,
    group: RouteGroup,
    /// Of the inputs. The last input holds forwarded requests, and has none.
    lanes: Vec<Lane>,
    decoder: Decoder,
    scopes: ScopeCache,
    /// Kept for its buffers.
    selection: Selection,
    gathered: HashMap<(u32, Flow), Batcher>,
    forwards: HashMap<(RouteGroup, u32), Vec<Admitted>>,
    release: Release,
}

impl Route {
    /// Says whether it found anything.
    fn read(&mut self, desk: &mut Desk, partition: u32, now: Millis) -> Result<bool> {
        let mut found = false;
        for input in 0..self.lanes.len() {
            let source = Source::Send(self.lanes[input]);
            for (offset, record) in desk.consume(partition, input, BITE)? {
                found = true;
                self.take_record(desk, Origin { source, partition, offset }, record, now)?;
            }
        }
        let forwarded = self.lanes.len();
        for record in desk.consume(partition, forwarded, 4)? {
            found = true;
            desk.outbox.expect(record.1.bytes().len());
            for request in desk.decode::<Vec<Admitted>>(partition, forwarded, record)? {
                self.take_request(desk, request, now)?;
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
                Queue::Scheduled if due > now => sleep = sleep.min(due.since(now)),
                Queue::Scheduled => ready.push(queue.clone()),
                Queue::Schema(id) if self.decoder.has_answer(*id) => ready.push(queue.clone()),
                _ => {}
            }
        }
        for queue in ready {
            sleep = Duration::ZERO;
            for _ in 0..BITE {
                let Some(entry) = desk.state(partition)?.unpark(&queue, now)? else { break };
                desk.outbox.expect(entry.len());
                if queue == Queue::Scheduled {
                    self.dispatch(desk, internal::decode(&entry)?, now);
                } else {
                    let (origin, record) = internal::decode(&entry)?;
                    self.take_record(desk, origin, record, now)?;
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
    fn step(&mut self, desk: &mut Desk) -> Result<Duration> {
        let mut sleep = self.release.release_parked(desk)?;
        for partition in desk.active() {
            let now = Millis::now();
            sleep = sleep.min(self.resume(desk, partition, now)?);
            if self.read(desk, partition, now)? {
                sleep = Duration::ZERO;
            }
            if desk.must_commit() {
                break;
            }
        }
        Ok(sleep)
    }

    fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        for ((group, partition), requests) in self.forwards.drain() {
            for requests in runs(&requests, Batch::MOST_BYTES, Admitted::size) {
                let record = Record::new(None, Some(internal::encode(requests)));
                desk.outbox.push(&self.plant.topics.forward[group as usize], partition, record);
            }
        }
        for ((partition, flow), batcher) in self.gathered.drain() {
            self.release.offer(desk, partition, flow, batcher.finish())?;
        }
        Ok(())
    }

    fn committed(&mut self, _began: Duration, offsets: &[u64]) {
        self.release.credit.committed(offsets);
    }
}
