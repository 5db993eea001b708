use std::process::ExitCode;

use anyhow::{Context, Result};
use bellwire_schemas::Notification;
use reqwest::Method;
use serde::Deserialize;

use crate::{
    client::{Client, Connection},
    output::Output,
    words,
};

const PAGE: u32 = 100;

/// Show what became of a notification, or of a user's latest ones
#[derive(clap::Args)]
#[command(override_usage = "bellwire status <SERVICE> <ID>\n       \
    bellwire status <SERVICE/ID>\n       bellwire status --user <USER>")]
pub struct Status {
    /// The service and the id. With a service's key, the id alone will do
    #[arg(value_name = "NAME", num_args = 1..=2, required_unless_present = "user")]
    name: Vec<String>,
    /// List this user's notifications, newest first
    #[arg(long, conflicts_with = "name")]
    user: Option<String>,
    /// With --user: only this service's
    #[arg(long, conflicts_with = "name")]
    service: Option<String>,
    /// With --user: the most to list
    #[arg(long, value_name = "N", default_value_t = 20, conflicts_with = "name")]
    #[arg(value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Deserialize)]
struct Page {
    notifications: Vec<Notification>,
    next: Option<String>,
}

impl Status {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        match &self.user {
            Some(user) => self.history(&client, user, output).await?,
            None => self.one(&client, output).await?,
        }
        Ok(ExitCode::SUCCESS)
    }

    async fn one(&self, client: &Client, output: &Output) -> Result<()> {
        let name = self.name.join("/");
        let (service, id) = match (&self.name[..], name.split_once('/')) {
            ([service, id], _) => (service.clone(), id.as_str()),
            (_, Some((service, id))) => (service.into(), id),
            _ => (client.service().await?.context("give the service too: SERVICE ID")?, &*name),
        };
        let found = client.notification(&service, id).await?.with_context(|| {
            format!(
                "service `{service}` has no notification `{id}`; a new one takes a moment to show"
            )
        })?;
        let taken = format!("  {}  taken in, {} lane", found.taken_at, found.lane);
        let receipts =
            found.receipts.iter().map(|it| format!("  {}  {}", it.at, words::receipt(it)));
        output.show(&found, [words::notification(&found), taken].into_iter().chain(receipts))
    }

    async fn history(&self, client: &Client, user: &str, output: &Output) -> Result<()> {
        let (mut left, mut cursor) = (self.limit, None);
        while left > 0 && !output.is_closed() {
            let request = (client.request(Method::GET, &["users", user, "notifications"])?)
                .query(&[("limit", left.min(PAGE))])
                .query(&[("service", &self.service), ("cursor", &cursor)]);
            let Page { notifications, next } = client.read(request).await?;
            for found in notifications.iter().take(left as usize) {
                output
                    .show(found, [format!("{}  {}", found.taken_at, words::notification(found))])?;
                left -= 1;
            }
            cursor = next;
            if cursor.is_none() {
                break;
            }
        }
        if left == self.limit {
            output.say("This user has no notifications.")?;
        }
        Ok(())
    }
}
