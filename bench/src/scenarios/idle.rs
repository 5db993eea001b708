//! What a process with three providers and nothing to do costs.

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use bellwire_harness::Deployment;

use crate::{
    cpu, pipeline,
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

pub fn run(plan: &Plan) -> Section {
    let mut section = Section::new("idle");
    let runs = [("idle embedded", Deployment::Embedded), ("idle kafka", Deployment::Kafka)];
    for (name, deployment) in runs.into_iter().filter(|(name, _)| plan.wants(name)) {
        let row = section.keep(name, measure(plan, name, deployment));
        section.rows.extend(row);
    }
    section
}

fn measure(plan: &Plan, name: &str, deployment: Deployment) -> Result<Row> {
    let mut rig = pipeline::rig(plan, deployment);
    rig.configure(&rig.sandbox.twilio().toml("texts"));
    cpu::await_calm(plan)?;
    let (began, node) = (Instant::now(), rig.serve());
    let ready = Figure::new("ready", Unit::Seconds, began.elapsed().as_secs_f64());

    let watched = Duration::from_secs(plan.size(20, 2));
    thread::sleep(watched / 4);
    let before = node.process.cpu_time();
    thread::sleep(watched);
    let busy = 100.0 * (node.process.cpu_time() - before).div_duration_f64(watched);
    let memory = node.process.resident_memory() as f64 / 1e6;

    let mut row = Row::new(name);
    row.figures = vec![
        if deployment == Deployment::Embedded { ready.against(Target::Under(2.0)) } else { ready },
        Figure::new("memory", Unit::Megabytes, memory).against(Target::Under(100.0)),
        Figure::new("of_a_core", Unit::Percent, busy).against(Target::Under(3.0)),
    ];
    Ok(row)
}
