use std::{ops::RangeInclusive, process::ExitCode};

use anyhow::Result;
use bellwire_schemas::{
    Millis, Name, Rate, Reason, Status,
    operations::{ReplayReport, ReplayRequest},
};
use reqwest::Method;

use super::{job, receipts::moment};
use crate::{
    client::{Connection, Signature},
    output::Output,
};

/// Send again what failed or was rejected. Without --execute, only show what would be sent
#[derive(clap::Args)]
pub struct Replay {
    /// Only addresses with a receipt of this status, such as failed
    #[arg(long)]
    status: Option<Status>,
    /// Only addresses with a receipt for this reason, such as bad_payload
    #[arg(long)]
    reason: Option<Reason>,
    /// Only this service's
    #[arg(long)]
    service: Option<Name>,
    /// Only addresses that went to this provider
    #[arg(long)]
    provider: Option<Name>,
    /// Only this campaign's
    #[arg(long, value_name = "NAME")]
    campaign: Option<Name>,
    /// Only requests from this topic, such as send.normal
    #[arg(long, conflicts_with = "campaign")]
    topic: Option<String>,
    /// Of the topic
    #[arg(long, requires = "topic", value_name = "N")]
    partition: Option<u32>,
    /// Of the partition, both ends included. Either may be left out
    #[arg(long, requires = "partition", value_name = "A..B", value_parser = offsets)]
    offsets: Option<RangeInclusive<u64>>,
    /// Only what was taken in from this long ago, such as 2h, or from an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Millis>,
    /// Only what was taken in by this time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Millis>,
    /// People, such as 200/s, or max [default: 1000/s]
    #[arg(long)]
    rate: Option<Rate>,
    /// How many to name under each heading, up to 1000 [default: 20]
    #[arg(long, value_name = "N")]
    list: Option<u16>,
    /// Really send
    #[arg(long)]
    execute: bool,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

fn offsets(text: &str) -> Result<RangeInclusive<u64>, &'static str> {
    let end = |text: &str, absent| if text.is_empty() { Some(absent) } else { text.parse().ok() };
    let (first, last) = text.split_once("..").unwrap_or((text, text));
    let range = end(first, 0).zip(end(last, u64::MAX)).filter(|_| !text.is_empty());
    range.map(|(first, last)| first..=last).ok_or("expected two offsets, such as 100..250")
}

impl Replay {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let Self { status, reason, service, provider, campaign, topic, partition, .. } = self;
        let Self { since, until, rate, list, execute, .. } = self;
        let (first_offset, last_offset) = self.offsets.map(RangeInclusive::into_inner).unzip();
        let request = ReplayRequest {
            status,
            reason,
            provider,
            service,
            campaign,
            topic,
            partition,
            first_offset,
            last_offset,
            since,
            until,
            rate,
            list,
            execute,
        };
        let client = self.connection.open()?;
        let call = client.request(Method::POST, &["replays"])?.query(&self.signature);
        let so_far = |it: &ReplayReport| format!("{} so far", it.replayed);
        let report = job::follow((&client, output), call.json(&request), so_far).await?;

        let named = |skipped| {
            let items = report.named.iter().filter(move |item| item.skipped == skipped);
            items.map(|item| job::person(&item.service, &item.id, &item.user))
        };
        let verb = if execute { "replayed" } else { "would be replayed" };
        let sent =
            job::section(format!("{} {verb}", report.replayed), report.replayed, named(None));
        let skipped = report.skipped.iter().flat_map(|(&skip, &count)| {
            job::section(format!("{count} skipped: {}", skip.in_words()), count, named(Some(skip)))
        });
        output.show(&report, sent.into_iter().chain(skipped))?;
        if !execute {
            output.say("This was a dry run. Add --execute to send.")?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
