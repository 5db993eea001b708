use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{
    Millis, Reason,
    operations::{DeadLetter, DeadPage, OpenedLetter, RequeueReport, RequeueRequest},
};
use reqwest::Method;
use serde::Serialize;

use super::{job, receipts::moment};
use crate::{
    client::{Client, Connection, Signature},
    output::Output,
};

/// List, show and requeue records that could not be taken in
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Dead {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Newest first. This is the default
    List(List),
    /// One, with its bytes
    Show {
        number: u64,
        #[command(flatten)]
        connection: Connection,
    },
    Requeue(Requeue),
}

#[derive(clap::Args, Serialize)]
struct List {
    /// Only those with this reason, such as unknown_category
    #[arg(long)]
    reason: Option<Reason>,
    /// Only those with a lower number
    #[arg(long, value_name = "NUMBER")]
    before: Option<u64>,
    /// How many, up to 10000
    #[arg(long, value_name = "N", default_value_t = 100)]
    limit: usize,
    #[command(flatten)]
    #[serde(skip)]
    connection: Connection,
}

/// Put them back on the topics that they came from, once the cause is mended
#[derive(clap::Args)]
struct Requeue {
    #[arg(value_name = "NUMBER", required_unless_present = "all")]
    letters: Vec<u64>,
    /// Every one that has not been requeued
    #[arg(long, conflicts_with = "letters")]
    all: bool,
    /// Only those with this reason
    #[arg(long)]
    reason: Option<Reason>,
    /// Only those from this long ago, such as 2h, or from an RFC 3339 time
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    since: Option<Millis>,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

fn line(letter: &DeadLetter) -> String {
    let DeadLetter { number, at, reason, detail, topic, partition, offset, .. } = letter;
    let mark = if letter.requeued { "  (requeued)" } else { "" };
    format!("{number}  {at}  {topic}/{partition}@{offset}  {reason}: {detail}{mark}")
}

impl Dead {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        match self.action.unwrap_or(Action::List(self.list)) {
            Action::List(list) => list.run(output).await,
            Action::Show { number, connection } => show(&connection.open()?, number, output).await,
            Action::Requeue(requeue) => requeue.run(output).await,
        }?;
        Ok(ExitCode::SUCCESS)
    }
}

impl List {
    async fn run(mut self, output: &Output) -> Result<()> {
        let (client, wanted) = (self.connection.open()?, self.limit);
        loop {
            let call = client.request(Method::GET, &["dead"])?.query(&self);
            let DeadPage { letters, next } = client.read(call).await?;
            letters.iter().try_for_each(|letter| output.show(letter, [line(letter)]))?;
            (self.limit, self.before) = (self.limit.saturating_sub(letters.len()), next);
            match next {
                None if self.limit == wanted => return output.say("there are no dead letters"),
                None => return Ok(()),
                Some(next) if self.limit == 0 => {
                    return output.say(&format!("for older ones, add --before {next}"));
                }
                Some(_) => {}
            }
        }
    }
}

async fn show(client: &Client, number: u64, output: &Output) -> Result<()> {
    let call = client.request(Method::GET, &["dead", &number.to_string()])?;
    let opened: OpenedLetter = client.read(call).await?;
    let text = opened.text.lines().map(str::to_owned);
    output.show(&opened, [line(&opened.letter)].into_iter().chain(text))
}

impl Requeue {
    async fn run(self, output: &Output) -> Result<()> {
        let Self { letters, all, reason, since, signature, connection } = self;
        let client = connection.open()?;
        let call = client.request(Method::POST, &["requeues"])?.query(&signature);
        let call = call.json(&RequeueRequest { letters, all, reason, since });
        let words = |RequeueReport { requeued, already, impossible }: &RequeueReport| {
            format!("{requeued} requeued, {already} had been before, {impossible} cannot be")
        };
        let report = job::follow((&client, output), call, words).await?;
        output.show(&report, [words(&report)])
    }
}
