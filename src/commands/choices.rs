//! Whole lists of opt-outs and consents, in and out.

use std::{
    fs::File,
    io::{BufRead, BufReader},
    path::PathBuf,
    process::ExitCode,
};

use anyhow::{Context, Result};
use bellwire_connectors::audience::{Entry, Source};
use bellwire_schemas::{
    BadRow, ChannelChoice, Choice, Choices, Digest, Name, Person, Row, address::Address, check_name,
};
use indicatif::HumanCount;
use reqwest::Method;
use serde::Serialize;
use tokio::{sync::mpsc, task::spawn_blocking};

use super::people::{self, People};
use crate::{
    client::{Client, Connection},
    output::Output,
    text,
};

const BAD_ROWS_SHOWN: usize = 100;
const SOME_ROWS_BAD: u8 = 3;

/// Import and export lists of opt-outs and consents
#[derive(clap::Subcommand)]
pub enum ChoiceLists {
    Import(Box<Import>),
    Export(Export),
    Restore(Restore),
}

/// Opt out every user and address of a list. Exits with 3 if any row was bad
#[derive(clap::Args)]
pub struct Import {
    /// The same as --audience
    #[arg(value_name = "FILE", group = "source")]
    file: Option<Source>,
    #[command(flatten)]
    people: People,
    /// Only from this category
    #[arg(long)]
    category: Option<Name>,
    /// Only on this channel; push means all devices
    #[arg(long)]
    channel: Option<ChannelChoice>,
    /// Record consent to --category instead. It overrides earlier opt-outs
    #[arg(long, requires = "category")]
    consent: bool,
    /// Where the list is from, for the audit trail
    #[arg(long = "source", value_name = "TEXT", default_value = "import")]
    origin: Name,
    #[command(flatten)]
    connection: Connection,
}

/// Print every change as a line of JSON, oldest first, with users and addresses as hashes
#[derive(clap::Args)]
pub struct Export {
    /// Only this user's
    #[arg(long, conflicts_with = "address")]
    user: Option<String>,
    /// Only this address's
    #[arg(long, allow_hyphen_values = true)]
    address: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// Apply what `choices export` printed, to a deployment that has no choices yet
#[derive(clap::Args)]
pub struct Restore {
    file: PathBuf,
    /// Also where choices have been made already, which it may then override
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Default, Serialize)]
struct Tally {
    rows: u64,
    bad: u64,
    bad_rows: Vec<String>,
    ignored_columns: std::collections::BTreeSet<Name>,
}

