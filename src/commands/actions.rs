use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::operations::Deed;
use reqwest::Method;

use crate::{client::Connection, output::Output};

/// List who paused, resumed, cancelled, replayed or fired what, and when
#[derive(clap::Args)]
pub struct Actions {
    /// How many of the latest
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    #[command(flatten)]
    connection: Connection,
}

impl Actions {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        let call = client.request(Method::GET, &["actions"])?.query(&[("limit", self.limit)]);
        for deed in client.read::<Vec<Deed>>(call).await?.iter().rev() {
            output.show(deed, [format!("{}  {}  {}", deed.at, deed.by, deed.what)])?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
