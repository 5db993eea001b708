//! Where a list of people comes from, for the commands that read one.

use anyhow::{Context, Result};
use bellwire_connectors::audience::{self, Audience, Progress, Source};
use bellwire_schemas::{Rate, Secret, Span};
use indicatif::{ProgressBar, ProgressStyle};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub struct People {
    /// CSV or JSON: a file, a folder, s3://bucket/prefix, or - for standard input
    #[arg(long, value_name = "SOURCE", group = "source")]
    pub audience: Option<Source>,
    /// A PostgreSQL SELECT, run from this machine
    #[arg(long, value_name = "SQL", group = "source", allow_hyphen_values = true)]
    query: Option<String>,
    /// For --query [default: BELLWIRE_DATABASE_URL]
    #[arg(long, value_name = "URL", conflicts_with = "audience")]
    database_url: Option<String>,
    /// Let --query run on a server that is not a standby
    #[arg(long, conflicts_with = "audience")]
    allow_primary: bool,
    /// Rows to fetch for --query, or max [default: 20000/s]
    #[arg(long, value_name = "RATE", conflicts_with = "audience")]
    fetch_rate: Option<Rate>,
    /// For each fetch of --query [default: 60s]
    #[arg(long, value_name = "SPAN", conflicts_with = "audience")]
    statement_timeout: Option<Span>,
}

impl People {
    /// Blocks.
    pub fn open(self) -> Result<Audience> {
        let usual = audience::Options::default();
        let options = audience::Options {
            database_url: self.database_url.map(Secret::new),
            allow_primary: self.allow_primary,
            fetch_rate: self.fetch_rate.unwrap_or(usual.fetch_rate),
            statement_timeout: self.statement_timeout.unwrap_or(usual.statement_timeout),
            ..usual
        };
        let source = self.audience.or(self.query.map(Source::Query));
        audience::open(source.context("give --audience or --query")?, options)
    }
}

/// Gives the bar a length, if the source has one.
pub fn follow(audience: &Audience, bar: &ProgressBar) -> Result<Progress> {
    let progress = audience.progress();
    if let Some(total) = progress.total() {
        bar.set_style(ProgressStyle::with_template("{bar:30} {percent}%  {msg}")?);
        bar.set_length(total);
    }
    Ok(progress)
}
