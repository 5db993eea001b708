//! The figures that size a deployment: each role's and thread's CPU, bytes kept, and how evenly
//! work spreads over workers.

use std::ops::Range;

use anyhow::Result;
use bellwire_harness::{Node, Rig};
use bellwire_sandbox::Provider;
use bellwire_schemas::Lane;

use crate::{
    arrivals::{Arrivals, now},
    cpu::{self, Meter, Usage},
    load,
    measurement::Measurement,
    pipeline::{
        self, Ingress, Traffic,
        campaign::{Campaign, NAME, order},
        cluster::Cluster,
        disk,
        feed::Feed,
        tail::Backlog,
    },
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

const CAMPAIGN: Campaign = Campaign::APNS;
const ROLES: [&str; 5] = ["api", "route", "deliver", "receipts", "store"];
const WORKERS: [&str; 4] = ["worker 1", "worker 2", "worker 3", "worker 4"];
/// The default. A stage has one thread in a process, and a partition has one owner.
const PARTITIONS: f64 = 12.0;
/// With how many can share the work. Every process's mirror reads all commands and counters.
const THREADS: [(&str, f64); 7] = [
    ("route.rest", PARTITIONS),
    ("deliver.ios", PARTITIONS),
    ("send.ios", PARTITIONS),
    ("receipts", PARTITIONS),
    ("tally", PARTITIONS),
    ("store", PARTITIONS),
    ("mirror", 1.0),
];

#[derive(Clone, Copy, PartialEq)]
enum Work {
    Campaign,
    Events,
}

pub fn run(plan: &Plan) -> Vec<Section> {
    let count = plan.sizes.spread.unwrap_or(plan.size(1_000_000, 24_000));
    let mut sections = ["roles", "bytes per notification", "threads", "workers"].map(Section::new);
    let [roles, bytes, threads, workers] = &mut sections;
    for (name, work) in [("scale campaign", Work::Campaign), ("scale events", Work::Events)] {
        if plan.wants(name)
            && let Some((costs, sizes, ceilings)) =
                roles.keep(name, by_role(plan, name, work, count))
        {
            roles.rows.push(costs);
            bytes.rows.push(sizes);
            threads.rows.extend(ceilings.into_iter().filter(|_| work == Work::Campaign));
        }
    }
    for size in [1, 2, 4] {
        let name = format!("scale workers {size}");
        if plan.wants(&name) {
            let row = workers.keep(&name, spread(plan, &name, size, count));
            workers.rows.extend(row);
        }
    }
    sections.into()
}

/// Each role has a process of its own. Gives their costs, the bytes kept, and the threads' ceilings.
fn by_role(plan: &Plan, name: &str, work: Work, count: u64) -> Result<(Row, Row, Vec<Row>)> {
    let rig = CAMPAIGN.rig(plan)?;
    let nodes = ROLES.map(|role| rig.node(role).roles(role).start());
    let (measured, threads) = send(plan, &rig, (&ROLES, &nodes), work, load::measured(count))?;

    let idle = threads.0.iter().find(|(_, time)| work == Work::Campaign && time.is_zero());
    anyhow::ensure!(idle.is_none(), "a thread did no work, or has another name: {idle:?}");

    let mut bytes = Row::new(name);
    for (part, size) in disk::sizes(&rig)?.into_iter().filter(|(_, size)| *size >= count / 2) {
        bytes.figures.push(Figure::new(&part, Unit::Bytes, size as f64 / count as f64));
    }
    let ceilings = THREADS.into_iter().zip(threads.0).map(|((thread, ways), (_, time))| {
        let (mut row, rate) = (Row::new(thread), count as f64 / time.as_secs_f64());
        row.figures = vec![
            Figure::new("one_thread", Unit::PerSecond, rate),
            Figure::new("ceiling", Unit::PerSecond, rate * ways).against(Target::AtLeast(1.6e6)),
        ];
        row
    });
    Ok((measured.announced(name).throughput_row(name), bytes, ceilings.collect()))
}

fn spread(plan: &Plan, name: &str, size: usize, count: u64) -> Result<Row> {
    let Cluster { nodes, rig, .. } = &Cluster::start(CAMPAIGN.rig(plan)?, size);
    let (measured, _) = send(plan, rig, (&WORKERS, nodes), Work::Campaign, load::measured(count))?;
    let accepted =
        r#"bellwire_provider_outcomes_total{provider="ios",lane="bulk",status="accepted"}"#;
    let shares = nodes.iter().map(|node| node.metric(accepted) * size as f64 / count as f64);
    let mut row = measured.announced(name).throughput_row(name);
    let busiest = Figure::new("busiest_to_mean", Unit::Ratio, shares.fold(0.0, f64::max));
    row.figures.push(busiest.against(Target::Under(1.2)));
    Ok(row)
}

/// Waits until the store has it all. Also gives the time of each of [`THREADS`] in the process where
/// it is busiest.
fn send(
    plan: &Plan,
    rig: &Rig,
    (names, nodes): (&[&'static str], &[Node]),
    work: Work,
    people: Range<u64>,
) -> Result<(Measurement, Usage)> {
    let (provider, lane, count) = (Provider::Apns, Lane::Bulk, people.end - people.start);
    let feed = Feed::new(
        rig,
        &nodes[0],
        Traffic { ingress: Ingress::KafkaAvro, provider, lane, gap: None },
    )?;
    let mut events = match work {
        Work::Campaign => CAMPAIGN.stage(rig, &nodes[0], NAME, people).map(|_| None)?,
        Work::Events => Some(feed.encode(people)?.unstamped()),
    };
    let ids: Vec<_> = nodes.iter().map(|node| node.process.id()).collect();
    let meter = Meter::new(names.iter().copied().zip(ids.clone()).chain(pipeline::servers()))?;
    let threads = || -> Result<Vec<_>> {
        ids.iter().map(|id| cpu::of_threads(*id, &THREADS.map(|(name, _)| name))).collect()
    };
    let (backlog, arrivals) =
        (Backlog::new(rig, lane)?, Arrivals { sandbox: &rig.sandbox, provider });
    cpu::await_calm(plan)?;

    let (before, threads_before, began) = (meter.read()?, threads()?, now());
    match &mut events {
        Some(events) => feed.send(events, None)?,
        None => drop(order(&nodes[0], "fire", NAME)?),
    }
    arrivals.await_addresses(count)?;
    let cpu = backlog.await_drained(&meter)?.cpu.since(&before);
    let each = threads()?.into_iter().zip(threads_before).map(|(now, then)| now.since(&then).0);
    let busiest =
        each.reduce(|most, next| most.into_iter().zip(next).map(|(a, b)| a.max(b)).collect());
    Ok((arrivals.judge(count, began, cpu)?, Usage(busiest.unwrap_or_default())))
}
