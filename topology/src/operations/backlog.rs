//! What waits where, in the whole cluster. It needs no worker to be running.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::log::{Topic, Unread};
use bellwire_processors::campaign::Gate;
use bellwire_schemas::{
    Channel, Lane, Millis, Name, Pile, Source, Status,
    operations::{Backlog, BacklogState as State, Path, PipelineStage as Stage},
};
use foldhash::HashSet;
use tokio::sync::Mutex;

use super::sample::{self, Estimate, Holds};
use crate::{
    Front, FrontError,
    campaigns::totals,
    front::blocking,
    plant::{Plant, uptime},
    projection, receipts,
    topics::RouteGroup,
};

/// However many ask, the brokers are asked no more often.
const GOOD_FOR: Duration = Duration::from_secs(1);

type Rows = Arc<[Backlog]>;

#[derive(Default)]
pub struct Surveys(Arc<Mutex<Memory>>);

#[derive(Default)]
struct Memory {
    last: Option<(Duration, Result<Rows, String>)>,
    /// Stretches that hold only transactions' markers, as an idle partition's end does.
    empty: HashSet<Unread>,
}

impl Front {
    pub async fn backlog(&self) -> Result<Rows, FrontError> {
        let (mut memory, plant) = (self.surveys.0.clone().lock_owned().await, self.plant.clone());
        blocking(move || {
            let fresh = memory.last.take().filter(|(at, _)| uptime() < *at + GOOD_FOR);
            let (at, rows) = fresh.unwrap_or_else(|| {
                let rows = survey(&plant, &mut memory.empty).map_err(|error| format!("{error:#}"));
                (uptime(), rows)
            });
            memory.last = Some((at, rows.clone()));
            rows.map_err(FrontError::Unavailable)
        })
        .await
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Where {
    stage: Stage,
    channel: Option<Channel>,
    provider: Option<Name>,
    lane: Option<Lane>,
}

struct Survey<'a> {
    plant: &'a Plant,
    now: Millis,
    rows: BTreeMap<(Where, State), Estimate>,
    known_empty: HashSet<Unread>,
    empty: &'a mut HashSet<Unread>,
}

/// A group's input, and where its backlog is shown.
type Input<'a> = (&'a Topic, Where, Holds);

fn survey(plant: &Plant, empty: &mut HashSet<Unread>) -> Result<Rows> {
    let (topics, known_empty) = (&plant.topics, std::mem::take(empty));
    let mut survey =
        Survey { plant, now: Millis::now(), rows: BTreeMap::new(), known_empty, empty };
    let at = |stage, lane| Where { stage, channel: None, provider: None, lane };
    let mut groups: Vec<(&str, u32, Vec<Input>)> = Vec::new();
    for group in RouteGroup::ALL {
        let sends = topics.sends().filter_map(|(topic, source, _)| match source {
            Source::Send(lane) | Source::OwnSend(lane) if RouteGroup::of(lane) == group => {
                Some((topic, at(Stage::Intake, Some(lane)), Holds::Singles))
            }
            _ => None,
        });
        let lane = (group == RouteGroup::Urgent).then_some(Lane::Urgent);
        let forwards = (&topics.forward[group as usize], at(Stage::Intake, lane), Holds::Forwards);
        groups.push((group.name(), topics.partitions, sends.chain([forwards]).collect()));
        survey.add_piles(group.name(), &at(Stage::Route, lane));
    }
    for (name, outlet) in &topics.outlets {
        let place = survey.at_provider(at(Stage::Deliver, None), name);
        let lanes = outlet.topics.iter().zip(Lane::ALL.map(Some));
        let inputs =
            lanes.map(|(topic, lane)| (topic, Where { lane, ..place.clone() }, Holds::Batches));
        groups.push((&outlet.group, outlet.partitions, inputs.collect()));
        survey.add_piles(&outlet.group, &place);
    }
    for (&channel, inlet) in &topics.callbacks {
        let place = Where { channel: Some(channel), ..at(Stage::Callbacks, None) };
        survey.add_piles(&inlet.topic, &place);
        groups.push((&inlet.topic, topics.partitions, vec![(&inlet.topic, place, Holds::Singles)]));
    }
    let outcomes = |stage| {
        let lanes = topics.outcomes.iter().zip(Lane::ALL.map(Some));
        lanes.map(|(topic, lane)| (topic, at(stage, lane), Holds::Outcomes)).collect()
    };
    groups.push((receipts::GROUP, topics.partitions, outcomes(Stage::Receipts)));
    survey.add_unread(groups)?;
    // Apart, since it reads the same partitions as receipts.
    survey.add_unread(vec![(projection::GROUP, topics.partitions, outcomes(Stage::Store))])?;
    survey.add_campaigns();

    let rows = survey.rows.into_iter().map(|((place, state), Estimate { count, oldest })| {
        let Where { stage, channel, provider, lane } = place;
        let age_seconds = oldest.map_or(0.0, |oldest| survey.now.since(oldest).as_secs_f64());
        Backlog { stage, channel, provider, lane, state, notifications: count, age_seconds }
    });
    Ok(rows.collect())
}

