//! The stage runner. It owns a group's partitions, lends a stage their records and state, and
//! commits outputs, state and positions in one transaction.

mod census;
#[cfg(test)]
mod dedupe_tests;
mod desk;
mod outbox;
mod restore;
mod seen;
mod state;
mod waiting;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
        mpsc,
    },
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::log::{Bell, Change, Prefetch, Topic};

use self::{desk::Commit, restore::Restorer};
pub use self::{
    desk::Desk,
    outbox::Outbox,
    state::{Space, State},
    waiting::{Flow, Queue},
};
use crate::{
    plant::{Plant, uptime},
    priority::stand_back,
};

/// A group must be polled now and then even when nothing happens.
pub const IDLE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug)]
pub struct Layout {
    pub group: String,
    /// The topics to read, which have equally many partitions.
    pub inputs: Vec<Topic>,
    pub partitions: u32,
    pub stateful: bool,
    /// The least time between commits, unless the stage asks for one.
    pub linger: Duration,
    /// Whether urgent messages wait for it.
    pub is_pressing: bool,
    pub prefetch: Prefetch,
}

/// A stage is made anew whenever its group is joined, so it never has to undo anything.
pub trait Stage {
    /// The partition's state is restored, and it may be read.
    fn adopt(&mut self, _desk: &mut Desk, _partition: u32) -> Result<()> {
        Ok(())
    }

    /// Does a bounded amount of work, and says how long it could sleep if no bell rang.
    fn step(&mut self, desk: &mut Desk) -> Result<Duration>;

    /// The partition is leaving. Says whether the next commit will hold all that is known of it.
    fn settle(&mut self, _desk: &mut Desk, _partition: u32) -> bool {
        true
    }

    /// Moves what it has gathered to the desk: a commit follows.
    fn flush(&mut self, _desk: &mut Desk) -> Result<()> {
        Ok(())
    }

    /// Whether it has work for [`Self::while_committing`].
    const OVERLAPS_COMMITS: bool = false;

    /// Called at each ring of the bell during a commit. It may read, but must leave the state alone.
    fn while_committing(&mut self, _desk: &mut Desk) -> Result<()> {
        Ok(())
    }

    /// `offsets` are those of the outbox's records. `began` is from before the flush.
    fn committed(&mut self, _began: Duration, _offsets: &[u64]) {}

    fn forget(&mut self, _partition: u32) {}
}

#[derive(Debug, Default)]
struct Flags {
    stop: AtomicBool,
    joined: AtomicBool,
}

/// Says whether a stage is in its group with all its state restored.
#[derive(Clone, Debug)]
pub struct Readiness {
    pub group: String,
    flags: Arc<Flags>,
}

impl Readiness {
    pub fn is_ready(&self) -> bool {
        self.flags.joined.load(Ordering::Relaxed)
    }
}

pub struct Worker {
    pub readiness: Readiness,
    bell: Bell,
    thread: JoinHandle<()>,
}

impl Worker {
    pub fn spawn<S: Stage>(
        plant: &Arc<Plant>,
        layout: Layout,
        bell: Bell,
        mut new_stage: impl FnMut() -> S + Send + 'static,
    ) -> Result<Self> {
        let readiness = Readiness { group: layout.group.clone(), flags: Arc::default() };
        let (plant, flags, own_bell) = (plant.clone(), readiness.flags.clone(), bell.clone());
        let thread = thread::Builder::new().name(layout.group.clone()).spawn(move || {
            let _span = tracing::error_span!("stage", group = layout.group).entered();
            if !layout.is_pressing {
                stand_back();
            }
            while !flags.stop.load(Ordering::Relaxed) {
                let run = Runner::join(&plant, &layout, &own_bell, new_stage())
                    .and_then(|mut runner| runner.run(&flags));
                flags.joined.store(false, Ordering::Relaxed);
                if let Err(error) = run {
                    tracing::error!("starting again from the last commit: {error:#}");
                    thread::sleep(IDLE);
                }
            }
        })?;
        Ok(Self { readiness, bell, thread })
    }

    pub fn ask_to_stop(&self) {
        self.readiness.flags.stop.store(true, Ordering::Relaxed);
        self.bell.ring();
    }

    pub fn has_stopped(&self) -> bool {
        self.thread.is_finished()
    }
}

struct Runner<S> {
    /// Dropped first, so that it stops sending before the group is left.
    stage: S,
    desk: Desk,
    restorer: Restorer,
    bell: Bell,
    assigned_once: bool,
    revoking: bool,
    last_commit: Option<Duration>,
}

