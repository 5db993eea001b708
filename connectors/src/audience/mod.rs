//! Reads an audience from files, S3 or PostgreSQL, a row at a time.

mod cell;
mod columns;
mod files;
mod json;
mod postgres;
mod s3;
mod table;
mod text;

#[cfg(test)]
mod tests;

use std::{
    collections::BTreeMap,
    path::PathBuf,
    str::FromStr,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    time::Duration,
};

use anyhow::Result;
use bellwire_schemas::{BadRow, Place, Rate, Row, Secret, Span, campaign::Upload, internal};

pub use self::files::read_stream;

/// The most bytes that a row takes in its source.
pub const LONGEST_ROW: usize = 256 * 1024;
pub const MOST_COLUMNS: usize = 256;
pub const MOST_FILES: usize = 100_000;
/// With the longest row on top, it is still well within [`Upload::LARGEST_FRAME`].
const UPLOAD_BYTES: usize = 256 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Source {
    Stdin,
    /// A file or a folder.
    Path(PathBuf),
    /// An object, or the objects in a folder.
    S3 {
        bucket: String,
        prefix: String,
    },
    /// A `SELECT` for the database that [`Options`] names.
    Query(String),
}

/// Reads `-`, `s3://bucket/prefix` or a path.
impl FromStr for Source {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once("://") {
            None if text == "-" => Ok(Self::Stdin),
            None => Ok(Self::Path(text.into())),
            Some(("s3", rest)) => match rest.split_once('/').unwrap_or((rest, "")) {
                ("", _) => Err("name a bucket, as in s3://bucket/prefix".to_owned()),
                (bucket, prefix) => Ok(Self::S3 { bucket: bucket.into(), prefix: prefix.into() }),
            },
            Some((scheme, _)) => Err(format!(
                "{scheme}:// is not a place to read from: give a file, a folder, - or \
                 s3://bucket/prefix, or else a query"
            )),
        }
    }
}

#[derive(Clone, Debug)]
pub struct Options {
    /// Absent: `BELLWIRE_DATABASE_URL`.
    pub database_url: Option<Secret>,
    /// A query may run on a server that is not a standby.
    pub allow_primary: bool,
    /// Of rows fetched from the database.
    pub fetch_rate: Rate,
    /// For each fetch, not for the whole reading.
    pub statement_timeout: Span,
    /// Where `AWS_*`, `BELLWIRE_DATABASE_URL` and `PGPASSWORD` are looked up.
    pub environment: BTreeMap<String, Secret>,
}

impl Default for Options {
    fn default() -> Self {
        let environment = std::env::vars_os().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, Secret::new(value.into_string().ok()?)))
        });
        Self {
            database_url: None,
            allow_primary: false,
            fetch_rate: Rate::per_second(20_000.0),
            statement_timeout: Span(Duration::from_secs(60)),
            environment: environment.collect(),
        }
    }
}

impl Options {
    fn variable(&self, name: &str) -> Option<&str> {
        self.environment.get(name).map(Secret::expose).filter(|value| !value.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "nearly all are rows, and a box costs an allocation")]
pub enum Entry {
    Row(Row),
    Bad(BadRow),
}

impl Entry {
    fn bad(place: Place, field: &str, problem: impl ToString) -> Self {
        Self::Bad(BadRow { place, field: field.to_owned(), problem: problem.to_string() })
    }
}

/// How far the reading is, in bytes as stored. A clone follows it from another thread.
#[derive(Clone, Debug, Default)]
pub struct Progress {
    done: Arc<AtomicU64>,
    total: Option<u64>,
}

impl Progress {
    pub fn done(&self) -> u64 {
        self.done.load(Ordering::Relaxed)
    }

    /// Unknown for a pipe or a query.
    pub fn total(&self) -> Option<u64> {
        self.total
    }

    fn advance(&self, bytes: usize) {
        self.done.fetch_add(bytes as u64, Ordering::Relaxed);
    }
}

trait Entries: Send {
    fn next_entry(&mut self) -> Result<Option<Entry>>;
}

/// The entries of a source, in order. An error is the last item, and means that the source itself
/// is broken: what came before it is not the whole audience.
pub struct Audience {
    entries: Option<Box<dyn Entries>>,
    progress: Progress,
}

impl Audience {
    pub fn progress(&self) -> Progress {
        self.progress.clone()
    }

    /// As many entries as fit a frame, or the end.
    pub fn next_upload(&mut self) -> Result<Upload> {
        let (mut rows, mut bad, mut size) = (Vec::new(), Vec::new(), 0);
        while size < UPLOAD_BYTES {
            size += match self.next().transpose()? {
                Some(Entry::Row(row)) => internal::size(rows.push_mut(row)),
                Some(Entry::Bad(row)) => internal::size(bad.push_mut(row)),
                None if size == 0 => return Ok(Upload::End),
                None => break,
            };
        }
        Ok(Upload::Rows { rows, bad })
    }
}

impl Iterator for Audience {
    type Item = Result<Entry>;

    fn next(&mut self) -> Option<Self::Item> {
        let next = self.entries.as_mut()?.next_entry();
        if !matches!(next, Ok(Some(_))) {
            self.entries = None;
        }
        next.transpose()
    }
}

/// Opening, reading and dropping an audience all block: do none of them in an async task.
pub fn open(source: Source, options: Options) -> Result<Audience> {
    match source {
        Source::Stdin => files::read_stream(std::io::stdin(), None),
        Source::Path(path) => files::read_path(&path),
        Source::S3 { bucket, prefix } => s3::read(&bucket, &prefix, &options),
        Source::Query(query) => postgres::read(&query, &options),
    }
}

/// Its one worker keeps connections moving while the caller is busy with rows.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()
}
