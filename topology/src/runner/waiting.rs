//! The one table of waiting work: `(queue, due, serial, count) → entry`, in partition state.

use anyhow::{Context, Result};
use bellwire_schemas::{Lane, Millis, Name, Subject, internal};
use serde::{Deserialize, Serialize};

use super::{Space, State};

/// Stored keys hold a variant's position, so new ones go last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Queue {
    /// Requests, until their `send_at`.
    Scheduled,
    /// Raw records, until the registry has answered for this schema id.
    Schema(u32),
    /// Batches, until their turn to go to a provider.
    Flow(Flow),
    /// Batches, until their next try.
    Retry(Lane),
    /// Batches that had been released when their campaign was paused.
    Paused(Lane, u64),
    /// A service's requests that name only a user, until the contact book has answered. They are
    /// due when they expire.
    Lookup(Lane, Name),
    /// Requests that name only a user, until their `send_at`.
    LookupLater,
    /// The keys of fallback watches, until their next deadline.
    Watches,
    /// The keys of digests, until their windows close.
    Digests,
    /// Callbacks, until the store is asked again for the messages that they name.
    Unmatched,
    /// A service's batches that had been released when an operator paused their way.
    Halted(Lane, Name),
}

/// Traffic that waits in one line, and takes turns with other lines.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Flow {
    pub provider: Name,
    pub lane: Lane,
    pub service: Name,
    pub category: Name,
    pub campaign: Option<u64>,
}

impl Flow {
    pub fn of(provider: Name, subject: &Subject) -> Self {
        let (service, category) = (subject.service.clone(), subject.category.clone());
        Self { provider, lane: subject.lane, service, category, campaign: subject.campaign_id() }
    }
}

/// The due time, the serial and the count.
const SUFFIX: usize = 18;

impl Queue {
    fn prefix(&self) -> Vec<u8> {
        [Space::Waiting.key(&[]), internal::encode(self)].concat()
    }
}

fn split(key: &[u8]) -> Result<(&[u8], Millis, u16)> {
    let (prefix, &[ref order @ .., high, low]) =
        key.split_last_chunk::<SUFFIX>().context("a waiting key is cut short")?;
    Ok((
        prefix,
        Millis((u128::from_be_bytes(*order) >> 64) as i64),
        u16::from_be_bytes([high, low]),
    ))
}

impl State {
    /// The entry stands for `count` notifications.
    pub fn park(&mut self, queue: &Queue, due: Millis, entry: Vec<u8>, count: usize) -> Result<()> {
        let (due, count) = (due.max(Millis(0)), u16::try_from(count).unwrap_or(u16::MAX));
        let order = [due.0.to_be_bytes(), self.serial().to_be_bytes()];
        let key = [&queue.prefix(), order.as_flattened(), &count.to_be_bytes()].concat();
        self.census.change(queue, count.into());
        match self.heads.get_mut(queue) {
            Some(head) => *head = due.min(*head),
            None => drop(self.heads.insert(queue.clone(), due)),
        }
        self.set(key, Some(entry))
    }

    /// Each queue that holds anything, and when its first entry is due.
    pub fn queues(&self) -> impl Iterator<Item = (&Queue, Millis)> {
        self.heads.iter().map(|(queue, due)| (queue, *due))
    }

    pub fn first_due(&self, queue: &Queue) -> Option<Millis> {
        self.heads.get(queue).copied()
    }

    /// Removes the queue's first entry, if it is due by `by`.
    pub fn unpark(&mut self, queue: &Queue, by: Millis) -> Result<Option<Vec<u8>>> {
        if self.first_due(queue).is_none_or(|due| due > by) {
            return Ok(None);
        }
        let prefix = queue.prefix();
        let key = self.file.next_key(&prefix, &prefix)?.context("a queue has lost its head")?;
        self.withdraw(queue, key)
    }

    /// The key and the entry that come after the key `after`, or else first. It stays in the queue.
    pub fn peek(&self, queue: &Queue, after: Option<&[u8]>) -> Result<Option<(Vec<u8>, Vec<u8>)>> {
        let prefix = queue.prefix();
        let Some(key) = self.file.next_key(&prefix, after.unwrap_or(&prefix))? else {
            return Ok(None);
        };
        Ok(self.get(&key)?.map(|entry| (key, entry)))
    }

    /// Removes an entry from anywhere in the queue, if it is still there.
    pub fn withdraw(&mut self, queue: &Queue, key: Vec<u8>) -> Result<Option<Vec<u8>>> {
        let (Some(entry), prefix) = (self.get(&key)?, queue.prefix()) else { return Ok(None) };
        self.census.change(queue, -i64::from(split(&key)?.2));
        self.set(key, None)?;
        match self.file.next_key(&prefix, &prefix)? {
            Some(first) => self.heads.insert(queue.clone(), split(&first)?.1),
            None => self.heads.remove(queue),
        };
        Ok(Some(entry))
    }

    pub(super) fn find_heads(&mut self) -> Result<()> {
        let space = Space::Waiting.key(&[]);
        let mut after = space.clone();
        while let Some(key) = self.file.next_key(&space, &after)? {
            let (prefix, due, _) = split(&key)?;
            self.heads.insert(internal::decode(&prefix[space.len()..])?, due);
            after = [prefix, &[0xff; SUFFIX]].concat();
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use bellwire_connectors::state::StateFile;

    use super::*;

    #[test]
    fn entries_leave_by_due_time_then_in_order_also_after_a_restore() {
        let mut state = State::new(StateFile::in_memory().unwrap(), 0).unwrap();
        let retry = Queue::Retry(Lane::Bulk);
        for (queue, due, entry) in
            [(&retry, 30, 3), (&retry, 10, 1), (&Queue::Scheduled, 5, 9), (&retry, 10, 2)]
        {
            state.park(queue, Millis(due), vec![entry], entry.into()).unwrap();
        }
        state.save_census().unwrap();
        let mut state = State::new(state.file, 0).unwrap();
        let due = std::iter::from_fn(|| state.unpark(&retry, Millis(20)).unwrap());
        assert_eq!(due.collect::<Vec<_>>(), [[1], [2]]);
        assert!(state.queues().eq([(&Queue::Scheduled, Millis(5)), (&retry, Millis(30))]));
        assert!(state.piles().iter().map(|pile| pile.count).eq([9, 3]));
    }
}
