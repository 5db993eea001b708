//! Rows are checked here and sent in batches, one at a time, so that a later row wins.

use std::{mem, process::ExitCode};

use anyhow::{Context, Result};
use bellwire_api::MOST_REQUESTS;
use bellwire_connectors::audience::{Audience, Entry, Source};
use bellwire_schemas::{
    BadRow, Millis, Row,
    contact::{ContactUpdate, Updated, Version},
};
use indicatif::{HumanCount, ProgressBar};
use reqwest::Method;
use serde::Serialize;
use tokio::{sync::mpsc, task::spawn_blocking};

use crate::{
    client::Connection,
    commands::people::{self, People},
    output::Output,
};

const BAD_ROWS_SHOWN: usize = 100;
const ENOUGH_BYTES: usize = 4 << 20;
const SOME_ROWS_BAD: u8 = 3;

/// Add a list of users' addresses to the contact book. Exits with 3 if any row was bad
#[derive(clap::Args)]
pub struct Import {
    /// The same as --audience
    #[arg(value_name = "FILE", group = "source")]
    #[arg(conflicts_with_all = ["database_url", "allow_primary", "fetch_rate", "statement_timeout"])]
    file: Option<Source>,
    #[command(flatten)]
    people: People,
    /// When the list was true, for rows with no registered_at: an RFC 3339 time, or now. They then
    /// override older updates and dead marks; otherwise only earlier imports
    #[arg(long, value_name = "TIME", value_parser = time)]
    as_of: Option<Millis>,
    #[command(flatten)]
    connection: Connection,
}

fn time(text: &str) -> Result<Millis, String> {
    if text == "now" { Ok(Millis::now()) } else { text.parse() }
}

#[derive(Default, Serialize)]
struct Tally {
    rows: u64,
    imported: u64,
    superseded: u64,
    bad: u64,
    bad_rows: Vec<String>,
    /// Columns that are no field of a contact.
    ignored_columns: Vec<String>,
}

impl Import {
    pub async fn run(mut self, output: &Output) -> Result<ExitCode> {
        let client = self.connection.open()?;
        let bar = output.progress("{spinner} {msg}")?;
        self.people.audience = self.people.audience.or(self.file);
        let (as_of, shown) = (self.as_of.unwrap_or(Version::UNDATED), bar.clone());
        let (batches, mut to_send) = mpsc::channel(1);
        let reading = spawn_blocking(move || read(self.people.open()?, as_of, &batches, &shown));

        let (mut imported, mut superseded) = (0, 0);
        let sending = async {
            while let Some(batch) = to_send.recv().await {
                let request = client.request(Method::POST, &["contacts"])?.body(batch);
                let updated: Updated = client.read(request).await?;
                imported += updated.accepted as u64;
                superseded += updated.superseded as u64;
            }
            reading.await?
        };
        let read = sending.await;
        bar.finish_and_clear();
        let tally = match read {
            Err(error) if imported == 0 => return Err(error),
            read => read.with_context(|| {
                format!(
                    "stopped after importing {imported} rows; it is safe to import it all again"
                )
            })?,
        };
        let tally = Tally { imported, superseded, ..tally };
        output.show(&tally, tally.lines())?;
        Ok(if tally.bad > 0 { SOME_ROWS_BAD.into() } else { ExitCode::SUCCESS })
    }
}

/// Hands on bodies of NDJSON.
fn read(
    audience: Audience,
    as_of: Millis,
    batches: &mpsc::Sender<Vec<u8>>,
    bar: &ProgressBar,
) -> Result<Tally> {
    let progress = people::follow(&audience, bar)?;
    let (mut tally, mut batch, mut count) = (Tally::default(), Vec::new(), 0);
    for entry in audience {
        match tally.check(entry?, as_of) {
            Some(update) => serde_json::to_writer(&mut batch, &update)?,
            None => continue,
        }
        batch.push(b'\n');
        count += 1;
        if count == MOST_REQUESTS || batch.len() >= ENOUGH_BYTES {
            count = 0;
            batches.blocking_send(mem::take(&mut batch))?;
            bar.set_position(progress.done());
            bar.set_message(format!("{} rows", HumanCount(tally.rows)));
        }
    }
    if count > 0 {
        batches.blocking_send(batch)?;
    }
    Ok(tally)
}

impl Tally {
    /// Counts the entry, and gives its update if it is good.
    fn check(&mut self, entry: Entry, as_of: Millis) -> Option<ContactUpdate> {
        self.rows += 1;
        let bad = match entry {
            Entry::Bad(bad) => bad,
            Entry::Row(Row { place, mut to, vars }) => {
                for (name, _) in vars {
                    let names = &mut self.ignored_columns;
                    if names.len() < BAD_ROWS_SHOWN && !names.iter().any(|it| *it == name) {
                        names.push(name.into());
                    }
                }
                to.registered_at.get_or_insert(as_of);
                let update = ContactUpdate::from(to);
                match update.clone().check(as_of, 0) {
                    Ok(_) => return Some(update),
                    Err(why) => BadRow { place, field: why.field, problem: why.problem },
                }
            }
        };
        self.bad += 1;
        if self.bad_rows.len() < BAD_ROWS_SHOWN {
            self.bad_rows.push(bad.to_string());
        }
        None
    }

    fn lines(&self) -> Vec<String> {
        let [rows, imported, superseded, bad] =
            [self.rows, self.imported, self.superseded, self.bad].map(HumanCount);
        let mut lines = vec![format!("{rows} rows read: {imported} imported, {bad} bad")];
        lines.extend(self.bad_rows.iter().map(|row| format!("  {row}")));
        if self.bad > self.bad_rows.len() as u64 {
            lines.push(format!("  and {} more", HumanCount(self.bad - self.bad_rows.len() as u64)));
        }
        if self.superseded > 0 {
            lines.push(format!(
                "{superseded} did not take effect, or only in part: a later row, an update or an \
                 erasure overrides them. If the list is newer than those, give --as-of"
            ));
        }
        if !self.ignored_columns.is_empty() {
            lines.push(format!("ignored columns: {}", self.ignored_columns.join(", ")));
        }
        lines
    }
}
