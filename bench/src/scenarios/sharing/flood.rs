//! One service floods a lane, and another then sends a little in it.

use anyhow::{Context, Result};
use bellwire_sandbox::Provider::Apns;
use bellwire_schemas::Lane;

use super::{Finding, modest_quota, none, part};
use crate::{
    pipeline::cluster::{Cluster, shared_rig, watch},
    plan::Plan,
    report::{Figure, Target, Unit},
};

const LATECOMERS: u64 = 100;

pub fn run(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    let (mut rig, quota) = (shared_rig(plan, false), modest_quota(plan));
    rig.set("providers.ios.rate", format!("{quota}/s"));
    let (mut cluster, flood) = (Cluster::start(rig, workers), plan.size(200_000, 15_000));
    let second = cluster.feed(Apns, Lane::Normal)?.on_behalf_of("marketing");
    cluster.flood(Apns, Lane::Normal, flood)?;
    cluster.probe(&second, LATECOMERS, None)?;
    let latency = cluster.arrivals(Apns).counters().latency.context("nothing arrived")?;
    let alone = cluster.rate(Apns, &watch(plan.size(5, 2)))?;

    // At the quota, seeing that none was dropped would take minutes.
    cluster.reconfigure("providers.ios.rate", "max");
    cluster.arrivals(Apns).await_addresses(flood + LATECOMERS)?;
    let seen = cluster.arrivals(Apns).counters();
    let waited = latency.max_us as f64 / 1e6;
    let figures = vec![
        Figure::new("second_service_out", Unit::Seconds, waited).against(Target::Under(10.0)),
        part("flood_alone_of_quota", alone, quota).against(Target::AtLeast(0.97)),
        Figure::new("flood_sent", Unit::Count, (seen.distinct_addresses - LATECOMERS) as f64)
            .against(Target::AtLeast(flood as f64)),
        none("repeats", seen.repeated_addresses),
    ];
    Ok(vec![("one service floods a lane", figures)])
}
