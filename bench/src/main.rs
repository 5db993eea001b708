//! The benchmark. `scripts/bench` runs it, and docs/performance.md gives the method.

mod arrivals;
mod cpu;
mod load;
mod measurement;
mod peers;
mod pipeline;
mod plan;
mod report;
mod scenarios;
mod sizes;

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};

use crate::{plan::Plan, report::Report, scenarios::Scenario};

/// The sandbox runs in this process, and `bellwire sandbox` has the same.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Measures Bellwire beside h2load and, if GORUSH names its binary, gorush
#[derive(Parser)]
#[command(bin_name = "scripts/bench")]
struct Arguments {
    /// By default, all but `soak`
    scenarios: Vec<Scenario>,
    #[command(flatten)]
    plan: Plan,
    /// Print JSON in place of the tables
    #[arg(long)]
    json: bool,
    /// What the benchmark asks of the copy of itself that it starts in a private network.
    #[arg(long, hide = true)]
    isolated: Option<String>,
}

fn main() -> Result<()> {
    let Arguments { mut scenarios, plan, json, isolated } = Arguments::parse();
    // With no subscriber, the sandbox's HTTP/2 library offers each of its spans to `log`.
    tracing::subscriber::set_global_default(tracing::subscriber::NoSubscriber::new())?;
    if let Some(errand) = isolated {
        return peers::gorush::run_isolated(&errand);
    }
    if scenarios.is_empty() {
        scenarios = Scenario::value_variants().to_vec();
        scenarios.retain(|it| !matches!(it, Scenario::Soak));
    }
    plan.check()?;

    let mut report = Report::new()?;
    for scenario in scenarios {
        report.scenarios.extend(scenario.run(&plan));
    }
    match json {
        true => println!("{}", serde_json::to_string_pretty(&report)?),
        false => print!("{report}"),
    }
    ensure!(report.scenarios.iter().all(|it| it.failures.is_empty()), "some runs failed");
    ensure!(report.scenarios.iter().any(|it| !it.rows.is_empty()), "--only matches no run");
    Ok(())
}
