//! Nobody crowds out anybody: each situation with one worker process, and with three.

mod codes;
mod flood;
mod lanes;
mod provider;
mod workers;

use anyhow::Result;

use crate::{
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

/// A situation's name, and its figures.
type Finding = (&'static str, Vec<Figure>);
/// Sets up one cluster with this many workers.
type Run = fn(&Plan, usize) -> Result<Vec<Finding>>;

const RUNS: [(&str, Run); 7] = [
    ("large quota", codes::within_a_large_quota),
    ("small quota", codes::within_a_small_quota),
    ("campaign", codes::during_a_campaign),
    ("flood", flood::run),
    ("lanes", lanes::run),
    ("provider", provider::run),
    ("membership", workers::run),
];

const MOST_OF_THE_QUOTA: Target = Target::AtLeast(0.9);
const WITHIN_THE_QUOTA: Target = Target::Under(1.05);

pub fn run(plan: &Plan) -> Vec<Section> {
    let (mut tables, mut remarks) = (Vec::<Section>::new(), Section::new("sharing"));
    for (name, run) in RUNS {
        for (workers, label) in [(1, "1 worker"), (3, "3 workers")] {
            let name = format!("{name} {label}");
            if !plan.wants(&name) {
                continue;
            }
            let findings = remarks.keep(&name, run(plan, workers));
            for (situation, figures) in findings.into_iter().flatten() {
                let shown: Vec<_> =
                    figures.iter().map(|it| format!("{} {it}", it.heading())).collect();
                eprintln!("{situation}, {label}: {}", shown.join(", "));
                let place =
                    tables.iter().position(|it| it.name == situation).unwrap_or_else(|| {
                        tables.push(Section::new(situation));
                        tables.len() - 1
                    });
                let mut row = Row::new(label);
                row.figures = figures;
                tables[place].rows.push(row);
            }
        }
    }
    tables.push(remarks);
    tables
}

/// Of the provider, for the situations that are about order and not about speed.
fn modest_quota(plan: &Plan) -> u64 {
    plan.size(1000, 400)
}

fn part(name: &str, value: f64, of: u64) -> Figure {
    Figure::new(name, Unit::Ratio, value / of as f64)
}

fn none(name: &str, count: u64) -> Figure {
    Figure::new(name, Unit::Count, count as f64).against(Target::Under(1.0))
}
