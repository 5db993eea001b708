//! The result of a PostgreSQL query, read so that the database hardly notices.

mod connect;

use std::{
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, anyhow, ensure};
use bellwire_schemas::Place;
use tokio::runtime::Runtime;
use tokio_postgres::{Client, SimpleQueryMessage, error::SqlState, types::Type};

use super::{
    Audience, Entries, Entry, LONGEST_ROW, Options, Progress,
    columns::{self, Column},
    json::Shapes,
    text,
};

const LARGEST_FETCH: f64 = 1000.0;
/// How long past its own timeout the server may stay silent.
const GRACE: Duration = Duration::from_secs(10);
/// After this long without a fetch, the server ends the transaction of a reader that is stuck.
const LONGEST_STALL: Duration = Duration::from_secs(600);
/// PostgreSQL holds a timeout as milliseconds in 32 bits.
const LONGEST_TIMEOUT: Duration = Duration::from_millis(i32::MAX as u64);

pub fn read(query: &str, options: &Options) -> Result<Audience> {
    let runtime = super::runtime()?;
    let client = runtime.block_on(connect::connect(options))?;
    let timeout = options.statement_timeout.0.clamp(Duration::from_millis(1), LONGEST_TIMEOUT);
    let session = Session { client, runtime, timeout };

    let rate = options.fetch_rate.each_second();
    let size = (rate / 10.0).clamp(1.0, LARGEST_FETCH).floor();
    let interval = Duration::try_from_secs_f64(size / rate).unwrap_or(Duration::MAX);
    let interval = interval.min(LONGEST_TIMEOUT - LONGEST_STALL);
    session.begin(interval + LONGEST_STALL, options.allow_primary)?;
    session.declare(query)?;

    let progress = Progress::default();
    let cursor = Cursor {
        session,
        fetch: format!("FETCH {size} FROM audience"),
        interval,
        next_fetch: Instant::now(),
        fetched: Vec::new().into_iter(),
        shapes: Shapes::default(),
        rows: 0,
        progress: progress.clone(),
    };
    Ok(Audience { entries: Some(Box::new(cursor)), progress })
}

struct Session {
    client: Client,
    runtime: Runtime,
    timeout: Duration,
}

impl Session {
    fn begin(&self, longest_idle: Duration, allow_primary: bool) -> Result<()> {
        // Settings are local to the transaction, so that none outlives it behind a pooler.
        let begin = format!(
            "BEGIN READ ONLY;
             SET LOCAL statement_timeout = {};
             SET LOCAL idle_in_transaction_session_timeout = {};
             SET LOCAL cursor_tuple_fraction = 1;
             SELECT pg_is_in_recovery()",
            self.timeout.as_millis(),
            longest_idle.as_millis()
        );
        let replies = self.wait(self.client.simple_query(&begin))?;
        ensure!(
            allow_primary || replies.iter().find_map(value) == Some("t"),
            "this database is a primary, which a long query can hurt; name a replica, or pass \
             --allow-primary if it is meant"
        );
        Ok(())
    }

    /// The server turns each row into JSON, since it can do that with any type.
    fn declare(&self, query: &str) -> Result<()> {
        let query = query.trim_end_matches(|c: char| c == ';' || c.is_whitespace());
        // Preparing takes one statement only, so the query cannot end the transaction.
        let statement = self.wait(self.client.prepare(query))?;
        let names = || statement.columns().iter().map(tokio_postgres::Column::name);
        let columns = Column::all(names());
        ensure!(columns.iter().any(Column::is_recipient), columns::no_recipient(names()));
        columns::check(&columns)?;
        ensure!(
            !statement.columns().iter().any(|it| it.name() == "user" && *it.type_() == Type::NAME),
            "in SQL, a bare `user` is the database's own login; write the column as \"user\""
        );
        let declare = format!(
            "DECLARE audience NO SCROLL CURSOR FOR
             SELECT left(row_to_json(found.*)::text, {}) FROM ({query}\n) AS found",
            LONGEST_ROW + 1
        );
        self.wait(self.client.execute(&declare, &[])).map(drop)
    }

    fn wait<T>(&self, call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        let reply =
            self.runtime.block_on(async { tokio::time::timeout(self.timeout + GRACE, call).await });
        reply.context("the database stopped answering")?.map_err(|error| {
            let Some(refusal) = error.as_db_error() else {
                return anyhow!(error).context("the connection to the database was lost");
            };
            let advice = match *refusal.code() {
                SqlState::QUERY_CANCELED => "; make it cheaper, or raise --statement-timeout",
                SqlState::T_R_SERIALIZATION_FAILURE => {
                    "; turn on the replica's hot_standby_feedback, or raise its \
                     max_standby_streaming_delay"
                }
                _ => "",
            };
            anyhow!("the query failed: {}{advice}", refusal.message())
        })
    }
}

fn value(reply: &SimpleQueryMessage) -> Option<&str> {
    match reply {
        SimpleQueryMessage::Row(row) => row.get(0),
        _ => None,
    }
}

struct Cursor {
    session: Session,
    fetch: String,
    interval: Duration,
    next_fetch: Instant,
    fetched: std::vec::IntoIter<SimpleQueryMessage>,
    shapes: Shapes,
    rows: u64,
    progress: Progress,
}

impl Entries for Cursor {
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        let reply = loop {
            if let Some(reply) = self.fetched.find(|reply| value(reply).is_some()) {
                break reply;
            }
            // Time lost to a slow reader is not made up for with a burst.
            thread::sleep(self.next_fetch.saturating_duration_since(Instant::now()));
            self.next_fetch = Instant::now() + self.interval;
            let replies = self.session.wait(self.session.client.simple_query(&self.fetch))?;
            if replies.iter().find_map(value).is_none() {
                return Ok(None);
            }
            self.fetched = replies.into_iter();
        };
        let json = value(&reply).unwrap_or_default();
        self.rows += 1;
        self.progress.advance(json.len());
        let place = Place { file: None, line: self.rows };
        ensure!(json.len() <= LONGEST_ROW, "{place}: {}", text::too_long());
        let object = serde_json::from_str(json).with_context(|| place.clone())?;
        Ok(Some(self.shapes.entry(place, &object)))
    }
}
