//! The `bellwire` command.

mod client;
mod commands;
mod config;
mod logs;
mod output;
mod process;
mod reload;
mod server;
mod text;
mod watch;
mod words;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;

use crate::{commands::Command, output::Output};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A notification pipeline on Kafka. `bellwire dev` shows it at work, with nothing to set up.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// Print JSON, one value on each line
    #[arg(long, global = true, display_order = 100)]
    json: bool,
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    let Cli { json, command } = Cli::parse();
    let output = Output::new(json);
    run(command, &output).unwrap_or_else(|error| {
        output.error(&error);
        ExitCode::FAILURE
    })
}

fn run(command: Command, output: &Output) -> Result<ExitCode> {
    process::prepare();
    logs::start(output.json)?;
    let runtime = tokio::runtime::Runtime::new()?;
    let result = runtime.block_on(command.run(output));
    // A thread may still be waiting for a broker, or for standard input.
    runtime.shutdown_background();
    result
}
