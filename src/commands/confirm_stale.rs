use std::process::ExitCode;

use anyhow::Result;
use reqwest::Method;
use serde_json::json;

use crate::{
    client::{Connection, Signature},
    output::Output,
};

/// Believe a provider for a day, even if it calls nearly every address dead
#[derive(clap::Args)]
pub struct ConfirmStale {
    /// Its name in the configuration
    provider: String,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

impl ConfirmStale {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let (provider, client) = (self.provider, self.connection.open()?);
        let path = ["providers", &provider, "confirm-stale"];
        client.call(client.request(Method::POST, &path)?.query(&self.signature)).await?;
        let line = format!("for a day, every address that {provider} calls dead is marked dead");
        output.show(&json!({ "confirmed_stale": provider }), [line])?;
        Ok(ExitCode::SUCCESS)
    }
}
