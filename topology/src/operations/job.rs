//! Long work on a thread of its own. It reports as it goes, and stops when nobody is listening.

use std::{sync::Arc, thread, time::Duration};

use anyhow::{Result, ensure};
use bellwire_processors::Pacer;
use bellwire_schemas::{Rate, operations::JobLine};
use tokio::sync::mpsc;

use crate::plant::{Plant, uptime};

const TELL_EVERY: Duration = Duration::from_secs(1);
const NAP: Duration = Duration::from_millis(100);

pub type Job<T> = mpsc::Receiver<JobLine<T>>;

pub struct Progress<T> {
    pub report: T,
    sink: mpsc::Sender<JobLine<T>>,
    told_at: Duration,
    pacer: Pacer,
}

impl<T: Clone> Progress<T> {
    /// Fails if the caller has left.
    pub fn tick(&mut self) -> Result<()> {
        ensure!(!self.sink.is_closed(), "the caller has left");
        if uptime() > self.told_at + TELL_EVERY {
            self.told_at = uptime();
            // A caller who is behind can do without this one.
            let _ = self.sink.try_send(JobLine::Running(self.report.clone()));
        }
        Ok(())
    }

    /// Waits until so many more fit the rate.
    pub fn pace(&mut self, count: usize, rate: Rate) -> Result<()> {
        loop {
            self.tick()?;
            match self.pacer.wait(uptime()) {
                Duration::ZERO => break,
                wait => thread::sleep(wait.min(NAP)),
            }
        }
        self.pacer.take(count, rate, NAP, uptime());
        Ok(())
    }
}

pub fn start<T: Send + 'static>(
    plant: &Arc<Plant>,
    report: T,
    work: impl FnOnce(&Plant, &mut Progress<T>) -> Result<()> + Send + 'static,
) -> Job<T> {
    let ((sink, job), shared) = (mpsc::channel(2), plant.clone());
    plant.runtime.spawn_blocking(move || {
        let mut progress = Progress { report, sink, told_at: uptime(), pacer: Pacer::default() };
        let last = match work(&shared, &mut progress) {
            Ok(()) => JobLine::Done(progress.report),
            Err(error) => JobLine::Failed(format!("{error:#}")),
        };
        // The caller may have left.
        let _ = progress.sink.blocking_send(last);
    });
    job
}
