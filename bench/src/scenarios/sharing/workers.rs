//! Workers share one quota on partitions that do not divide evenly, while one joins and then dies.

use std::time::Duration;

use anyhow::{Context, Result};
use bellwire_sandbox::Provider::Apns;
use bellwire_schemas::Lane;

use super::{Finding, MOST_OF_THE_QUOTA, WITHIN_THE_QUOTA, modest_quota, part};
use crate::{
    arrivals::now,
    pipeline::cluster::{Cluster, shared_rig, until, watch},
    plan::Plan,
    report::{Figure, Target, Unit},
};

/// One worker gains a second; three are two that gain a third.
pub fn run(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    let (mut rig, quota, seconds) = (shared_rig(plan, false), modest_quota(plan), plan.size(3, 2));
    rig.set("providers.ios.rate", format!("{quota}/s")).set("providers.ios.partitions", 7);
    let mut cluster = Cluster::start(rig, workers.min(2));
    cluster.flood(Apns, Lane::Bulk, 100 * quota)?;
    cluster.arrivals(Apns).await_addresses(quota)?;
    let before = watch(seconds);
    cluster.join();
    let joined = watch(seconds);

    cluster.nodes.pop().context("there is no worker")?.kill();
    let killed_at = watch(2).start;
    until("the others to take over", || {
        let last_second = now() - Duration::from_secs(1)..now();
        Ok(cluster.rate(Apns, &last_second)? >= 0.9 * quota as f64)
    })?;
    let after = watch(seconds);

    let used = |name, during| anyhow::Ok(part(name, cluster.rate(Apns, &during)?, quota));
    let taken_over = (after.start - killed_at).as_secs_f64();
    let figures = vec![
        part("peak_second", cluster.peak_rate(Apns), quota).against(WITHIN_THE_QUOTA),
        used("throughout", before.start..after.end)?,
        used("before", before)?.against(MOST_OF_THE_QUOTA),
        used("after_join", joined)?.against(MOST_OF_THE_QUOTA),
        used("after_death", after)?.against(MOST_OF_THE_QUOTA),
        Figure::new("taken_over", Unit::Seconds, taken_over).against(Target::Under(20.0)),
    ];
    Ok(vec![("a worker joins and dies: use of the quota", figures)])
}
