//! The time from produce to provider for urgent events.

use std::time::Duration;

use bellwire_sandbox::Provider;
use bellwire_schemas::Lane;

use crate::{
    measurement::Measurement,
    pipeline::{Ingress, Traffic, beside},
    plan::Plan,
    report::{Figure, Section, Target, Unit},
};

const STEADY: Duration = Duration::from_millis(10);
/// Even the shortest gap outlasts the lease that the commit of the last outcome renewed.
const SPARSE: Duration = Duration::from_millis(1200);

const BESIDE: &str = "urgent beside a campaign";

pub fn run(plan: &Plan) -> Section {
    let mut section = Section::new("urgent");
    let mut runs = vec![
        ("urgent 100/s", STEADY, plan.size(3000, 200), 25.0),
        ("urgent sparse", SPARSE, plan.size(100, 5), 50.0),
    ];
    runs.retain(|(name, ..)| plan.wants(name));
    if !runs.is_empty() || plan.wants(BESIDE) {
        // Paced, since it is the paths of small transactions that must be warm.
        let count = plan.size(15_000, 500);
        section.keep("warm-up", super::warm_up(plan, Lane::Urgent, Some(STEADY / 5), count));
    }
    for (name, gap, count, p99_ms) in runs {
        let (ingress, provider) = (Ingress::KafkaAvro, Provider::Apns);
        let traffic = Traffic { ingress, provider, lane: Lane::Urgent, gap: Some(gap) };
        let measured = plan.median(name, Measurement::p99_ms, || traffic.measure(plan, count));
        if let Some(measured) = section.keep(name, measured) {
            let mut row = measured.latency_row(name);
            row.aim("p99", Target::Under(p99_ms));
            section.rows.push(row);
        }
    }
    if plan.wants(BESIDE) {
        let mut stored = Vec::new();
        let measured = plan.median(BESIDE, Measurement::p99_ms, || {
            let (measured, slowest) = beside::measure(plan, STEADY)?;
            stored.push(slowest);
            Ok(measured)
        });
        if let Some(measured) = section.keep(BESIDE, measured) {
            let mut row = measured.latency_row(BESIDE);
            row.aim("p99", Target::Under(100.0));
            let slowest = stored.iter().max().map_or(f64::NAN, |it| it.as_secs_f64() * 1e3);
            row.figures.push(
                Figure::new("stored", Unit::Milliseconds, slowest).against(Target::Under(1000.0)),
            );
            section.rows.push(row);
        }
    }
    section
}
