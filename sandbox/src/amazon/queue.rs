//! A queue whose messages come back unless they are deleted in time.

use std::collections::{BTreeMap, VecDeque};

use anyhow::ensure;

const MAX_MESSAGES: usize = 1_000_000;

pub(super) struct Message {
    pub serial: u64,
    pub body: String,
}

/// When a received message becomes visible again, in epoch microseconds, and its serial.
pub(super) type Receipt = (u64, u64);

#[derive(Default)]
pub(super) struct Queue {
    visible: VecDeque<Message>,
    hidden: BTreeMap<Receipt, Message>,
}

impl Queue {
    pub fn push(&mut self, message: Message) -> anyhow::Result<()> {
        ensure!(self.visible.len() + self.hidden.len() < MAX_MESSAGES, "the queue is full");
        self.visible.push_back(message);
        Ok(())
    }

    /// Brings back the messages that were hidden until `now_us`. Gives the numbers visible and hidden.
    pub fn refresh(&mut self, now_us: u64) -> (usize, usize) {
        while let Some(entry) = self.hidden.first_entry().filter(|entry| entry.key().0 <= now_us) {
            self.visible.push_back(entry.remove());
        }
        (self.visible.len(), self.hidden.len())
    }

    pub fn next_return_us(&self) -> Option<u64> {
        self.hidden.first_key_value().map(|((until_us, _), _)| *until_us)
    }

    pub fn receive(&mut self, hide_until_us: u64) -> Option<&Message> {
        let message = self.visible.pop_front()?;
        Some(self.hidden.entry((hide_until_us, message.serial)).or_insert(message))
    }

    /// A receipt from before the message came back deletes nothing.
    pub fn delete(&mut self, receipt: Receipt) -> bool {
        self.hidden.remove(&receipt).is_some()
    }
}
