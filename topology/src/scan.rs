//! Reads a stretch of one partition to its end, on a thread that may block.

use std::{ops::Range, time::Duration};

use anyhow::{Result, ensure};
use bellwire_connectors::log::{Bell, Isolation, Log, Prefetch, Reader, Record, Topic};

use crate::plant::uptime;

/// Longer than a dead worker's transaction can stay open.
const STALLED_AFTER: Duration = Duration::from_secs(60);

pub struct Scanner {
    reader: Box<dyn Reader>,
    bell: Bell,
}

impl Scanner {
    pub fn new(log: &dyn Log) -> Result<Self> {
        let bell = Bell::default();
        Ok(Self {
            reader: log.reader((Isolation::Committed, Prefetch::Brisk), bell.clone())?,
            bell,
        })
    }

    pub fn scan(
        &mut self,
        (topic, partition): (&Topic, u32),
        offsets: Range<u64>,
        mut visit: impl FnMut(u64, Record) -> Result<()>,
    ) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        self.reader.follow(topic, partition, offsets.start)?;
        let mut moved_at = uptime();
        loop {
            let records = self.reader.read(topic, partition, 256)?;
            let (idle, last) = (records.is_empty(), records.last().map(|(offset, _)| *offset));
            for (offset, record) in
                records.into_iter().filter(|(offset, _)| offsets.contains(offset))
            {
                visit(offset, record)?;
            }
            let position = match last {
                Some(last) => last + 1,
                None => self.reader.position(topic, partition)?,
            };
            if position >= offsets.end {
                return self.reader.forget(topic, partition);
            }
            if idle {
                ensure!(uptime() < moved_at + STALLED_AFTER, "{topic} cannot be read");
                self.bell.wait(Duration::from_millis(200));
            } else {
                moved_at = uptime();
            }
        }
    }
}
