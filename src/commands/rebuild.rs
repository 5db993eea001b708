use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{
    Millis,
    operations::{RebuildReport, RebuildRequest},
};
use reqwest::Method;

use super::{job, receipts::moment};
use crate::{
    client::{Connection, Signature},
    output::Output,
};

/// Write delivery state again from the log, leaving erased users out
#[derive(clap::Args)]
pub struct Rebuild {
    /// From this long ago, such as 2h, or from an RFC 3339 time [default: all that the log keeps]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Millis>,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

impl Rebuild {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        let call = client.request(Method::POST, &["rebuilds"])?.query(&self.signature);
        let words = |RebuildReport { outcomes, erased }: &RebuildReport| {
            format!("{outcomes} outcomes stored; {erased} of erased users left out")
        };
        let call = call.json(&RebuildRequest { since: self.since });
        let report = job::follow((&client, output), call, words).await?;
        output.show(&report, [words(&report)])?;
        Ok(ExitCode::SUCCESS)
    }
}
