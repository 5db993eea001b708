//! The time from produce to provider for urgent events, with nothing else going on.

use std::time::Duration;

use bellwire_sandbox::Provider;
use bellwire_schemas::Lane;

use crate::{
    measurement::Measurement,
    pipeline::{Ingress, Traffic},
    plan::Plan,
    report::{Section, Target},
};

const STEADY: Duration = Duration::from_millis(10);
/// Even the shortest gap outlasts the lease that the commit of the last outcome renewed.
const SPARSE: Duration = Duration::from_millis(1200);

pub fn run(plan: &Plan) -> Section {
    let mut section = Section::new("urgent");
    let mut runs = vec![
        ("urgent 100/s", STEADY, plan.size(3000, 200), 25.0),
        ("urgent sparse", SPARSE, plan.size(100, 5), 50.0),
    ];
    runs.retain(|(name, ..)| plan.wants(name));
    if !runs.is_empty() {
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
    section
}
