use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{Reason, Status};
use reqwest::Method;

use super::Named;
use crate::output::Output;

/// Print each address and where it stands, as CSV that can be staged again
#[derive(clap::Args)]
pub struct Export {
    #[command(flatten)]
    named: Named,
    /// Only those with this status, such as failed
    #[arg(long)]
    status: Option<Status>,
    /// Only those with this reason, such as dead_address
    #[arg(long)]
    reason: Option<Reason>,
}

impl Export {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let remote = self.named.open()?;
        let request = remote.request(Method::GET, Some("export"))?.query(&[
            ("status", self.status.map(Status::as_str)),
            ("reason", self.reason.map(Reason::as_str)),
            ("format", output.json.then_some("ndjson")),
        ]);
        remote.client.print(request).await?;
        Ok(ExitCode::SUCCESS)
    }
}
