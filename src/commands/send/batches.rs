//! Gathers requests into calls of bounded size, while a thread reads ahead.

use std::{io::Read, thread, time::Duration};

use anyhow::{Result, anyhow};
use tokio::{
    sync::mpsc,
    time::{Instant, timeout_at},
};

use super::input::{self, Item};

const MOST_REQUESTS: usize = 1000;
/// A batch ends with the request that takes it past this.
const ENOUGH_BYTES: usize = 1 << 20;
/// So that requests from a slow pipe do not wait for a batch to fill.
const LINGER: Duration = Duration::from_millis(250);
const READ_AHEAD: usize = 64;

pub struct Batches(pub(super) mpsc::Receiver<Result<Item>>);

impl Batches {
    pub fn new(bytes: impl Read + Send + 'static) -> Self {
        let (sender, items) = mpsc::channel(READ_AHEAD);
        thread::spawn(move || {
            let take = |item| sender.blocking_send(Ok(item)).map_err(|_| anyhow!("stopped"));
            if let Err(error) = input::split(bytes, take) {
                // The receiver may have stopped on an error of its own.
                let _ = sender.blocking_send(Err(error));
            }
        });
        Self(items)
    }

    /// An error discards the batch that it falls in, so a short file is sent whole or not at all.
    pub async fn next(&mut self) -> Result<Option<Vec<Item>>> {
        let mut next = self.0.recv().await;
        let (mut batch, mut bytes, deadline) = (Vec::new(), 0, Instant::now() + LINGER);
        while let Some(item) = next.transpose()? {
            bytes += item.json.get().len();
            batch.push(item);
            if batch.len() == MOST_REQUESTS || bytes >= ENOUGH_BYTES {
                break;
            }
            next = timeout_at(deadline, self.0.recv()).await.unwrap_or(None);
        }
        Ok(Some(batch).filter(|batch| !batch.is_empty()))
    }
}
