//! Dedupe. A commit's new digests are one entry of the state; the file's index is derived from
//! those entries.

use anyhow::Result;
use bellwire_connectors::state::StateFile;
use bellwire_schemas::{Digest, Millis, internal};

use super::{Space, State};

const MOST_PER_ENTRY: usize = 10_000;

impl State {
    /// False if the digest is already remembered.
    pub fn first_sight(&mut self, digest: Digest, until: Millis, now: Millis) -> Result<bool> {
        let first = self.file.see(digest, until, now)?;
        if first {
            self.sightings.push((digest, until));
        }
        Ok(first)
    }

    pub fn seen_near(&self, digest: Digest, now: Millis) -> Result<Vec<(Digest, Millis)>> {
        self.file.seen_near(digest, now)
    }

    pub(super) fn log_sightings(&mut self, now: Millis) -> Result<()> {
        if self.sightings.is_empty() {
            return Ok(());
        }
        let sightings = std::mem::take(&mut self.sightings);
        for entry in sightings.chunks(MOST_PER_ENTRY) {
            let last = entry.iter().map(|(_, until)| until.0).max().unwrap_or(0);
            let key = Space::Seen.key(&[last as u64, self.serial()]);
            self.set(key, Some(internal::encode(entry)))?;
        }
        // Forgetting faster than remembering keeps up, whatever the traffic was a window ago.
        let (prefix, lapsed) = (Space::Seen.key(&[]), Space::Seen.key(&[now.0 as u64]));
        let mut budget = 2 * sightings.len() + 100;
        while budget > 0
            && let Some(key) = self.file.next_key(&prefix, &prefix)?.filter(|key| *key < lapsed)
        {
            budget = budget.saturating_sub(index(&self.file, &key, None)?.max(1));
            self.set(key, None)?;
        }
        Ok(())
    }
}

/// Brings the index in line with an entry that is about to be set. Gives its number of digests.
pub(super) fn index(file: &StateFile, key: &[u8], value: Option<&[u8]>) -> Result<usize> {
    let leaving = if value.is_none() { file.get(key)? } else { None };
    let Some(bytes) = value.or(leaving.as_deref()) else { return Ok(0) };
    let digests: Vec<(Digest, Millis)> = internal::decode(bytes)?;
    for (digest, until) in &digests {
        match value {
            Some(_) => drop(file.see(*digest, *until, *until)?),
            None => file.unsee(*digest, *until)?,
        }
    }
    Ok(digests.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_digest_is_remembered_for_its_window_and_then_leaves_the_state() {
        let mut state = State::new(StateFile::in_memory().unwrap(), 0).unwrap();
        let [a, b] = ["a", "b"].map(Digest::of_user);
        assert!(state.first_sight(a, Millis(100), Millis(0)).unwrap());
        assert!(!state.first_sight(a, Millis(199), Millis(99)).unwrap());
        state.log_sightings(Millis(99)).unwrap();

        assert!(state.first_sight(b, Millis(300), Millis(200)).unwrap());
        state.log_sightings(Millis(200)).unwrap();
        assert_eq!(state.keys(&Space::Seen.key(&[])).unwrap().len(), 1);
        assert!(state.first_sight(a, Millis(400), Millis(0)).unwrap());
        assert!(!state.first_sight(b, Millis(400), Millis(200)).unwrap());
    }
}
