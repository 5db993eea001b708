//! Whose turn it is: parked batches and campaigns' next people stand in the same line.

use std::time::Duration;

use anyhow::Result;
use bellwire_processors::{
    Plan,
    campaign::{Campaign, Gate},
};
use bellwire_schemas::{Batch, Message, Millis, Origin, Reason, Source, Status, Subject};

use super::{
    Route,
    dispatch::{AT_ONCE, Ending},
    feed::{Run, RunId},
    order::Place,
    release::batch_size,
};
use crate::{
    plant::uptime,
    runner::{Desk, Flow, IDLE, Queue},
};

/// Turns in one step, so that reading is never put off for long.
const TURNS: usize = 32;

enum Turn {
    Parked { partition: u32, flow: Flow },
    Feed { run: RunId, flow: Flow },
}

/// Keeps the candidate that ranks first among those that need not wait.
struct Contest {
    winner: Option<((Place, Millis), Turn)>,
    sleep: Duration,
}

impl Contest {
    fn enter(&mut self, wait: Duration, rank: (Place, Millis), turn: impl FnOnce() -> Turn) {
        self.sleep = self.sleep.min(wait);
        if wait.is_zero() && self.winner.as_ref().is_none_or(|(best, _)| rank < *best) {
            self.winner = Some((rank, turn()));
        }
    }
}

impl Route {
    /// Says how long until more could go.
    pub(super) fn take_turns(&mut self, desk: &mut Desk, active: &[u32]) -> Result<Duration> {
        self.release.credit.refresh();
        for _ in 0..TURNS {
            let now = Millis::now();
            let Contest { winner, sleep } = self.contest(desk, active, now)?;
            match winner {
                None => return Ok(sleep),
                Some((_, Turn::Parked { partition, flow })) => {
                    self.release.release_parked(desk, partition, &flow)?
                }
                Some((_, Turn::Feed { run, flow })) => self.feed(desk, run, &flow, now)?,
            }
            if desk.must_commit() {
                break;
            }
        }
        Ok(Duration::ZERO)
    }

    fn contest(&mut self, desk: &mut Desk, active: &[u32], now: Millis) -> Result<Contest> {
        let (mut contest, share) = (Contest { winner: None, sleep: IDLE }, desk.share());
        for &partition in active {
            for (queue, due) in desk.state(partition)?.queues() {
                let Queue::Flow(flow) = queue else { continue };
                // A cancelled campaign's people are accounted for now, however long they were to wait.
                let early = if self.release.gate(flow, now) == Gate::Cancelled {
                    Duration::ZERO
                } else {
                    due.since(now)
                };
                let wait =
                    if early.is_zero() { self.release.wait(flow, share, now) } else { early };
                contest.enter(wait, (self.release.order.place(flow), due), || Turn::Parked {
                    partition,
                    flow: flow.clone(),
                });
            }
        }
        // A pause or a cancel might not have reached a stale copy.
        let fresh = self.plant.mirror.is_fresh(uptime());
        for (id, run) in self.feeder.runs() {
            let flow = self.flow_of(run);
            let wait = if fresh { self.feed_wait(run, &flow, share, now) } else { IDLE / 10 };
            contest.enter(wait, (self.release.order.place(&flow), now), || Turn::Feed {
                run: id,
                flow,
            });
        }
        Ok(contest)
    }

    fn flow_of(&self, Run { campaign, providers, .. }: &Run) -> Flow {
        let (service, category) = (campaign.spec.service.clone(), campaign.spec.category.clone());
        let lane = self.plant.rules().category(&category).map(|it| it.lane).unwrap_or_default();
        Flow {
            provider: providers.first().cloned().unwrap_or_default(),
            lane,
            service,
            category,
            campaign: Some(campaign.id),
        }
    }

    fn feed_wait(&self, run: &Run, flow: &Flow, share: f64, now: Millis) -> Duration {
        let campaign = &run.campaign;
        let Some(starts_at) = campaign.starts_at() else { return IDLE };
        match campaign.gate(now) {
            Gate::Cancelled => Duration::ZERO,
            _ if now < starts_at => starts_at.since(now),
            _ if campaign.expires_at(&self.plant.rules()).is_none_or(|end| end <= now) => {
                Duration::ZERO
            }
            Gate::Shut => IDLE,
            Gate::Open => {
                let known = run
                    .providers
                    .iter()
                    .filter(|name| self.plant.topics.outlets.contains_key(*name));
                let each = known.map(|provider| {
                    self.release.wait(
                        &Flow { provider: provider.clone(), ..flow.clone() },
                        share,
                        now,
                    )
                });
                each.max().unwrap_or_default()
            }
        }
    }

    /// The campaign's plan, or one that only accounts for its people.
    fn plan_of(&self, campaign: &Campaign, flow: &Flow, now: Millis) -> (Plan, Option<Ending>) {
        match campaign.plan(&self.plant.rules()) {
            Ok(plan) => (
                plan,
                campaign.cancelled_at.map(|_| (Status::Cancelled, Reason::CampaignCancelled)),
            ),
            // The rules have changed since it was fired.
            Err(rejection) => {
                let subject = Subject {
                    service: flow.service.clone(),
                    id: campaign.name.clone(),
                    category: flow.category.clone(),
                    lane: bellwire_schemas::Lane::Bulk,
                    taken_at: now,
                    ..Subject::default()
                };
                let plan =
                    Plan { message: Message { subject, ..Message::default() }, ..Plan::default() };
                (plan, Some((Status::Rejected, rejection.reason)))
            }
        }
    }

    fn feed(&mut self, desk: &mut Desk, run: RunId, flow: &Flow, now: Millis) -> Result<()> {
        let Some(campaign) =
            self.feeder.runs().find(|(id, _)| *id == run).map(|(_, it)| it.campaign.clone())
        else {
            return Ok(());
        };
        let (mut plan, ending) = self.plan_of(&campaign, flow, now);
        let sends = ending.is_none() && now < plan.message.expires_at && !flow.provider.is_empty();
        let slice = self.feeder.take(
            desk,
            run,
            if sends { batch_size(&self.plant, flow) } else { Batch::MOST_RECIPIENTS },
        )?;
        let (partition, people) = (slice.partition, slice.members.len());
        let subject = &mut plan.message.subject;
        subject.origin = Origin {
            source: Source::Audience { campaign: campaign.id },
            partition,
            offset: slice.offset,
        };
        subject.home = partition;

        self.dispatcher.dispatch(
            desk,
            plan,
            (slice.first_seat..).zip(slice.members),
            ending,
            now,
        )?;
        let place = self.release.order.place(flow);
        self.offer_gathered(desk, |flow, due| flow.campaign.is_some() && due == AT_ONCE)?;
        if self.release.order.place(flow) == place {
            self.release.order.served(flow, people, 1);
        }

        // The first commits are small, so that the first push does not wait for a large one.
        self.fed += people;
        if self.fed >= self.feed_before_commit
            && campaign.rate(&self.plant.rules(), now).each_second() > 10_000.0
        {
            desk.commit_now();
        }
        Ok(())
    }
}
