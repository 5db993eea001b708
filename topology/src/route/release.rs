//! Lets batches go to the providers: in turn, at their pace, as credit allows. The backlog stays
//! here, where it can be reordered and stopped, and delivery lag stays short.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_processors::{Category, Pacer, Turns, campaign::Gate};
use bellwire_schemas::{Batch, Millis, Name, Rate, internal};
use foldhash::HashMap;

use super::credit::Credit;
use crate::{
    plant::{Plant, uptime},
    runner::{Desk, Flow, IDLE, Queue},
};

/// A commit can keep the stage busy for about this long.
const PACE_SLACK: Duration = Duration::from_millis(100);

/// A campaign has a pace of its own. Single events share their category's.
fn pace(plant: &Plant, flow: &Flow) -> Rate {
    let rules = &plant.settings.rules;
    match flow.campaign {
        Some(id) => {
            let campaigns = plant.mirror.campaigns.read();
            let sending = campaigns.get(id).filter(|campaign| campaign.cancelled_at.is_none());
            sending.map_or(Rate::MAX, |campaign| campaign.rate(rules, Millis::now()))
        }
        None => rules.categories().get(&flow.category).map_or(Rate::MAX, Category::pace),
    }
}

pub fn batch_size(plant: &Plant, flow: &Flow) -> usize {
    let quota = plant.topics.outlets.get(&flow.provider).map_or(Rate::MAX, |outlet| outlet.rate);
    bellwire_processors::batch_size(quota).min(bellwire_processors::batch_size(pace(plant, flow)))
}

pub struct Release {
    plant: Arc<Plant>,
    pub credit: Credit,
    /// By category and campaign.
    pacers: HashMap<(Name, Option<u64>), Pacer>,
    pub turns: Turns<Flow>,
}

impl Release {
    pub fn new(plant: Arc<Plant>) -> Self {
        let credit = Credit::new(plant.clone());
        Self { plant, credit, pacers: HashMap::default(), turns: Turns::default() }
    }

    /// How long until the flow may release a batch. New credit and commands ring the bell.
    pub fn wait(&self, flow: &Flow, share: f64, now: Millis) -> Duration {
        let shut = flow
            .campaign
            .is_some_and(|id| self.plant.mirror.campaigns.read().gate(id, now) == Gate::Shut);
        if shut || share == 0.0 || !self.credit.allows(&flow.provider, flow.lane, share) {
            return IDLE;
        }
        let pacer = self.pacers.get(&(flow.category.clone(), flow.campaign));
        pacer
            .map(|pacer| pacer.wait_at(self.share_of_pace(flow, share), uptime()))
            .unwrap_or_default()
    }

    fn share_of_pace(&self, flow: &Flow, share: f64) -> Rate {
        Rate::per_second(pace(&self.plant, flow).each_second() * share)
    }

    fn send(
        &mut self,
        desk: &mut Desk,
        flow: &Flow,
        recipients: usize,
        batch: Vec<u8>,
    ) -> Result<()> {
        let pace = self.share_of_pace(flow, desk.share());
        let pacer = self.pacers.entry((flow.category.clone(), flow.campaign)).or_default();
        pacer.take(recipients, pace, PACE_SLACK, uptime());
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
        let (queue, share, now) = (Queue::Flow(flow.clone()), desk.share(), Millis::now());
        for batch in batches {
            let (recipients, mut bytes) = (batch.recipients(), internal::encode(&batch));
            let state = desk.state(partition)?;
            if state.first_due(&queue).is_none_or(|due| due > now)
                && self.wait(&flow, share, now).is_zero()
            {
                self.send(desk, &flow, recipients, bytes)?;
            } else {
                // With its size at the end, a parked batch goes on without being decoded.
                bytes.extend((recipients as u16).to_le_bytes());
                state.park(&queue, now, bytes)?;
            }
        }
        Ok(())
    }

    pub fn release_parked(
        &mut self,
        desk: &mut Desk,
        partition: u32,
        flow: &Flow,
        now: Millis,
    ) -> Result<()> {
        let mut batch =
            desk.state(partition)?.unpark(&Queue::Flow(flow.clone()), now)?.unwrap_or_default();
        let (_, size) = batch.split_last_chunk().context("a parked batch is cut short")?;
        let recipients = u16::from_le_bytes(*size).into();
        batch.truncate(batch.len() - size_of::<u16>());
        self.send(desk, flow, recipients, batch)
    }
}
