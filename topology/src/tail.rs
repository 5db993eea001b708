//! Reads receipts from the outcomes topics for a person who is watching.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Isolation, Prefetch};
use bellwire_schemas::{Millis, Receipt, Report, internal};
use tokio::sync::mpsc;

use crate::{FrontError, plant::Plant, receipts};

#[derive(Clone, Copy, Debug, Default)]
pub struct TailOptions {
    /// Leave out receipts from before this. Absent: start from the oldest that the log keeps.
    pub since: Option<Millis>,
    /// Wait for more at the end.
    pub follow: bool,
}

type Sink = mpsc::Sender<Result<Vec<Receipt>, FrontError>>;

pub fn start(
    plant: Arc<Plant>,
    options: TailOptions,
) -> mpsc::Receiver<Result<Vec<Receipt>, FrontError>> {
    let (sink, stream) = mpsc::channel(2);
    plant.runtime.clone().spawn_blocking(move || {
        if let Err(error) = tail(&plant, options, &sink) {
            // The watcher may have left.
            let _ = sink.blocking_send(Err(error.into()));
        }
    });
    stream
}

fn tail(plant: &Plant, options: TailOptions, sink: &Sink) -> Result<()> {
    let (bell, since) = (Bell::default(), options.since.unwrap_or_default());
    let mut reader = plant.log.reader((Isolation::Committed, Prefetch::Little), bell.clone())?;
    let mut unfinished = Vec::new();
    for topic in &plant.topics.outcomes {
        for partition in 0..plant.topics.partitions {
            let end =
                if options.follow { u64::MAX } else { plant.log.bounds(topic, partition)?.end };
            reader.follow(topic, partition, plant.log.offset_at(topic, partition, since)?)?;
            unfinished.push((topic, partition, end));
        }
    }
    while !unfinished.is_empty() && !sink.is_closed() {
        let mut idle = true;
        for (topic, partition, end) in std::mem::take(&mut unfinished) {
            for (_, record) in reader.read(topic, partition, 4)? {
                idle = false;
                let reports: Vec<Report> = internal::decode(record.bytes())?;
                let found = reports.into_iter().flat_map(receipts::of).filter(|it| it.at >= since);
                if sink.blocking_send(Ok(found.collect())).is_err() {
                    return Ok(());
                }
            }
            if reader.position(topic, partition)? < end {
                unfinished.push((topic, partition, end));
            }
        }
        if idle && !unfinished.is_empty() {
            bell.wait(Duration::from_millis(200));
        }
    }
    Ok(())
}
