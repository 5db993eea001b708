use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use bellwire_schemas::{Millis, Reason, Receipt, Span, Status};
use reqwest::Method;
use serde::Serialize;

use crate::{client::Connection, output::Output, words};

/// List receipts: one for each change of status at each address
#[derive(clap::Args)]
pub struct Receipts {
    #[command(flatten)]
    query: Query,
    /// Only this user's
    #[arg(long)]
    user: Option<String>,
    /// Only this category's
    #[arg(long)]
    category: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// What the server filters by.
#[derive(clap::Args, Serialize)]
struct Query {
    /// From this long ago, such as 10m, or from an RFC 3339 time
    #[arg(long, value_name = "WHEN", default_value = "1h", value_parser = moment)]
    #[arg(default_value_if("follow", "true", "1s"))]
    since: Millis,
    /// Go on printing new ones. Without --since, starts from now
    #[arg(long, short)]
    follow: bool,
    /// Only this service's
    #[arg(long)]
    service: Option<String>,
    /// Only those with this status, such as failed
    #[arg(long)]
    status: Option<Status>,
    /// Only those with this reason, such as dead_address
    #[arg(long)]
    reason: Option<Reason>,
    /// Only this campaign's
    #[arg(long)]
    campaign: Option<String>,
}

pub(super) fn moment(text: &str) -> Result<Millis, &'static str> {
    let ago = text.parse().map(|Span(ago)| Millis::now().since(Millis(0)).saturating_sub(ago));
    (ago.map(|since_epoch| Millis(0) + since_epoch).or_else(|_| text.parse()))
        .map_err(|_| "give a length of time such as 10m, or a time such as 2030-01-31T09:00:00Z")
}

impl Receipts {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        let request = client.request(Method::GET, &["receipts"])?.query(&self.query);
        let mut lines = client.lines(request).await?;
        while let Some(line) = lines.next_line().await.context("the list was cut short")? {
            if line.is_empty() {
                continue;
            }
            let receipt: Receipt = serde_json::from_str(&line).context("unreadable receipt")?;
            if self.wants(&receipt) {
                let Receipt { at, service, id, .. } = &receipt;
                let line = format!("{at}  {service}/{id}  {}", words::receipt(&receipt));
                output.show(&receipt, [line])?;
            }
            if output.is_closed() {
                return Ok(ExitCode::SUCCESS);
            }
        }
        ensure!(!self.query.follow, "the server stopped sending receipts");
        Ok(ExitCode::SUCCESS)
    }

    fn wants(&self, receipt: &Receipt) -> bool {
        self.user.as_deref().is_none_or(|user| receipt.user.as_deref() == Some(user))
            && self.category.as_deref().is_none_or(|category| receipt.category == category)
    }
}
