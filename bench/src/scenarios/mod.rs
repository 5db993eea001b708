//! The list of scenarios. Each is a file that turns measurements into rows with targets.

mod campaign;
mod commands;
mod events;
mod growth;
mod idle;
mod lists;
mod providers;
mod scale;
mod sharing;
mod soak;
mod urgent;

use std::time::Duration;

use anyhow::Result;
use bellwire_sandbox::Provider;
use bellwire_schemas::Lane;

use crate::{
    pipeline::{Ingress, Traffic},
    plan::Plan,
    report::Section,
};

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Scenario {
    /// Single send events as fast as they are taken, beside h2load and gorush
    Events,
    /// The latency of urgent events, alone and beside a campaign
    Urgent,
    /// Lanes, services and workers that compete for a provider
    Sharing,
    /// Campaigns of millions, beside gorush, and how soon they start and stop
    Campaign,
    /// A campaign on each further provider, and push while SMS hangs
    Providers,
    /// Millions of opt-outs, and of scheduled requests
    Lists,
    /// Each command and each call of the console, on a little and on a lot
    Commands,
    /// What each role, thread and byte costs, and how work spreads over workers
    Scale,
    /// A process with nothing to do
    Idle,
    /// The cost of ten times the usual size of each kind of input
    Growth,
    /// Memory under half an hour of mixed traffic. It runs only if it is named
    Soak,
}

impl Scenario {
    pub fn run(self, plan: &Plan) -> Vec<Section> {
        match self {
            Self::Events => vec![events::run(plan)],
            Self::Urgent => vec![urgent::run(plan)],
            Self::Sharing => sharing::run(plan),
            Self::Campaign => campaign::run(plan),
            Self::Providers => providers::run(plan),
            Self::Lists => vec![lists::run(plan)],
            Self::Commands => commands::run(plan),
            Self::Scale => scale::run(plan),
            Self::Idle => vec![idle::run(plan)],
            Self::Growth => vec![growth::run(plan)],
            Self::Soak => vec![soak::run(plan)],
        }
    }
}

/// The size of a campaign that is interrupted, or runs beside a fault.
fn disturbed(plan: &Plan) -> u64 {
    plan.sizes.disturbed.unwrap_or(plan.size(500_000, 30_000))
}

/// A run that is thrown away, so that the broker and the store have compiled their hot paths.
fn warm_up(plan: &Plan, lane: Lane, gap: Option<Duration>, count: u64) -> Result<()> {
    let traffic = Traffic { ingress: Ingress::KafkaAvro, provider: Provider::Apns, lane, gap };
    traffic.measure(plan, count)?.announced("warm-up");
    Ok(())
}
