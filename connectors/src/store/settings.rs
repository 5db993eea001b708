//! The `[store]` table.

use std::{
    num::{NonZeroU8, NonZeroU16},
    path::PathBuf,
    time::Duration,
};

use anyhow::ensure;
use bellwire_schemas::{Rate, Secret, Span};
use serde::Deserialize;

pub(super) const DAY: Duration = Duration::from_secs(24 * 60 * 60);
/// A look-up on CQL asks once for each day.
pub(super) const LONGEST_RETENTION: Duration = DAY.saturating_mul(400);

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct StoreSettings {
    /// CQL servers as `host:port`. With none, the store is a file in the data folder.
    pub nodes: Vec<String>,
    pub keyspace: String,
    /// Of a new keyspace. Absent: three, or the datacenter's nodes if fewer.
    pub replication: Option<NonZeroU8>,
    /// How long a notification can be looked up, from when it was taken in.
    pub retention: Span,
    pub username: Option<String>,
    pub password: Option<Secret>,
    /// Turns on TLS, trusting the authorities in this PEM file besides the system's.
    pub ca_file: Option<PathBuf>,
    /// CQL batches that one process has in flight.
    pub write_concurrency: NonZeroU16,
    /// Outcomes, across all workers. Urgent ones are exempt.
    pub write_rate: Rate,
}

impl Default for StoreSettings {
    fn default() -> Self {
        Self {
            nodes: Vec::new(),
            keyspace: "bellwire".to_owned(),
            replication: None,
            retention: Span(30 * DAY),
            username: None,
            password: None,
            ca_file: None,
            write_concurrency: const { NonZeroU16::new(16).unwrap() },
            write_rate: Rate::per_second(200_000.0),
        }
    }
}

impl StoreSettings {
    pub(super) fn validate(&self) -> anyhow::Result<()> {
        // The name is written into statements, and CQL folds it to lower case.
        let keyspace = &self.keyspace;
        let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
        ensure!(
            keyspace.len() <= 48
                && keyspace.starts_with(|c: char| c.is_ascii_lowercase())
                && keyspace.chars().all(allowed),
            "store.keyspace `{keyspace}` must be a small letter, then up to 47 small letters, \
             digits or underscores"
        );
        let allowed = Duration::from_secs(1)..=LONGEST_RETENTION;
        ensure!(allowed.contains(&self.retention.0), "store.retention must be from 1s to 400d");
        ensure!(
            self.username.is_some() == self.password.is_some(),
            "store.username and store.password go together: give both or neither"
        );
        Ok(())
    }
}
