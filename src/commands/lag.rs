use std::{process::ExitCode, time::Duration};

use anyhow::Result;
use bellwire_schemas::{Span, operations::Backlog};
use reqwest::Method;

use crate::{client::Connection, output::Output};

/// Show what waits at each stage, in notifications and in age
#[derive(clap::Args)]
pub struct Lag {
    #[command(flatten)]
    connection: Connection,
}

fn line([stage, channel, provider, lane, state, count, age]: [&str; 7], widest: usize) -> String {
    format!("{stage:9}  {channel:7}  {provider:widest$}  {lane:6}  {state:9}  {count:>13}  {age}")
}

impl Lag {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        let all: Vec<Backlog> = client.read(client.request(Method::GET, &["lag"])?).await?;
        let rows = all.iter().filter(|row| row.notifications > 0);
        let widest =
            rows.clone().filter_map(|row| Some(row.provider.as_ref()?.len())).fold(8, usize::max);
        let mut lines: Vec<_> = rows
            .map(|row| {
                let age = Span(Duration::from_secs(row.age_seconds as u64)).to_string();
                let cells = [
                    row.stage.as_str(),
                    row.channel.map_or("-", |it| it.as_str()),
                    row.provider.as_deref().unwrap_or("-"),
                    row.lane.map_or("-", |it| it.as_str()),
                    row.state.as_str(),
                    &row.notifications.to_string(),
                    &age,
                ];
                line(cells, widest)
            })
            .collect();
        let heads = ["stage", "channel", "provider", "lane", "state", "notifications", "oldest"];
        lines.insert(
            0,
            if lines.is_empty() { "nothing is waiting".into() } else { line(heads, widest) },
        );
        output.show(&all, lines)?;
        Ok(ExitCode::SUCCESS)
    }
}
