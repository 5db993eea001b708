//! Bellwire under measurement: one new node with every role, on topics and tables of its own.

mod audience;
pub mod beside;
pub mod callbacks;
pub mod campaign;
pub mod cluster;
pub mod controls;
pub mod disk;
pub mod failures;
pub mod feed;
pub mod hanging;
pub mod lists;
pub mod tail;

use std::{ops::Range, time::Duration};

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Deployment, Node, Rig, test_variable};
use bellwire_sandbox::{Behaviour, Provider, Script};
use bellwire_schemas::{Lane, Notification, Status};

pub use self::feed::Ingress;
use self::{feed::Feed, tail::Backlog};
use crate::{
    arrivals::{Arrivals, now},
    cpu::{self, Meter},
    load,
    measurement::{Measurement, Tail},
    plan::Plan,
};

const NODE: &str = "bench";
const LOOK_UPS: u64 = 200;

/// A stream of single send events.
#[derive(Clone, Copy)]
pub struct Traffic {
    pub ingress: Ingress,
    pub provider: Provider,
    pub lane: Lane,
    /// The mean time between events. Absent: as fast as they are taken.
    pub gap: Option<Duration>,
}

impl Traffic {
    /// A service and its category, from the harness's configuration.
    fn origin(&self) -> (&'static str, &'static str) {
        match self.lane {
            Lane::Urgent => ("auth", "login_code"),
            Lane::Normal => ("orders", "order_update"),
            Lane::Bulk => ("marketing", "promotion"),
        }
    }

    pub fn measure(self, plan: &Plan, count: u64) -> Result<Measurement> {
        self.measure_behind(plan, count, 0)
    }

    /// With a provider that takes this long to answer.
    pub fn measure_behind(self, plan: &Plan, count: u64, latency_ms: u32) -> Result<Measurement> {
        let rig = rig(plan, self.ingress.deployment());
        let behaviour = Behaviour { latency_ms, ..Behaviour::default() };
        rig.sandbox.set_script(Script::of(self.provider, behaviour))?;
        let mut node = rig.node(NODE).start();
        let measured = self.send(plan, &rig, &mut node, count);
        show_complaints(&node);
        measured
    }

    fn send(self, plan: &Plan, rig: &Rig, node: &mut Node, count: u64) -> Result<Measurement> {
        let arrivals = Arrivals { sandbox: &rig.sandbox, provider: self.provider };
        let (feed, backlog) = (Feed::new(rig, node, self)?, Backlog::new(rig, self.lane)?);
        let (people, meter) = (load::measured(count), meter(rig, node)?);
        feed.prime(&arrivals)?;
        let mut parcels = feed.encode(people.clone())?;
        backlog.await_drained(&meter)?;
        cpu::await_calm(plan)?;
        rig.sandbox.reset();

        let (before, began) = (meter.read()?, now());
        feed.send(&mut parcels, self.gap)?;
        arrivals.await_addresses(count)?;
        let drained = backlog.await_drained(&meter)?;
        let peak_memory = Some(node.process.peak_memory());

        self.check_store(node, people.clone())?;
        let status = node.process.terminate();
        ensure!(status.success(), "Bellwire ended with {status}");
        let receipts = backlog.count_receipts()?;
        ensure!(receipts == people.end, "{} events left {receipts} receipts", people.end);

        let [receipts, store] = drained.at.map(|at| at.saturating_sub(arrivals.last()));
        let judged = arrivals.judge(count, began, drained.cpu.since(&before))?;
        Ok(Measurement { peak_memory, tail: Some(Tail { receipts, store }), ..judged })
    }

    /// Looks up an even sample, from the last event back, without waiting for any.
    fn check_store(&self, node: &Node, people: Range<u64>) -> Result<()> {
        let step = (people.end - people.start).div_ceil(LOOK_UPS);
        for id in people.rev().step_by(step as usize).map(load::id) {
            let reply = node.get(&format!("/v1/notifications/{}/{id}", self.origin().0));
            let stored = serde_json::from_str::<Notification>(&reply.text).ok();
            (stored.filter(|it| it.status == Status::Accepted))
                .with_context(|| format!("the store lacks the acceptance of {id}"))?;
        }
        Ok(())
    }
}

pub fn show_complaints(node: &Node) {
    let log = node.process.stderr();
    let complaints = log.lines().filter(|line| line.contains("WARN") || line.contains("ERROR"));
    complaints.take(10).for_each(|line| eprintln!("bellwire: {line}"));
}

/// Bellwire's defaults, but for the pace and the providers' rates.
pub fn rig(plan: &Plan, deployment: Deployment) -> Rig {
    let mut rig = Rig::with_sandbox(&plan.bellwire, deployment, |it| it.counting_only = true);
    if deployment == Deployment::Kafka {
        rig.use_cql().unset("kafka.partitions");
    }
    rig.set("categories.promotion.pace", "max");
    rig.set("providers.ios.rate", "max").set("providers.android.rate", "max");
    rig
}

fn meter(rig: &Rig, node: &Node) -> Result<Meter> {
    let mut processes = vec![("sender", node.process.id())];
    if rig.deployment == Deployment::Kafka {
        processes.extend(servers());
    }
    Meter::new(processes)
}

/// Those whose processes can be seen.
pub fn servers() -> impl Iterator<Item = (&'static str, u32)> {
    [("broker", "KAFKA"), ("cql", "CQL")]
        .into_iter()
        .filter_map(|(name, variable)| Some((name, cpu::listener(&test_variable(variable))?)))
}
