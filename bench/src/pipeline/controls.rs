//! How soon a campaign's commands show at the provider, counted from the start of the command.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Node, Rig};

use super::{
    NODE,
    campaign::{Campaign, order},
    cluster::until,
};
use crate::{
    arrivals::{now, once_each},
    cpu,
    plan::Plan,
};

const CAMPAIGN: Campaign = Campaign::MIXED;
const ARMED_PEOPLE: u64 = 2000;
/// Sending has stopped once nothing has arrived for this long.
const SILENCE: Duration = Duration::from_millis(1500);

/// From `fire` to the first push, for each of some armed campaigns, shortest first.
pub fn first_pushes(plan: &Plan, campaigns: u64) -> Result<Vec<Duration>> {
    let rig = CAMPAIGN.rig(plan)?;
    let (node, mut delays) = (rig.node(NODE).start(), Vec::new());
    cpu::await_calm(plan)?;
    for round in 0..campaigns {
        let (name, first) = (format!("goal-{round}"), round * ARMED_PEOPLE);
        CAMPAIGN.stage(&rig, &node, &name, first..first + ARMED_PEOPLE)?;
        order(&node, "arm", &name)?;
        rig.sandbox.reset();
        let began = order(&node, "fire", &name)?;
        order(&node, "wait", &name)?;
        let mut shares = CAMPAIGN.shares(&rig, ARMED_PEOPLE);
        shares.try_for_each(|(at, share)| once_each(&at.counters(), share))?;
        let first = CAMPAIGN.arrivals(&rig).filter_map(|it| it.counters().first_arrival_us).min();
        delays.push(Duration::from_micros(first.context("nothing arrived")?).saturating_sub(began));
    }
    delays.sort();
    Ok(delays)
}

/// From `pause`, and then from `cancel`, to the last push of a campaign at full speed.
pub fn last_pushes(plan: &Plan, count: u64) -> Result<[Duration; 2]> {
    let rig = CAMPAIGN.rig(plan)?;
    let node = rig.node(NODE).start();
    CAMPAIGN.stage(&rig, &node, "sale", 0..count)?;
    cpu::await_calm(plan)?;
    let paused = interrupt(&rig, &node, ["fire", "pause"], count)?;
    Ok([paused, interrupt(&rig, &node, ["resume", "cancel"], count)?])
}

/// Lets a tenth of the audience through between the two commands.
fn interrupt(rig: &Rig, node: &Node, [go, stop]: [&str; 2], count: u64) -> Result<Duration> {
    let reached = || CAMPAIGN.arrivals(rig).map(|it| it.counters().distinct_addresses).sum::<u64>();
    let enough = reached() + count / 10;
    order(node, go, "sale")?;
    until("the campaign to get going", || Ok(reached() >= enough))?;
    let began = order(node, stop, "sale")?;
    until("sending to stop", || Ok(now() > CAMPAIGN.last_arrival(rig).max(began) + SILENCE))?;
    ensure!(reached() < count, "the campaign ran to its end in spite of `{stop}`");
    for counters in CAMPAIGN.arrivals(rig).map(|it| it.counters()) {
        once_each(&counters, counters.distinct_addresses)?;
    }
    Ok(CAMPAIGN.last_arrival(rig).saturating_sub(began))
}
