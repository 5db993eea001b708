//! A provider that asks for a pause, and later becomes slow.

use std::time::Duration;

use anyhow::{Context, Result};
use bellwire_sandbox::{Answer, Behaviour, Provider::Fcm, Rule};
use bellwire_schemas::Lane;

use super::{Finding, MOST_OF_THE_QUOTA, WITHIN_THE_QUOTA, modest_quota, none, part};
use crate::{
    pipeline::cluster::{Cluster, shared_rig, watch},
    plan::Plan,
    report::{Figure, Target, Unit},
};

const RETRY_AFTER_S: u32 = 3;
const SECOND: Duration = Duration::from_secs(1);

fn answering_in(latency_ms: u32) -> Behaviour {
    Behaviour { latency_ms, ..Behaviour::default() }
}

pub fn run(plan: &Plan, workers: usize) -> Result<Vec<Finding>> {
    let (mut rig, quota) = (shared_rig(plan, true), modest_quota(plan));
    rig.set("providers.android.rate", format!("{quota}/s")).script(Fcm, answering_in(5));
    let mut cluster = Cluster::start(rig, workers);
    cluster.flood(Fcm, Lane::Bulk, 40 * quota)?;
    cluster.arrivals(Fcm).await_addresses(3 * quota)?;
    let pause = ask_for_a_pause(&mut cluster, quota)?;

    let before = cluster.rate(Fcm, &watch(1))?;
    cluster.rig.script(Fcm, answering_in(500));
    let after = cluster.rate(Fcm, &watch(plan.size(7, 3)))?;
    let seen = cluster.arrivals(Fcm).counters();
    let slowing = vec![
        part("at_5_ms_of_quota", before, quota),
        part("at_500_ms_of_quota", after, quota).against(MOST_OF_THE_QUOTA),
        Figure::new("connections", Unit::Count, seen.connections as f64),
        none("refused_streams", seen.refused_streams),
    ];
    Ok(vec![("429 with Retry-After", pause), ("latency from 5 to 500 ms", slowing)])
}

fn ask_for_a_pause(cluster: &mut Cluster, quota: u64) -> Result<Vec<Figure>> {
    let urgent = cluster.feed(Fcm, Lane::Urgent)?;
    let answer =
        Answer { retry_after_s: Some(RETRY_AFTER_S), ..Answer::new(429, "QUOTA_EXCEEDED") };
    // Only one worker hears it from the provider.
    let rules = vec![Rule::new(answer).times(1)];
    cluster.rig.script(Fcm, Behaviour { rules, ..answering_in(5) });
    watch(1);
    let (codes, _) = cluster.probe(&urgent, quota / 20, Some(SECOND / 50))?;
    watch(4);

    let received = cluster.rig.sandbox.received();
    let refusal = received.iter().find(|it| !it.accepted()).context("nothing was refused")?;
    let refused_at = Duration::from_micros(refusal.arrived_at_us);
    let resume_at = refused_at + RETRY_AFTER_S * SECOND;
    let times = received.iter().map(|it| Duration::from_micros(it.arrived_at_us));
    let obeyed_at = times.filter(|at| *at < resume_at).max().unwrap_or(refused_at);
    let codes_out = cluster.times_of(Fcm, &codes).pop().context("no code arrived")?;
    let in_second =
        |nth: u32| cluster.rate(Fcm, &(resume_at + (nth - 1) * SECOND..resume_at + nth * SECOND));
    let promptly = |name, span: Duration| {
        Figure::new(name, Unit::Milliseconds, span.as_secs_f64() * 1e3)
            .against(Target::Under(500.0))
    };
    Ok(vec![
        promptly("all_obey", obeyed_at - refused_at),
        promptly("codes_out", codes_out.saturating_sub(resume_at)),
        part("first_second", in_second(1)?, quota).against(Target::Under(0.8)),
        part("fourth_second", in_second(4)?, quota).against(MOST_OF_THE_QUOTA),
        part("peak_second", cluster.peak_rate(Fcm), quota).against(WITHIN_THE_QUOTA),
        none("repeats", cluster.arrivals(Fcm).counters().repeated_addresses),
    ])
}
