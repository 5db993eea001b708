//! Passes news between this worker's sender and the rest of the cluster.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::Result;
use bellwire_processors::campaign::Campaign;
use bellwire_schemas::{Millis, Name, Rate, Signal};

use super::link::{Link, Order};
use crate::{
    plant::{Plant, uptime},
    route::READY_EVERY,
    runner::{Desk, IDLE},
    signals::DOWN_FOR,
};

pub struct Herald {
    plant: Arc<Plant>,
    name: Name,
    link: Link,
    rate: Option<Rate>,
    held_until: Millis,
    /// When it was last said that the provider is down.
    said_down: Option<Duration>,
    warm_at: Duration,
}

impl Herald {
    pub fn new(plant: Arc<Plant>, name: Name, link: Link) -> Self {
        Self {
            plant,
            name,
            link,
            rate: None,
            held_until: Millis(0),
            said_down: None,
            warm_at: Duration::ZERO,
        }
    }

    pub fn has_new_partition(&mut self) {
        self.warm_at = Duration::ZERO;
    }

    pub fn pass_on(&mut self, desk: &mut Desk) -> Result<()> {
        if self.link.shared.wants_lease.load(Relaxed) {
            desk.commit_now();
        }
        if let Some(provider) = self.plant.replacements.lock().remove(&self.name) {
            self.link.order(Order::Replace(provider))?;
        }
        let share = desk.share();
        if share == 0.0 {
            return Ok(());
        }
        let rate = self.plant.quota(&self.name).times(share);
        if self.rate.replace(rate) != Some(rate) {
            self.link.order(Order::Rate(rate))?;
        }
        let now = Millis::now();
        self.holds(desk, now)?;
        self.outages(desk, now);
        self.keep_warm(desk, now)
    }

    fn holds(&mut self, desk: &mut Desk, now: Millis) -> Result<()> {
        let heard = self.plant.mirror.signals.read().holds.get(&self.name).copied();
        if let Some(until) = heard.filter(|until| *until > self.held_until.max(now)) {
            self.held_until = until;
            self.link.order(Order::Hold(until))?;
        }
        let told = Millis(self.link.shared.held_until.load(Relaxed));
        if told > self.held_until {
            if self.held_until < now {
                desk.commit_now();
            }
            self.held_until = told;
            desk.outbox.signal(&Signal::Hold { provider: self.name.clone(), until: told });
        }
        Ok(())
    }

    fn outages(&mut self, desk: &mut Desk, now: Millis) {
        let partner = self.plant.directory.partner(&self.name);
        let partner_is_up = partner.is_some_and(|it| {
            !self.plant.is_paused(it, None, None)
                && !self.plant.mirror.signals.read().is_down(it, now)
        });
        self.link.shared.partner_is_up.store(partner_is_up, Relaxed);

        let down = self.link.shared.is_down.load(Relaxed);
        let due = self.said_down.map_or(down, |at| !down || uptime() > at + DOWN_FOR / 2);
        if due {
            self.said_down = down.then(uptime);
            desk.outbox
                .signal(&Signal::Down { provider: self.name.clone(), at: down.then_some(now) });
        }
    }

    /// Has the sender open its connections while a campaign that needs it is armed, and says so.
    fn keep_warm(&mut self, desk: &mut Desk, now: Millis) -> Result<()> {
        let needs_us = |campaign: &Arc<Campaign>| {
            let used = campaign
                .audience
                .as_ref()
                .is_some_and(|it| it.report.by_provider.contains_key(&self.name));
            used && campaign.wants_readiness(now) && !campaign.has_started(now)
        };
        if uptime() >= self.warm_at && self.plant.mirror.campaigns.read().all().any(needs_us) {
            self.warm_at = uptime() + READY_EVERY;
            self.link.order(Order::Warm)?;
        }
        if let Some(problem) = self.link.shared.warmed.lock().take() {
            if problem.is_some() {
                self.warm_at = uptime() + IDLE;
            }
            for partition in desk.active() {
                let (provider, problem) = (self.name.clone(), problem.clone());
                desk.outbox.signal(&Signal::Warm { provider, partition, problem, at: now });
            }
        }
        Ok(())
    }
}