impl ChoiceLists {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        match self {
            Self::Import(import) => import.run(output).await,
            Self::Export(Export { user, address, connection }) => {
                let client = connection.open()?;
                let request = client
                    .request(Method::GET, &["choices"])?
                    .query(&[("user", user), ("address", address)]);
                client.print(request).await.map(|()| ExitCode::SUCCESS)
            }
            Self::Restore(Restore { file, force, connection }) => {
                let (client, mut changes) = (connection.open()?, 0_u64);
                let mut present = client.call(client.request(Method::GET, &["choices"])?).await?;
                anyhow::ensure!(
                    force || present.chunk().await?.is_none(),
                    "choices have been made here already, and older consents in the file would override them; --force does that"
                );
                drop(present);
                let opened =
                    File::open(&file).with_context(|| format!("cannot read {}", file.display()))?;
                for (number, line) in (1..).zip(BufReader::new(text::decode(opened)).lines()) {
                    let line = line?;
                    if !line.trim().is_empty() {
                        let sent = post(&client, line.into_bytes()).await;
                        sent.with_context(|| {
                            format!("line {number}; the {changes} changes before it were applied")
                        })?;
                        changes += 1;
                    }
                }
                output.show(
                    &serde_json::json!({ "changes": changes }),
                    [format!("{changes} changes applied")],
                )?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

async fn post(client: &Client, body: Vec<u8>) -> Result<()> {
    client.call(client.request(Method::POST, &["choices"])?.body(body)).await.map(drop)
}

impl Import {
    async fn run(mut self, output: &Output) -> Result<ExitCode> {
        let (client, bar) = (self.connection.open()?, output.progress("{spinner} {msg}")?);
        self.people.audience = self.people.audience.or(self.file);
        let choice = if self.consent { Choice::Consent } else { Choice::OptOut };
        let mut batch = Choices {
            choice,
            category: self.category,
            channel: self.channel,
            source: Some(self.origin),
            ..Choices::default()
        };
        let ((batches, mut to_send), shown) = (mpsc::channel(2), bar.clone());

        // Only hashes leave this machine.
        let reading = spawn_blocking(move || {
            let audience = self.people.open()?;
            let (progress, mut tally) = (people::follow(&audience, &shown)?, Tally::default());
            for entry in audience {
                batch.subjects.extend(tally.subjects(entry?));
                if batch.subjects.len() + Person::MOST_ADDRESSES >= Choices::MOST_SUBJECTS {
                    batches.blocking_send(serde_json::to_vec(&batch)?)?;
                    batch.subjects.clear();
                    shown.set_position(progress.done());
                    shown.set_message(format!("{} rows", HumanCount(tally.rows)));
                }
            }
            batches.blocking_send(serde_json::to_vec(&batch)?)?;
            anyhow::Ok(tally)
        });
        while let Some(body) = to_send.recv().await {
            post(&client, body).await.context("it is safe to import the list again")?;
        }
        bar.finish_and_clear();
        let tally = reading.await?.context("the list was not imported in full")?;

        let summary = format!(
            "{} rows read: {} imported, {} bad",
            HumanCount(tally.rows),
            HumanCount(tally.rows - tally.bad),
            HumanCount(tally.bad)
        );
        let bad_rows = tally.bad_rows.iter().map(|row| format!("  {row}"));
        let ignored =
            tally.ignored_columns.iter().map(|name| format!("the column {name} was ignored"));
        output.show(&tally, [summary].into_iter().chain(bad_rows).chain(ignored))?;
        Ok(if tally.bad > 0 { SOME_ROWS_BAD.into() } else { ExitCode::SUCCESS })
    }
}

impl Tally {
    /// Counts the entry, and gives its user and each address that is good: one bad cell must not
    /// leave the person subscribed on the others.
    fn subjects(&mut self, entry: Entry) -> Vec<Digest> {
        self.rows += 1;
        let Row { place, mut to, vars } = match entry {
            Entry::Row(row) => row,
            Entry::Bad(bad) => {
                self.note_bad(&bad);
                return Vec::new();
            }
        };
        self.ignored_columns.extend(
            vars.into_iter()
                .map(|(name, _)| name)
                .take(BAD_ROWS_SHOWN - self.ignored_columns.len()),
        );
        let (mut subjects, mut problem) = (Vec::new(), None);
        if let Some(user) = to.user.take() {
            match check_name("user", user.trim()) {
                Ok(()) => subjects.push(Digest::of_user(user.trim())),
                Err(why) => problem = Some((why.field, why.problem)),
            }
        }
        for (channel, text) in to.take_texts() {
            match Address::parse(channel, text) {
                Ok(address) => subjects.push(address.digest()),
                Err(why) => problem = Some((channel.to_string(), why.to_string())),
            }
        }
        let nobody =
            || subjects.is_empty().then(|| (String::new(), "give a user or an address".into()));
        if let Some((field, problem)) = problem.or_else(nobody) {
            self.note_bad(&BadRow { place, field, problem });
        }
        subjects.truncate(Person::MOST_ADDRESSES);
        subjects
    }

    fn note_bad(&mut self, row: &BadRow) {
        self.bad += 1;
        self.bad_rows.extend((self.bad_rows.len() < BAD_ROWS_SHOWN).then(|| row.to_string()));
    }
}
