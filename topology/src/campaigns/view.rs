//! Puts a campaign's state, counts, forecast and readiness together.

use std::{collections::BTreeMap, time::Duration};

use bellwire_processors::campaign::{Campaign, forecast, tally};
use bellwire_schemas::{
    Millis, Status,
    campaign::{Audience, CampaignState, CampaignView, Totals},
    operations::Path,
};

use crate::plant::Plant;

/// Workers repeat their readiness well within this.
const READY_FOR: Duration = Duration::from_secs(45);

pub fn totals(plant: &Plant, campaign: u64) -> Totals {
    let signals = plant.mirror.signals.read();
    tally::sum(
        signals.tallies.range((campaign, 0)..=(campaign, u32::MAX)).map(|(_, totals)| totals),
    )
}

/// The statuses that anyone has. Whoever of `expected` has none yet gets `unseen`.
fn by_status(counts: &[u64], expected: u64, unseen: Status) -> BTreeMap<Status, u64> {
    let mut map: BTreeMap<_, _> = Status::ALL.into_iter().zip(counts.iter().copied()).collect();
    *map.entry(unseen).or_default() += expected.saturating_sub(counts.iter().sum());
    map.retain(|_, count| *count > 0);
    map
}

/// The status of someone whom the campaign has not got to.
pub fn unseen(campaign: &Campaign) -> Status {
    let never_ran = campaign.cancelled_at.is_some() && campaign.fired.is_none();
    if never_ran { Status::Cancelled } else { Status::Queued }
}

pub fn view(plant: &Plant, campaign: &Campaign) -> CampaignView {
    let (now, rules, totals) = (Millis::now(), &*plant.rules(), totals(plant, campaign.id));
    let report = campaign.audience.as_ref().map(|audience| &audience.report);
    let people = report.map_or(0, |report| report.people);
    let unseen = unseen(campaign);
    let finished = campaign.finished_at.is_some() || unseen == Status::Cancelled;
    let counts = by_status(&totals.people, people, unseen);

    // Addresses are chosen as each person's turn comes, so until then staging's choice stands in.
    let passed_over = totals.addresses[Status::Suppressed as usize];
    let expected = report
        .filter(|_| campaign.finished_at.is_none())
        .map_or(0, |it| it.addresses() + passed_over);
    let address_counts = by_status(&totals.addresses, expected, unseen);

    let pace = campaign.pace(rules);
    let forecast = report.filter(|_| !finished && campaign.cancelled_at.is_none()).map(|report| {
        let left = tally::pending_people(&totals, people) as f64 / people.max(1) as f64;
        let quota = |name: &bellwire_schemas::Name| plant.quota(name);
        let (started, message) =
            (campaign.has_started(now), campaign.plan(rules).unwrap_or_default().message);
        let lifetime =
            message.expires_at.since(if started { now } else { message.subject.taken_at });
        let ramp = campaign.spec.pace.ramp.filter(|_| !started);
        let mut forecast = forecast(report, left, (pace, ramp), quota, lifetime);
        let service = rules.service(&campaign.spec.service);
        let budgeted = report.addresses() as f64 * left / service.rate.each_second();
        if budgeted > forecast.seconds {
            let limit = format!("the service's budget of {}", service.rate);
            (forecast.seconds, forecast.limited_by) = (budgeted, Some(limit));
            forecast.outlasts_lifetime = budgeted > lifetime.as_secs_f64();
        }
        let start = campaign.starts_at().map_or(now, |start| start.max(now));
        if let Some((until, rule)) = campaign.longest_hold(rules, start)
            && until.since(start).as_secs_f64() > forecast.seconds
        {
            (forecast.seconds, forecast.limited_by) =
                (until.since(start).as_secs_f64(), Some(rule.into()));
        }
        forecast
    });
    let getting_ready = campaign.wants_readiness(now) && !campaign.has_started(now);
    let not_ready = campaign.audience.as_ref().filter(|_| getting_ready).map(|audience| {
        let unwell = campaign.awaits_health || campaign.brake == Some(0.0);
        let unwell = unwell.then(|| "its health URL has not answered well".to_owned());
        let waiting = not_ready(plant, audience, now).into_iter().chain(unwell);
        waiting.chain(pauses_in_the_way(plant, campaign, audience)).collect::<Vec<_>>()
    });

    let reached = counts.keys().any(|status| *status <= Status::Accepted);
    let state = match campaign.state(now) {
        CampaignState::Done if !reached && counts.contains_key(&Status::Expired) => {
            CampaignState::Expired
        }
        state => state,
    };
    CampaignView {
        name: campaign.name.clone(),
        service: campaign.spec.service.clone(),
        category: campaign.spec.category.clone(),
        content: campaign.spec.content.clone(),
        state,
        finished,
        created_at: campaign.created.at,
        staged_at: campaign.audience.as_ref().map(|audience| audience.staged_at),
        audience: report.cloned(),
        counts,
        address_counts,
        pace,
        ramp: campaign.spec.pace.ramp,
        braked_to: campaign.brake,
        rate: tally::recent_rate(&totals, now),
        forecast,
        handed_over: tally::hand_over(&totals, people),
        ready: not_ready.as_ref().is_some_and(Vec::is_empty),
        not_ready: not_ready.unwrap_or_default(),
        fired_by: campaign.fired.as_ref().map(|(act, _)| act.by.clone()),
        fired_at: campaign.fired.as_ref().map(|(act, _)| act.at),
        starts_at: campaign.starts_at(),
        finished_at: campaign.finished_at,
        already_fired: false,
    }
}

fn pauses_in_the_way(plant: &Plant, campaign: &Campaign, audience: &Audience) -> Vec<String> {
    let (spec, report) = (&campaign.spec, &audience.report);
    let lane = plant.rules().categories().get(&spec.category).map(|it| it.lane);
    let own = Path { service: Some(&spec.service), lane, ..Path::default() };
    let providers = report.by_provider.keys().map(|it| Path { provider: Some(it), ..own });
    let channels = report.by_channel.keys().map(|it| Path { channel: Some(*it), ..own });
    let paths: Vec<_> = providers.chain(channels).collect();
    let controls = plant.mirror.controls.read();
    let pauses = controls.pauses().iter().filter(|it| paths.iter().any(|at| it.scope.covers(*at)));
    pauses.map(|it| format!("{} is paused", it.scope)).collect()
}

fn not_ready(plant: &Plant, audience: &Audience, now: Millis) -> Vec<String> {
    let signals = plant.mirror.signals.read();
    let mut waiting = Vec::new();
    let is_loaded = |partition: &u32| {
        let loaded = signals.loaded.get(partition);
        loaded.is_some_and(|(audiences, at)| {
            audiences.contains(&audience.id) && now.since(*at) < READY_FOR
        })
    };
    let unloaded = (0..plant.topics.partitions).filter(|partition| !is_loaded(partition)).count();
    if unloaded > 0 {
        waiting.push(format!(
            "route has not loaded {unloaded} of {} partitions",
            plant.topics.partitions
        ));
    }
    for provider in audience.report.by_provider.keys() {
        let partitions = plant.topics.outlets.get(provider).map_or(1, |outlet| outlet.partitions);
        let problem = (0..partitions).find_map(|partition| {
            match signals.warm.get(&(provider.clone(), partition)) {
                Some((problem, at)) if now.since(*at) < READY_FOR => problem.clone(),
                _ => Some("a worker has not reported".into()),
            }
        });
        waiting.extend(problem.map(|problem| format!("provider {provider}: {problem}")));
    }
    waiting
}
