//! The sizes of runs that have one.

use clap::{builder::RangedU64ValueParser, value_parser};

/// The sandbox tells 25 million addresses apart.
fn size() -> RangedU64ValueParser {
    value_parser!(u64).range(100..=25_000_000)
}

#[derive(clap::Args)]
pub struct Sizes {
    /// People in `campaign kafka` [default: 4000000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub recipients: Option<u64>,
    /// People in `campaign large` [default: 15000000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub large: Option<u64>,
    /// People in the other campaigns that run to their end [default: as --recipients]
    #[arg(long, value_name = "N", value_parser = size())]
    pub variants: Option<u64>,
    /// People in the campaign that is paused and cancelled, and in `isolation` [default: 500000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub disturbed: Option<u64>,
    /// People on SNS and on WNS [default: 1000000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub from_s3: Option<u64>,
    /// People on SMTP, Twilio, Web Push and the webhook [default: 100000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub per_provider: Option<u64>,
    /// People in each campaign of `scale` [default: 1000000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub spread: Option<u64>,
    /// The large size in `commands` [default: 200000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub items: Option<u64>,
    /// Opt-outs to import [default: 10000000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub opt_outs: Option<u64>,
    /// Requests scheduled a day ahead [default: 1000000]
    #[arg(long, value_name = "N", value_parser = size())]
    pub scheduled: Option<u64>,
    /// After a campaign, do not wait for the store to catch up
    #[arg(long)]
    pub skip_store_tail: bool,
    /// Measure SNS without failure callbacks
    #[arg(long)]
    pub skip_callbacks: bool,
}
