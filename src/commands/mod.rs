//! One module for each command.

mod actions;
mod audit;
mod campaign;
mod cancel;
mod check;
mod choices;
mod completions;
mod confirm_stale;
mod contacts;
mod dead;
mod dev;
mod init;
mod job;
mod lag;
mod pause;
mod people;
mod preview;
mod rebuild;
mod receipts;
mod replay;
mod sandbox;
mod send;
mod serve;
mod status;
mod suppress;
mod vars;

use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;

use self::vars::Vars;
use crate::output::Output;

#[derive(clap::Subcommand)]
pub enum Command {
    Dev(dev::Dev),
    Init(init::Init),
    Check(check::Check),
    Serve(serve::Serve),
    Sandbox(sandbox::Sandbox),
    Send(send::Send),
    #[command(subcommand)]
    Campaign(campaign::Campaign),
    Cancel(cancel::Cancel),
    ConfirmStale(confirm_stale::ConfirmStale),
    Status(status::Status),
    Receipts(receipts::Receipts),
    Suppress(suppress::Suppress),
    #[command(subcommand)]
    Choices(choices::ChoiceLists),
    Preview(preview::Preview),
    #[command(subcommand)]
    Contacts(contacts::Contacts),
    Lag(lag::Lag),
    /// Hold the messages of a provider, channel, lane or service, everywhere. With none, list the pauses
    Pause(pause::Pause),
    /// Lift a pause
    Resume(pause::Pause),
    Replay(replay::Replay),
    Dead(dead::Dead),
    Audit(audit::Audit),
    Rebuild(rebuild::Rebuild),
    Actions(actions::Actions),
    Completions(completions::Completions),
}

impl Command {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Dev(command) => command.run(output).await,
            Self::Init(command) => command.run(output),
            Self::Check(command) => command.run(output).await,
            Self::Serve(command) => command.run(output).await,
            Self::Sandbox(command) => command.run(output).await,
            Self::Send(command) => command.run(output).await,
            Self::Campaign(command) => command.run(output).await,
            Self::Cancel(command) => command.run(output).await,
            Self::ConfirmStale(command) => command.run(output).await,
            Self::Status(command) => command.run(output).await,
            Self::Receipts(command) => command.run(output).await,
            Self::Choices(command) => command.run(output).await,
            Self::Preview(command) => command.run(output),
            Self::Suppress(command) => command.run(output).await,
            Self::Contacts(command) => command.run(output).await,
            Self::Lag(command) => command.run(output).await,
            Self::Pause(command) => command.pause(output).await,
            Self::Resume(command) => command.resume(output).await,
            Self::Replay(command) => command.run(output).await,
            Self::Dead(command) => command.run(output).await,
            Self::Audit(command) => command.run(output).await,
            Self::Rebuild(command) => command.run(output).await,
            Self::Actions(command) => command.run(output).await,
            Self::Completions(command) => command.run(output),
        }
    }
}

#[derive(clap::Args)]
struct ConfigFile {
    /// The configuration
    #[arg(long = "config", short = 'c', value_name = "FILE")]
    #[arg(env = "BELLWIRE_CONFIG", default_value = "bellwire.toml")]
    path: PathBuf,
}
