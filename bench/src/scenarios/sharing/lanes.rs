//! Normal and bulk are both backed up, and then a burst of urgent comes.

use std::{ops::Range, time::Duration};

use anyhow::{Context, Result};
use bellwire_sandbox::Provider::Apns;
use bellwire_schemas::Lane;

use super::{Finding, MOST_OF_THE_QUOTA, modest_quota, part};
use crate::{
    pipeline::cluster::{Cluster, shared_rig, until, watch},
    plan::Plan,
    report::{Figure, Target, Unit},
};

pub fn run(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    let (mut rig, quota) = (shared_rig(plan, true), modest_quota(plan));
    rig.set("providers.ios.rate", format!("{quota}/s"));
    let mut cluster = Cluster::start(rig, workers);
    let bulk = cluster.flood(Apns, Lane::Bulk, 20 * quota)?;
    let normal = cluster.flood(Apns, Lane::Normal, 30 * quota)?;
    until("normal to start", || Ok(cluster.times_of(Apns, &normal).len() as u64 >= quota))?;
    let backed_up = watch(plan.size(5, 2));

    let urgent = cluster.feed(Apns, Lane::Urgent)?;
    let (codes, _) = cluster.probe(&urgent, 4 * quota, None)?;
    watch(2);
    let [codes, normal, bulk] = [codes, normal, bulk].map(|it| cluster.times_of(Apns, &it));
    let rate = |times: &[Duration], during: &Range<Duration>| {
        let count = times.iter().filter(|at| during.contains(*at)).count();
        count as f64 / (during.end - during.start).as_secs_f64()
    };
    let shares = vec![
        part("normal_of_quota", rate(&normal, &backed_up), quota).against(Target::AtLeast(0.8)),
        part("bulk_of_quota", rate(&bulk, &backed_up), quota).against(Target::AtLeast(0.05)),
    ];

    // Workers begin and end their parts of the burst at different times.
    let burst = codes[codes.len() / 4]..codes[codes.len() * 3 / 4];
    let mut yielding =
        vec![part("urgent_of_quota", rate(&codes, &burst), quota).against(MOST_OF_THE_QUOTA)];
    for (lane, times) in [(Lane::Bulk, bulk), (Lane::Normal, normal)] {
        let logged = |log: String| log.contains(&format!("{lane} stops"));
        let said_so = cluster.nodes.iter().filter(|it| logged(it.process.stderr()));
        let stops = said_so.map(|it| it.lane_stops("ios", lane)).sum();
        let cleared = codes[codes.len() - 1];
        let next = times.iter().find(|at| **at > cleared);
        let resumed = *next.with_context(|| format!("{lane} did not resume"))? - cleared;
        yielding.extend([
            Figure::new(&format!("{lane}_stops"), Unit::Count, stops).against(Target::AtLeast(1.0)),
            Figure::new(&format!("{lane}_resumed"), Unit::Seconds, resumed.as_secs_f64())
                .against(Target::Under(2.0)),
        ]);
    }
    Ok(vec![("normal and bulk backed up", shares), ("urgent falls behind", yielding)])
}
