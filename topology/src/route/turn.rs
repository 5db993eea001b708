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
    dispatch::Ending,
    feed::{Run, RunId},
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
    winner: Option<((u64, Millis), Turn)>,
    sleep: Duration,
}

impl Contest {
    fn enter(&mut self, wait: Duration, rank: (u64, Millis), turn: impl FnOnce() -> Turn) {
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
                    self.release.release_parked(desk, partition, &flow, now)?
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
                let wait = self.release.wait(flow, share, now).max(due.since(now));
                contest.enter(wait, (self.release.turns.place(flow), due), || Turn::Parked {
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
            contest.enter(wait, (self.release.turns.place(&flow), now), || Turn::Feed {
                run: id,
                flow,
            });
        }
        Ok(contest)
    }

    fn flow_of(&self, Run { campaign, providers, .. }: &Run) -> Flow {
        let (service, category) = (campaign.spec.service.clone(), campaign.spec.category.clone());
        let lane =
            self.plant.settings.rules.category(&category).map(|it| it.lane).unwrap_or_default();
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
            _ if campaign.expires_at(&self.plant.settings.rules).is_none_or(|end| end <= now) => {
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
        match campaign.plan(&self.plant.settings.rules) {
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

        let seated =
            (slice.first_seat..).zip(slice.members.into_iter().map(|member| member.person));
        self.dispatcher.dispatch(&mut desk.outbox, plan, seated, ending, now);
        let place = self.release.turns.place(flow);
        self.offer_gathered(desk, |flow| flow.campaign.is_some())?;
        if self.release.turns.place(flow) == place {
            self.release.turns.served(flow, people);
        }

        // The first commits are small, so that the first push does not wait for a large one.
        self.fed += people;
        if self.fed >= self.feed_before_commit
            && campaign.rate(&self.plant.settings.rules, now).each_second() > 10_000.0
        {
            desk.commit_now();
        }
        Ok(())
    }
}