impl Survey<'_> {
    fn at_provider(&self, place: Where, provider: &Name) -> Where {
        Where {
            channel: self.plant.directory.channel(provider),
            provider: Some(provider.clone()),
            ..place
        }
    }

    fn add(&mut self, place: Where, state: State, Estimate { count, oldest }: Estimate) {
        let row = self.rows.entry((place, state)).or_default();
        row.count += count;
        row.oldest = row.oldest.into_iter().chain(oldest.filter(|_| count > 0)).min();
    }

    /// Only what is on its way to a provider can be paused.
    fn state(&self, place: &Where, service: Option<&str>, campaign: Option<u64>) -> State {
        let (Where { channel, lane, .. }, mirror) = (place, &self.plant.mirror);
        let path =
            Path { provider: place.provider.as_deref(), channel: *channel, lane: *lane, service };
        let halted = path.provider.is_some() && mirror.controls.read().is_paused(path);
        let shut = |id| mirror.campaigns.read().gate(id, self.now) == Gate::Shut;
        if halted || campaign.is_some_and(shut) { State::Paused } else { State::Waiting }
    }

    fn add_unread(&mut self, groups: Vec<(&str, u32, Vec<Input>)>) -> Result<()> {
        let (mut places, mut stretches) = (Vec::new(), Vec::new());
        for (group, partitions, inputs) in groups {
            let topics: Vec<_> = inputs.iter().map(|(topic, ..)| (*topic).clone()).collect();
            let unread = self.plant.log.unread(group, &topics, partitions)?;
            for (of_topic, (_, place, holds)) in unread.chunks(partitions as usize).zip(inputs) {
                self.add(place.clone(), State::Waiting, Estimate::default());
                for unread in of_topic.iter().filter(|it| !it.offsets.is_empty()).cloned() {
                    if self.known_empty.contains(&unread) {
                        self.empty.insert(unread);
                    } else {
                        places.push(place.clone());
                        stretches.push((unread, holds));
                    }
                }
            }
        }
        let estimates = sample::estimate(self.plant, &stretches)?;
        for ((place, (unread, _)), estimate) in places.into_iter().zip(stretches).zip(estimates) {
            self.empty.extend((estimate.count == 0).then_some(unread));
            self.add(place.clone(), self.state(&place, None, None), estimate);
        }
        Ok(())
    }

    fn add_piles(&mut self, group: &str, place: &Where) {
        let signals = self.plant.mirror.signals.read();
        let own = signals.waiting.iter().filter(|((of, _), _)| of == group);
        let piles: Vec<_> = own.flat_map(|(_, piles)| piles.clone()).collect();
        drop(signals);
        for Pile { provider, lane, service, campaign, count, due, begun } in piles {
            let mut place = Where { lane: lane.or(place.lane), ..place.clone() };
            if let Some(provider) = &provider {
                place = self.at_provider(place, provider);
            }
            let state = match due {
                _ if begun => State::InFlight,
                Some(due) if due > self.now => State::Later,
                _ => self.state(&place, service.as_deref(), campaign),
            };
            self.add(place, state, Estimate { count, oldest: due });
        }
    }

    fn add_campaigns(&mut self) {
        let (plant, now) = (self.plant, self.now);
        let campaigns: Vec<_> = plant.mirror.campaigns.read().all().cloned().collect();
        for campaign in campaigns.iter().filter(|it| it.wants_readiness(now)) {
            let Some(report) = campaign.audience.as_ref().map(|it| &it.report) else { continue };
            let people = totals(plant, campaign.id).people;
            let fed = people.iter().sum::<u64>() - people[Status::Queued as usize];
            let left = report.people.saturating_sub(fed) as f64 / report.people.max(1) as f64;
            let lane = plant.rules().category(&campaign.spec.category).ok().map(|it| it.lane);
            for (provider, addresses) in &report.by_provider {
                let place = Where { stage: Stage::Campaigns, channel: None, provider: None, lane };
                let place = self.at_provider(place, provider);
                let state = match campaign.has_started(now) {
                    true => self.state(&place, Some(&campaign.spec.service), Some(campaign.id)),
                    false => State::Upcoming,
                };
                let count = (*addresses as f64 * left).ceil() as u64;
                self.add(place, state, Estimate { count, oldest: campaign.starts_at() });
            }
        }
    }
}