impl<S: Stage> Runner<S> {
    fn join(plant: &Arc<Plant>, layout: &Layout, bell: &Bell, stage: S) -> Result<Self> {
        let member =
            plant.log.join(&layout.group, &layout.inputs, layout.prefetch, bell.clone())?;
        let outbox = Outbox::new(plant.topics.clone(), plant.metrics.dead_letters(&layout.group));
        Ok(Self {
            stage,
            desk: Desk::new(member, layout.clone(), outbox),
            restorer: Restorer::new(plant.clone(), layout.clone(), bell.clone()),
            bell: bell.clone(),
            assigned_once: false,
            revoking: false,
            last_commit: None,
        })
    }

    fn run(&mut self, flags: &Flags) -> Result<()> {
        loop {
            self.follow_group()?;
            let mut sleep = if self.restore()? { Duration::ZERO } else { IDLE };
            let stopping = flags.stop.load(Ordering::Relaxed);
            if stopping {
                self.desk.leave(|_| true);
            }
            flags.joined.store(self.assigned_once && self.restorer.is_done(), Ordering::Relaxed);
            sleep = sleep.min(self.stage.step(&mut self.desk)?);

            if stopping || self.revoking {
                if !self.hand_over()? {
                    sleep = sleep.min(Duration::from_millis(10));
                } else if stopping && self.desk.owned().is_empty() {
                    return Ok(());
                } else {
                    continue;
                }
            }

            if self.desk.is_dirty() {
                let due = self.last_commit.map(|last| last + self.desk.layout.linger);
                let wait = due.unwrap_or_default().saturating_sub(uptime());
                if wait.is_zero() || self.desk.must_commit() {
                    self.commit()?;
                    continue;
                }
                sleep = sleep.min(wait);
            }
            if !sleep.is_zero() {
                self.bell.wait(sleep);
            }
        }
    }

    fn follow_group(&mut self) -> Result<()> {
        match self.desk.member.poll()? {
            Some(Change::Assigned(positions)) => {
                self.assigned_once = true;
                self.restorer.begin(positions)?;
            }
            Some(Change::Revoking(partitions)) => {
                self.revoking = true;
                self.restorer.abandon(&partitions)?;
                self.desk.leave(|partition| partitions.contains(&partition));
            }
            None => {}
        }
        Ok(())
    }

    /// Says whether it should be called again at once.
    fn restore(&mut self) -> Result<bool> {
        let busy = self.restorer.read()?;
        for (number, partition) in self.restorer.take_complete()? {
            tracing::debug!(partition = number, "adopted");
            self.desk.partitions.insert(number, partition);
            self.stage.adopt(&mut self.desk, number)?;
        }
        Ok(busy)
    }

    /// Commits and lets go of the partitions that are leaving, once all have settled.
    fn hand_over(&mut self) -> Result<bool> {
        let leaving = self.desk.leaving();
        let unsettled = leaving.iter().filter(|it| !self.stage.settle(&mut self.desk, **it));
        if unsettled.count() > 0 {
            return Ok(false);
        }
        if !leaving.is_empty() {
            self.commit()?;
        }
        // The group may have asked for more while the commit was being retried.
        if self.desk.leaving() != leaving {
            return Ok(false);
        }
        for number in leaving {
            self.stage.forget(number);
            if let Some(mut partition) = self.desk.partitions.remove(&number) {
                partition.state.save()?;
            }
        }
        self.revoking = false;
        self.desk.member.release()?;
        Ok(true)
    }

    fn commit(&mut self) -> Result<()> {
        let began = uptime();
        self.stage.flush(&mut self.desk)?;
        let Some(commit) = self.desk.seal()? else { return Ok(()) };
        let mut pause = Duration::from_millis(10);
        let offsets = loop {
            if let Some(offsets) = self.try_commit(&commit)? {
                break offsets;
            }
            thread::sleep(pause);
            pause = (pause * 2).min(IDLE);
            self.follow_group()?;
        };
        self.last_commit = Some(began);
        self.stage.committed(began, &offsets);
        self.desk.committed(&commit, &offsets)
    }

    fn try_commit(&mut self, commit: &Commit) -> Result<Option<Vec<u64>>> {
        let committer = self.desk.member.committer();
        let store = || committer.commit(&commit.outputs, &commit.positions);
        if !S::OVERLAPS_COMMITS {
            return store();
        }
        let (tell, told) = mpsc::channel();
        thread::scope(|scope| {
            thread::Builder::new().name("commit".into()).spawn_scoped(scope, || {
                // The stage may have failed meanwhile.
                drop(tell.send(store()));
                self.bell.ring();
            })?;
            loop {
                self.bell.wait(IDLE);
                if let Ok(stored) = told.try_recv() {
                    return stored;
                }
                self.stage.while_committing(&mut self.desk)?;
            }
        })
    }
}
