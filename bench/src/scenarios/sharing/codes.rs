//! Login codes at 50 a second, while bulk takes all that it can.

use std::{
    fs::File,
    io::{BufWriter, Write},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bellwire_sandbox::Provider::Apns;
use bellwire_schemas::Lane;

use super::{Finding, MOST_OF_THE_QUOTA, part};
use crate::{
    load,
    pipeline::cluster::{Cluster, shared_rig},
    plan::Plan,
    report::{Figure, Target, Unit},
};

const EACH_SECOND: u64 = 50;
const GAP: Duration = Duration::from_millis(1000 / EACH_SECOND);

pub fn within_a_large_quota(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    let quota = plan.size(10_000, 300);
    let (mut figures, bulk_rate) = behind_a_backlog(plan, workers, quota)?;
    figures.push(part("bulk_of_quota", bulk_rate, quota).against(MOST_OF_THE_QUOTA));
    Ok(vec![("codes past bulk, large quota", figures)])
}

pub fn within_a_small_quota(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    Ok(vec![("codes past bulk, small quota", behind_a_backlog(plan, workers, 100)?.0)])
}

fn behind_a_backlog(plan: &Plan, workers: usize, quota: u64) -> Result<(Vec<Figure>, f64)> {
    let mut rig = shared_rig(plan, false);
    rig.set("providers.ios.rate", format!("{quota}/s"));
    let mut cluster = Cluster::start(rig, workers);
    let backlog = plan.size(1_000_000, 30_000);
    cluster.flood(Apns, Lane::Bulk, backlog)?;
    // These follow the backlog on every partition, so once they are out it has all been queued.
    let followers = cluster.feed(Apns, Lane::Bulk)?.on_behalf_of("orders");
    cluster.probe(&followers, 100, None)?;
    send_codes(&mut cluster, backlog, plan.size(12, 3), 250.0)
}

pub fn during_a_campaign(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    let mut rig = shared_rig(plan, false);
    rig.set("providers.ios.rate", "max");
    let mut cluster = Cluster::start(rig, workers);
    let (size, path) = (plan.size(2_000_000, 200_000), cluster.rig.folder().join("audience.csv"));
    let mut audience = BufWriter::new(File::create(&path)?);
    writeln!(audience, "apns")?;
    cluster.new_people(size).try_for_each(|it| writeln!(audience, "{}", load::token(Apns, it)))?;
    audience.flush()?;
    let create = "campaign create sale --service marketing --category promotion --title Sale \
                  --rate max --audience audience.csv";
    for command in [create, "campaign fire sale"] {
        cluster.nodes[0].cli(&command.split(' ').collect::<Vec<_>>()).success();
    }

    let (figures, _) = send_codes(&mut cluster, size, plan.size(6, 2), 500.0)?;
    Ok(vec![("codes during a campaign at max", figures)])
}

/// Gives the figures, and the rate of everything else meanwhile.
fn send_codes(
    cluster: &mut Cluster,
    backlog: u64,
    seconds: u64,
    p99_ms: f64,
) -> Result<(Vec<Figure>, f64)> {
    let codes = cluster.feed(Apns, Lane::Urgent)?;
    // To connect the producer, and have the workers fetch its schema.
    cluster.probe(&codes, 25, Some(GAP))?;
    let sent_earlier = cluster.arrivals(Apns).counters().accepted;
    cluster.rig.sandbox.reset();

    let (_, during) = cluster.probe(&codes, seconds * EACH_SECOND, Some(GAP))?;
    let seen = cluster.arrivals(Apns).counters();
    ensure!(sent_earlier + seen.accepted < backlog, "bulk ran out before the codes did");
    let latency = seen.latency.context("no code arrived")?;
    let bulk_rate = cluster.rate(Apns, &during)? - EACH_SECOND as f64;
    let millis = |name, micros: u64| Figure::new(name, Unit::Milliseconds, micros as f64 / 1e3);
    let figures = vec![
        millis("p50", latency.p50_us),
        millis("p99", latency.p99_us).against(Target::Under(p99_ms)),
        millis("max", latency.max_us),
        Figure::new("bulk", Unit::PerSecond, bulk_rate),
    ];
    Ok((figures, bulk_rate))
}
