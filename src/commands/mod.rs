//! One module for each command.

mod campaign;
mod cancel;
mod check;
mod choices;
mod confirm_stale;
mod contacts;
mod dev;
mod init;
mod people;
mod preview;
mod receipts;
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
