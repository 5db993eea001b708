use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{Cancellation, Millis};
use reqwest::Method;
use serde_json::json;

use super::receipts::moment;
use crate::{
    client::{Connection, Signature},
    output::Output,
};

/// Discard single events that have not been sent. For a campaign, use `campaign cancel`
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").required(true))]
pub struct Cancel {
    /// The service that sent them
    #[arg(long)]
    service: String,
    /// Just the notification with this id
    #[arg(long, group = "which", conflicts_with_all = ["category", "until"])]
    #[arg(allow_hyphen_values = true)]
    id: Option<String>,
    /// Those taken in from this long ago, such as 10m, or from an RFC 3339 time
    #[arg(long, group = "which", value_name = "WHEN", value_parser = moment)]
    since: Option<Millis>,
    /// However long ago they were taken in, scheduled ones too
    #[arg(long, group = "which")]
    all: bool,
    /// Only those taken in by this time [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Millis>,
    /// Only this category's
    #[arg(long)]
    category: Option<String>,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

impl Cancel {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let Self { service, id, since, all, until, category, signature, connection } = self;
        let client = connection.open()?;
        let request = match &id {
            Some(id) => client.request(Method::DELETE, &["notifications", &service, id])?,
            None => client.request(Method::POST, &["cancellations"])?.json(&json!({
                "service": service, "category": category, "since": since, "until": until, "all": all,
            })),
        };
        let done: Cancellation = client.read(request.query(&signature)).await?;
        let which = id.map_or_else(
            || {
                let category = category.as_deref().unwrap_or("every category");
                let from = since.map(|since| format!("from {since} ")).unwrap_or_default();
                format!("{service}'s events in {category}, taken in {from}until {}", done.until)
            },
            |id| format!("{service}/{id}"),
        );
        output.show(&done, [format!("cancelled whatever is not yet sent of {which}")])?;
        Ok(ExitCode::SUCCESS)
    }
}
