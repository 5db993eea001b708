//! Lets batches go to the providers: in turn, at their category's pace, as credit allows. The
//! backlog stays here, where it can be reordered, and delivery lag stays short.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_processors::{Category, Pacer, Turns, batch_size};
use bellwire_schemas::{Batch, Millis, Name, Rate, internal};
use foldhash::HashMap;

use super::credit::Credit;
use crate::{
    plant::{Plant, uptime},
    runner::{Desk, Flow, IDLE, Queue},
};

/// A commit can keep the stage busy for about this long.
pub const PACE_SLACK: Duration = Duration::from_millis(100);

pub struct Release {
    plant: Arc<Plant>,
    pub credit: Credit,
    /// By category.
    pacers: HashMap<Name, Pacer>,
    turns: Turns<Flow>,
}

impl Release {
    pub fn new(plant: Arc<Plant>) -> Self {
        let credit = Credit::new(plant.clone());
        Self { plant, credit, pacers: HashMap::default(), turns: Turns::default() }
    }

    fn pace(&self, flow: &Flow) -> Rate {
        self.plant.settings.rules.categories().get(&flow.category).map_or(Rate::MAX, Category::pace)
    }

    pub fn batch_size(&self, flow: &Flow) -> usize {
        let quota = self.plant.topics.outlets.get(&flow.provider).map_or(Rate::MAX, |it| it.rate);
        batch_size(quota).min(batch_size(self.pace(flow)))
    }

    /// How long until the flow may release a batch. New credit rings the bell.
    fn wait(&self, flow: &Flow, share: f64) -> Duration {
        if !self.credit.allows(&flow.provider, flow.lane, share) {
            return IDLE;
        }
        self.pacers.get(&flow.category).map(|pacer| pacer.wait(uptime())).unwrap_or_default()
    }

    fn send(
        &mut self,
        desk: &mut Desk,
        flow: &Flow,
        recipients: usize,
        batch: Vec<u8>,
    ) -> Result<()> {
        let pace = Rate::per_second(self.pace(flow).each_second() * desk.share());
        self.pacers.entry(flow.category.clone()).or_default().take(
            recipients,
            pace,
            PACE_SLACK,
            uptime(),
        );
        self.turns.served(flow, recipients);
        self.credit.spend(&mut desk.outbox, &flow.provider, flow.lane, recipients, batch)
    }

    /// Releases new batches at once if nothing holds the flow back, and parks them otherwise.
    pub fn offer(
        &mut self,
        desk: &mut Desk,
        partition: u32,
        flow: Flow,
        batches: Vec<Batch>,
    ) -> Result<()> {
        let (queue, share) = (Queue::Flow(flow.clone()), desk.share());
        for batch in batches {
            let (recipients, mut bytes) = (batch.recipients(), internal::encode(&batch));
            let state = desk.state(partition)?;
            if share > 0.0 && state.first_due(&queue).is_none() && self.wait(&flow, share).is_zero()
            {
                self.send(desk, &flow, recipients, bytes)?;
            } else {
                // With its size at the end, a parked batch goes on without being decoded.
                bytes.extend((recipients as u16).to_le_bytes());
                state.park(&queue, Millis::now(), bytes)?;
            }
        }
        Ok(())
    }

    /// Says how long until more could go.
    pub fn release_parked(&mut self, desk: &mut Desk) -> Result<Duration> {
        self.credit.refresh();
        let (active, share) = (desk.active(), desk.share());
        while !desk.must_commit() {
            let mut sleep = IDLE;
            let mut next: Option<((u64, Millis), u32, Flow)> = None;
            for &partition in &active {
                for (queue, parked_at) in desk.state(partition)?.queues() {
                    let Queue::Flow(flow) = queue else { continue };
                    let (wait, rank) =
                        (self.wait(flow, share), (self.turns.place(flow), parked_at));
                    sleep = sleep.min(wait);
                    if wait.is_zero() && next.as_ref().is_none_or(|(best, ..)| rank < *best) {
                        next = Some((rank, partition, flow.clone()));
                    }
                }
            }
            let Some(((_, parked_at), partition, flow)) = next else { return Ok(sleep) };
            let entry = desk.state(partition)?.unpark(&Queue::Flow(flow.clone()), parked_at)?;
            let mut batch = entry.unwrap_or_default();
            let (_, size) = batch.split_last_chunk().context("a parked batch is cut short")?;
            let recipients = u16::from_le_bytes(*size).into();
            batch.truncate(batch.len() - size_of::<u16>());
            self.send(desk, &flow, recipients, batch)?;
        }
        Ok(Duration::ZERO)
    }
}
