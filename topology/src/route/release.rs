//! Lets batches go to the providers: in turn, at their pace, as credit allows. The backlog stays
//! here, where it can be reordered and stopped, and delivery lag stays short.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_processors::{Category, Pacer, Rules, campaign::Gate};
use bellwire_schemas::{Batch, Lane, Millis, Name, Rate, internal};
use foldhash::HashMap;

use super::{credit::Credit, dispatch::AT_ONCE, order::Order};
use crate::{
    plant::{Plant, uptime},
    runner::{Desk, Flow, IDLE, Queue},
};

/// A commit can keep the stage busy for about this long.
const PACE_SLACK: Duration = Duration::from_millis(100);

#[derive(PartialEq, Eq, Hash)]
enum Limit {
    /// Single events share their category's pace. A campaign has its own.
    Category(Name),
    Campaign(u64),
    Budget {
        service: Name,
        urgent: bool,
    },
}

fn limits(plant: &Plant, rules: &Rules, flow: &Flow) -> [(Limit, Rate); 2] {
    let pace = match flow.campaign {
        Some(id) => {
            let campaigns = plant.mirror.campaigns.read();
            let now = Millis::now();
            let sending = campaigns
                .get(id)
                .filter(|it| it.cancelled_at.is_none() && !it.has_expired(rules, now));
            (Limit::Campaign(id), sending.map_or(Rate::MAX, |it| it.rate(rules, now)))
        }
        None => {
            let pace = rules.categories().get(&flow.category).map_or(Rate::MAX, Category::pace);
            (Limit::Category(flow.category.clone()), pace)
        }
    };
    let budget = Limit::Budget { service: flow.service.clone(), urgent: flow.lane == Lane::Urgent };
    [pace, (budget, rules.service(&flow.service).budget(flow.lane))]
}

pub fn batch_size(plant: &Plant, flow: &Flow) -> usize {
    let rates = limits(plant, &plant.rules(), flow).map(|(_, rate)| rate);
    let all = rates.into_iter().chain([plant.quota(&flow.provider)]);
    all.map(bellwire_processors::batch_size).min().unwrap_or(1)
}

pub struct Release {
    plant: Arc<Plant>,
    pub credit: Credit,
    pacers: HashMap<Limit, Pacer>,
    pub order: Order,
}

impl Release {
    pub fn new(plant: Arc<Plant>) -> Self {
        let credit = Credit::new(plant.clone());
        Self { plant, credit, pacers: HashMap::default(), order: Order::default() }
    }

    /// A pause does not hold what can only expire.
    pub fn gate(&self, flow: &Flow, now: Millis) -> Gate {
        let Some(id) = flow.campaign else { return Gate::Open };
        let campaigns = self.plant.mirror.campaigns.read();
        let has_expired =
            || campaigns.get(id).is_some_and(|it| it.has_expired(&self.plant.rules(), now));
        match campaigns.gate(id, now) {
            Gate::Shut if has_expired() => Gate::Open,
            gate => gate,
        }
    }

    /// How long until the flow may release a batch. New credit and commands ring the bell.
    pub fn wait(&self, flow: &Flow, share: f64, now: Millis) -> Duration {
        if self.gate(flow, now) == Gate::Shut
            || self.plant.is_paused(&flow.provider, Some(flow.lane), Some(&flow.service))
            || share == 0.0
            || !self.credit.allows(&flow.provider, flow.lane, share)
        {
            return IDLE;
        }
        let waits = limits(&self.plant, &self.plant.rules(), flow).map(|(limit, rate)| {
            self.pacers.get(&limit).map(|pacer| pacer.wait_at(rate.times(share), uptime()))
        });
        waits.into_iter().flatten().max().unwrap_or_default()
    }

    fn send(
        &mut self,
        desk: &mut Desk,
        flow: &Flow,
        recipients: usize,
        batch: Vec<u8>,
    ) -> Result<()> {
        let rules = self.plant.rules();
        for (limit, rate) in
            limits(&self.plant, &rules, flow).into_iter().filter(|(_, rate)| *rate != Rate::MAX)
        {
            self.pacers.entry(limit).or_default().take(
                recipients,
                rate.times(desk.share()),
                PACE_SLACK,
                uptime(),
            );
        }
        self.order.served(flow, recipients, rules.service(&flow.service).weight.get());
        self.credit.spend(&mut desk.outbox, &flow.provider, flow.lane, recipients, batch)
    }

    /// Releases new batches at once if nothing holds them back, and parks them otherwise.
    pub fn offer(
        &mut self,
        desk: &mut Desk,
        (partition, flow, due): (u32, Flow, Millis),
        batches: Vec<Batch>,
    ) -> Result<()> {
        let (queue, share, now) = (Queue::Flow(flow.clone()), desk.share(), Millis::now());
        for batch in batches {
            let (recipients, mut bytes) = (batch.recipients(), internal::encode(&batch));
            let state = desk.state(partition)?;
            let first_in_line =
                due == AT_ONCE && state.first_due(&queue).is_none_or(|head| head > now);
            if first_in_line && self.wait(&flow, share, now).is_zero() {
                self.send(desk, &flow, recipients, bytes)?;
            } else {
                // With these at its end, a parked batch goes on without being decoded.
                let last_expiry = batch.messages.iter().map(|message| message.expires_at.0).max();
                bytes.extend(last_expiry.unwrap_or(0).to_le_bytes());
                bytes.extend((recipients as u16).to_le_bytes());
                state.park(&queue, due.max(now), bytes, recipients)?;
            }
        }
        Ok(())
    }

    /// Releases the flow's first batch on the partition, whether it is due or not.
    pub fn release_parked(&mut self, desk: &mut Desk, partition: u32, flow: &Flow) -> Result<()> {
        let queue = Queue::Flow(flow.clone());
        let mut batch =
            desk.state(partition)?.unpark(&queue, Millis(i64::MAX))?.unwrap_or_default();
        let recipients = u16::from_le_bytes(pop(&mut batch)?).into();
        let all_expired = Millis(i64::from_le_bytes(pop(&mut batch)?)) <= Millis::now();

        // Deliver will only account for these, so they must not use up the pace of what follows.
        let controls = self.plant.mirror.controls.read();
        let all_cancelled = controls.has_span(&flow.service, &flow.category)
            && internal::decode::<Batch>(&batch)?
                .messages
                .iter()
                .all(|it| controls.is_cancelled(&it.subject));
        drop(controls);
        if all_cancelled || all_expired {
            return self.credit.spend(&mut desk.outbox, &flow.provider, flow.lane, 1, batch);
        }
        self.send(desk, flow, recipients, batch)
    }
}

fn pop<const N: usize>(bytes: &mut Vec<u8>) -> Result<[u8; N]> {
    let last = *bytes.last_chunk().context("a parked batch is cut short")?;
    bytes.truncate(bytes.len() - N);
    Ok(last)
}
