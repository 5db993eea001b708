use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{
    Millis, Name,
    operations::{AuditReport, AuditRequest, Missing},
};
use reqwest::Method;

use super::{job, receipts::moment};
use crate::{client::Connection, output::Output};

/// Prove from the log that all that was taken in has its receipts. It fails if anything is missing
#[derive(clap::Args)]
pub struct Audit {
    /// From this long ago, such as 2h, or from an RFC 3339 time [default: 24h before --until]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Millis>,
    /// Up to this time [default: now]
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    until: Option<Millis>,
    /// One campaign, in place of a period
    #[arg(long, value_name = "NAME", conflicts_with_all = ["since", "until"])]
    campaign: Option<Name>,
    #[command(flatten)]
    connection: Connection,
}

fn name(Missing { service, id, user, topic, partition, offset, .. }: &Missing) -> String {
    let person = if id.is_empty() { "a record".into() } else { job::person(service, id, user) };
    match topic {
        Some(topic) => format!("{person} ({topic}, partition {partition}, offset {offset})"),
        None => format!("{person} (a digest)"),
    }
}

impl Audit {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let Self { since, until, campaign, connection } = self;
        let client = connection.open()?;
        let call = client.request(Method::POST, &["audits"])?;
        let call = call.json(&AuditRequest { since, until, campaign });
        let so_far = |it: &AuditReport| format!("{} followed", it.taken_in);
        let report = job::follow((&client, output), call, so_far).await?;

        if since.is_some_and(|asked| asked < report.since) {
            tracing::warn!("the log keeps 7 days, so the audit starts at {}", report.since);
        }
        let AuditReport { since, until, taken_in, dead_letters, receipts, .. } = report;
        let mut lines = vec![format!("{taken_in} taken in from {since} to {until}")];
        lines.extend(report.by_status.iter().map(|(status, count)| format!("  {count} {status}")));
        lines.extend(
            (dead_letters > 0)
                .then(|| format!("  {dead_letters} unreadable, kept as dead letters")),
        );
        lines.push(format!("{receipts} receipts found"));
        for (gap, &count) in &report.missing {
            let named = report.named.iter().filter(|it| it.gap == *gap).map(name);
            lines.extend(job::section(
                format!("{count} missing: {}", gap.in_words()),
                count,
                named,
            ));
        }
        lines.extend(report.missing.is_empty().then(|| "everything is accounted for".into()));
        output.show(&report, lines)?;
        Ok(if report.missing.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}
