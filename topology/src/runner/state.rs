//! A partition's keyed state. Every change goes to the local file at once, and to the changelog
//! with the next commit.

use std::{collections::BTreeMap, time::Duration};

use anyhow::Result;
use bellwire_connectors::{
    log::Record,
    state::{Checkpoint, StateFile},
};
use bellwire_schemas::{Digest, Millis, internal};
use serde::de::DeserializeOwned;

use super::{Queue, census::Census};
use crate::plant::uptime;

const SAVE_EVERY: Duration = Duration::from_secs(20);

/// The first byte of a key.
#[derive(Clone, Copy, Debug)]
#[repr(u8)]
pub enum Space {
    Seen = b's',
    Waiting = b'w',
    /// Batches that a deliver worker has begun.
    Open = b'o',
    /// How far a campaign has been fed.
    Cursor = b'c',
    /// Where each address of a campaign's chunk stands.
    Page = b'p',
    Totals = b't',
    /// People who may yet fall back to another channel.
    Watch = b'f',
    Spent = b'd',
    Positions = b'i',
    /// A person's events, until their digest closes.
    Digest = b'g',
    Census = b'n',
}

impl Space {
    pub fn first_number(key: &[u8]) -> u64 {
        key.get(1..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_be_bytes(*bytes))
    }

    /// Keys sort as their numbers do.
    pub fn key(self, numbers: &[u64]) -> Vec<u8> {
        [self as u8].into_iter().chain(numbers.iter().flat_map(|it| it.to_be_bytes())).collect()
    }
}

pub struct State {
    pub(super) file: StateFile,
    changes: BTreeMap<Vec<u8>, Option<Vec<u8>>>,
    /// Digests first seen since the last commit, and until when they are remembered.
    pub(super) sightings: Vec<(Digest, Millis)>,
    /// When each queue's first entry is due.
    pub(super) heads: BTreeMap<Queue, Millis>,
    pub(super) census: Census,
    serial: u64,
    logged_to: u64,
    saved_at: Duration,
}

impl State {
    /// `file` holds all of the changelog below `logged_to`.
    pub(super) fn new(file: StateFile, logged_to: u64) -> Result<Self> {
        let mut state = Self {
            file,
            changes: BTreeMap::new(),
            sightings: Vec::new(),
            heads: BTreeMap::new(),
            census: Census::default(),
            // Random, so that no earlier owner's keys are met again.
            serial: fastrand::u64(..) >> 1,
            logged_to,
            saved_at: uptime(),
        };
        state.find_heads()?;
        state.load_census()?;
        Ok(state)
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        Self::new(StateFile::in_memory().unwrap(), 0).unwrap()
    }

    /// A number for a new key, above all that this owner has used.
    pub fn serial(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>> {
        self.file.get(key)
    }

    pub fn load<T: DeserializeOwned>(&self, key: &[u8]) -> Result<Option<T>> {
        Ok(self.get(key)?.as_deref().map(internal::decode).transpose()?)
    }

    /// `None` deletes.
    pub fn set(&mut self, key: Vec<u8>, value: Option<Vec<u8>>) -> Result<()> {
        self.file.set(&key, value.as_deref())?;
        self.changes.insert(key, value);
        Ok(())
    }

    pub fn holds(&self, space: Space) -> Result<bool> {
        Ok(self.file.next_key(&[space as u8], &[space as u8])?.is_some())
    }

    pub fn keys(&self, prefix: &[u8]) -> Result<Vec<Vec<u8>>> {
        let mut keys: Vec<Vec<u8>> = Vec::new();
        while let Some(key) = self.file.next_key(prefix, keys.last().map_or(prefix, |it| it))? {
            keys.push(key);
        }
        Ok(keys)
    }

    pub(super) fn is_dirty(&self) -> bool {
        !self.changes.is_empty() || !self.sightings.is_empty()
    }

    pub(super) fn take_changes(&mut self) -> Result<impl Iterator<Item = Record> + use<>> {
        self.log_sightings(Millis::now())?;
        self.save_census()?;
        Ok(std::mem::take(&mut self.changes)
            .into_iter()
            .map(|(key, value)| Record::new(Some(key), value)))
    }

    pub(super) fn logged_to(&mut self, offset: u64) {
        self.logged_to = self.logged_to.max(offset);
    }

    pub(super) fn is_overdue(&self) -> bool {
        uptime() > self.saved_at + SAVE_EVERY
    }

    /// Only right after a commit, when the file holds nothing that the changelog lacks.
    pub(super) fn save(&mut self) -> Result<()> {
        self.saved_at = uptime();
        self.file.save(Checkpoint { offset: self.logged_to, at: Millis::now() })
    }
}
