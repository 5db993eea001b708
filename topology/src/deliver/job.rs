//! A batch in the sender's hands, and the stage's record of how far it has got.

use std::sync::{
    Arc,
    atomic::{AtomicBool, AtomicU64, Ordering},
};

use anyhow::Result;
use bellwire_schemas::{Batch, Lane, Message, Recipient, internal};

use crate::runner::{Desk, Space};

pub struct Job {
    pub id: u64,
    pub lane: Lane,
    pub batch: Batch,
    /// Its recipients, or more if it is large, for bounding what is held in memory.
    pub weight: usize,
    withdrawn: AtomicBool,
}

/// One recipient's place in a job.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    pub message: usize,
    pub recipient: usize,
    /// Among all the job's recipients.
    pub index: usize,
    /// Times that the provider has turned the request away unread.
    pub resends: u8,
}

impl Job {
    pub fn new(lane: Lane, batch: Batch, bytes: usize) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let (id, weight) =
            (NEXT_ID.fetch_add(1, Ordering::Relaxed), batch.recipients().max(bytes / 512));
        Arc::new(Self { id, lane, batch, weight, withdrawn: AtomicBool::new(false) })
    }

    pub fn at(&self, slot: Slot) -> (&Message, &Recipient) {
        let message = &self.batch.messages[slot.message];
        (message, &message.recipients[slot.recipient])
    }

    /// No send starts for it from now on. Says whether that was already so.
    pub fn withdraw(&self) -> bool {
        self.withdrawn.swap(true, Ordering::Relaxed)
    }

    pub fn is_withdrawn(&self) -> bool {
        self.withdrawn.load(Ordering::Relaxed)
    }
}

/// Where the unfinished part of a job is kept safe.
pub enum Begun {
    /// In the log, for as long as the position has not passed it.
    Not {
        offset: u64,
    },
    /// Nowhere: the next commit must save it.
    Unsaved,
    Saved {
        key: Vec<u8>,
        stale: bool,
    },
}

pub struct Open {
    pub job: Arc<Job>,
    pub partition: u32,
    begun: Begun,
    done: Vec<bool>,
    remaining: usize,
}

impl Open {
    pub fn new(job: Arc<Job>, partition: u32, begun: Begun) -> Self {
        let remaining = job.batch.recipients();
        Self { job, partition, begun, done: vec![false; remaining], remaining }
    }

    /// Says whether the job is finished. The position passes a job at its first result, so one
    /// slow request holds nothing back.
    pub fn note_done(
        &mut self,
        desk: &mut Desk,
        slots: impl Iterator<Item = Slot>,
    ) -> Result<bool> {
        for slot in slots {
            self.done[slot.index] = true;
            self.remaining -= 1;
        }
        desk.touch(self.partition)?;
        match &mut self.begun {
            Begun::Not { offset } => {
                desk.advance(self.partition, self.job.lane as usize, *offset + 1)?
            }
            Begun::Saved { key, .. } if self.remaining == 0 => {
                desk.state(self.partition)?.set(std::mem::take(key), None)?;
            }
            Begun::Saved { stale, .. } => *stale = true,
            Begun::Unsaved => {}
        }
        Ok(self.remaining == 0)
    }

    /// Those who are left, unless they still count as unread.
    pub fn begun_recipients(&self) -> usize {
        if matches!(self.begun, Begun::Not { .. }) { 0 } else { self.remaining }
    }

    /// Puts the recipients that are left into the state, unless they are safe where they are.
    pub fn save(&mut self, desk: &mut Desk) -> Result<()> {
        let position = desk.positions(self.partition)?[self.job.lane as usize];
        let state = desk.state(self.partition)?;
        let key = match &mut self.begun {
            Begun::Not { offset } if *offset >= position => return Ok(()),
            Begun::Saved { stale: false, .. } => return Ok(()),
            Begun::Saved { key, .. } => std::mem::take(key),
            Begun::Not { .. } | Begun::Unsaved => Space::Open.key(&[state.serial()]),
        };
        let mut done = self.done.iter();
        let messages = self.job.batch.messages.iter().filter_map(|message| {
            let left = message.recipients.iter().filter(|_| done.next() == Some(&false));
            let left: Vec<_> = left.cloned().collect();
            (!left.is_empty()).then(|| message.for_recipients(left))
        });
        state.set(key.clone(), Some(internal::encode(&Batch { messages: messages.collect() })))?;
        self.begun = Begun::Saved { key, stale: false };
        Ok(())
    }
}
