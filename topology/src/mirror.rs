//! This process's copy of opt-outs, dead addresses, commands and signals, and the proof that it
//! is fresh.

use std::{
    collections::VecDeque,
    sync::{
        Arc, OnceLock, Weak,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use bellwire_connectors::log::{Bell, Isolation, Log, Outgoing, Prefetch, Reader, Record, Topic};
use bellwire_processors::{
    Controls, Suppressions,
    campaign::{Campaigns, Refusal},
};
use bellwire_schemas::{Choices, Command, Digest, Millis, internal};
use parking_lot::{Mutex, RwLock};
use tokio::sync::watch;

use crate::{plant::uptime, signals::Signals, topics::Topics};

const FRESH_FOR: Duration = Duration::from_secs(1);
const REFUSALS_KEPT: usize = 4096;
const PROVE_EVERY: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub enum Feed {
    OptOuts,
    Commands,
    Signals,
    DeadAddresses,
}

impl Feed {
    const ALL: [Self; 4] = [Self::OptOuts, Self::Commands, Self::Signals, Self::DeadAddresses];

    fn topic(self, topics: &Topics) -> &Topic {
        match self {
            Self::OptOuts => &topics.opt_outs,
            Self::Commands => &topics.commands,
            Self::Signals => &topics.signals,
            Self::DeadAddresses => &topics.dead_addresses,
        }
    }
}

/// What the first [`Command::Found`] said.
#[derive(Clone, Copy)]
pub struct Deployment {
    pub id: u64,
    pub secret: [u8; 32],
}

pub struct Mirror {
    pub suppressions: RwLock<Suppressions>,
    pub signals: RwLock<Signals>,
    pub campaigns: RwLock<Campaigns>,
    pub controls: RwLock<Controls>,
    /// The last commands that did not apply, by their nonce.
    refusals: Mutex<VecDeque<(u64, Refusal)>>,
    deployment: OnceLock<Deployment>,
    /// In microseconds of [`uptime`].
    fresh_until: AtomicU64,
    applied: watch::Sender<[u64; Feed::ALL.len()]>,
    watchers: Mutex<Vec<Bell>>,
    log: Arc<dyn Log>,
    topics: Arc<Topics>,
}

impl Mirror {
    /// Returns once the copy is complete, with the deployment that it belongs to.
    pub async fn start(log: Arc<dyn Log>, topics: Arc<Topics>) -> Result<(Arc<Self>, Deployment)> {
        let mirror = Arc::new(Self {
            suppressions: RwLock::default(),
            signals: RwLock::default(),
            campaigns: RwLock::default(),
            controls: RwLock::default(),
            refusals: Mutex::default(),
            deployment: OnceLock::new(),
            fresh_until: AtomicU64::new(0),
            applied: watch::Sender::default(),
            watchers: Mutex::default(),
            log,
            topics,
        });
        let weak = Arc::downgrade(&mirror);
        let (refuse, mut refused) = tokio::sync::mpsc::channel(1);
        thread::Builder::new().name("mirror".into()).spawn(move || {
            while let Err(error) = follow(&weak) {
                tracing::error!("cannot follow opt-outs and commands: {error:#}");
                if let Ok(newer @ internal::DecodeError::NewerFormat(_)) = error.downcast() {
                    drop(refuse.try_send(newer));
                }
                thread::sleep(Duration::from_secs(1));
            }
        })?;

        for feed in Feed::ALL {
            tokio::select! {
                caught_up = mirror.catch_up(feed) => caught_up?,
                Some(newer) = refused.recv() => {
                    return Err(newer).context("a newer Bellwire has written to this log");
                }
            }
        }
        if mirror.deployment.get().is_none() {
            let (deployment, secret) = rand::random();
            mirror.command(&Command::Found { deployment, secret }).await?;
        }
        let deployment = *mirror.deployment.get().context("the commands topic is damaged")?;
        mirror.prove().await?;
        tokio::spawn(keep_proving(Arc::downgrade(&mirror)));
        Ok((mirror, deployment))
    }

    /// Whether everything acknowledged over a second before `now` is in this copy.
    pub fn is_fresh(&self, now: Duration) -> bool {
        (now.as_micros() as u64) < self.fresh_until.load(Ordering::Acquire)
    }

    /// The bell rings at every command and signal.
    pub fn watch(&self, bell: Bell) {
        self.watchers.lock().push(bell);
    }

    /// Returns once the records are durable and in this copy.
    pub async fn write(&self, feed: Feed, records: Vec<Record>) -> Result<()> {
        let topic = feed.topic(&self.topics);
        let outgoing = records.into_iter().map(|record| Outgoing {
            topic: topic.clone(),
            partition: 0,
            record,
        });
        match self.log.append(outgoing.collect()).await?.into_iter().max() {
            Some(last) => self.reach(feed, last + 1).await,
            None => Ok(()),
        }
    }

    pub async fn command(&self, command: &Command) -> Result<()> {
        // The topic is compacted to shed barriers. A key of its own keeps each command.
        let key = fastrand::u128(..).to_be_bytes().to_vec();
        self.write(Feed::Commands, vec![Record::new(Some(key), Some(internal::encode(command)))])
            .await
    }

    /// Why a command that this process has just read through had no effect.
    pub fn refusal(&self, nonce: u64) -> Option<Refusal> {
        self.refusals.lock().iter().rfind(|(refused, _)| *refused == nonce).map(|(_, why)| *why)
    }

    pub async fn catch_up(&self, feed: Feed) -> Result<()> {
        self.reach(feed, self.log.barrier(feed.topic(&self.topics), 0).await?).await
    }

    async fn reach(&self, feed: Feed, offset: u64) -> Result<()> {
        self.applied.subscribe().wait_for(|applied| applied[feed as usize] >= offset).await?;
        Ok(())
    }

    async fn prove(&self) -> Result<()> {
        let began = uptime();
        tokio::try_join!(self.catch_up(Feed::OptOuts), self.catch_up(Feed::Commands))?;
        self.fresh_until.store((began + FRESH_FOR).as_micros() as u64, Ordering::Release);
        Ok(())
    }

    /// Says whether there may be more to read.
    fn read(&self, reader: &mut dyn Reader, feed: Feed) -> Result<bool> {
        let topic = feed.topic(&self.topics);
        let records = reader.read(topic, 0, 2000)?;
        let mut news = false;
        for (offset, record) in &records {
            let key = record.key.as_deref().unwrap_or_default();
            if key.is_empty() {
                continue;
            }
            match self.apply((feed, *offset), key, record.value.as_deref()) {
                Ok(()) => news |= matches!(feed, Feed::Commands | Feed::Signals),
                Err(internal::DecodeError::Foreign) => {
                    tracing::warn!("skipped a stray record on {topic}")
                }
                Err(error) => return Err(error.into()),
            }
        }
        if news {
            self.watchers.lock().iter().for_each(Bell::ring);
        }
        let position = match records.last() {
            Some((offset, _)) => offset + 1,
            None => reader.position(topic, 0)?,
        };
        self.applied.send_if_modified(|applied| {
            std::mem::replace(&mut applied[feed as usize], position) != position
        });
        Ok(!records.is_empty())
    }

    fn apply(
        &self,
        (feed, offset): (Feed, u64),
        key: &[u8],
        value: Option<&[u8]>,
    ) -> Result<(), internal::DecodeError> {
        match (feed, value) {
            (Feed::OptOuts, Some(value)) if Choices::is_key(key) => {
                let choices = internal::decode(value)?;
                self.suppressions.write().choices.apply(&choices, offset);
            }
            (Feed::OptOuts | Feed::DeadAddresses, _) => {
                let key = Digest(key.try_into().map_err(|_| internal::DecodeError::Foreign)?);
                match value.map(internal::decode).transpose()? {
                    Some(entry) => self.suppressions.write().insert(key, entry),
                    None => self.suppressions.write().remove(key),
                }
            }
            (Feed::Commands, Some(value)) => self.obey(internal::decode(value)?),
            (Feed::Signals, Some(value)) => self.signals.write().apply(internal::decode(value)?),
            (Feed::Commands | Feed::Signals, None) => {}
        }
        Ok(())
    }

    fn obey(&self, command: Command) {
        match command {
            Command::Cancel { what, .. } => self.controls.write().cancel(what),
            Command::ConfirmStale { provider, until, .. } => {
                self.controls.write().confirm_stale(provider, until)
            }
            Command::Pause { act, scope } => self.controls.write().pause(scope, act),
            Command::Resume { scope, .. } => self.controls.write().resume(&scope),
            Command::Requeued { letters, .. } => self.controls.write().note_requeued(letters),
            Command::Noted { .. } => {}
            Command::Found { deployment: id, secret } => {
                self.deployment.get_or_init(|| Deployment { id, secret });
            }
            Command::Campaign { campaign, act, action } => {
                if let Err(refusal) = self.campaigns.write().apply(campaign, &act, &action) {
                    let mut refusals = self.refusals.lock();
                    if refusals.len() == REFUSALS_KEPT {
                        refusals.pop_front();
                    }
                    refusals.push_back((act.nonce, refusal));
                }
            }
        }
    }
}

/// Runs until the mirror is dropped.
fn follow(weak: &Weak<Mirror>) -> Result<()> {
    let bell = Bell::default();
    let Some(mirror) = weak.upgrade() else { return Ok(()) };
    // Dead marks and signals are written in transactions, and are true even if those abort.
    let mut reader = mirror.log.reader((Isolation::Uncommitted, Prefetch::Much), bell.clone())?;
    for feed in Feed::ALL {
        let from = mirror.applied.borrow()[feed as usize];
        reader.follow(feed.topic(&mirror.topics), 0, from)?;
    }
    drop(mirror);

    let mut tidied = uptime();
    while let Some(mirror) = weak.upgrade() {
        let mut busy = false;
        for feed in Feed::ALL {
            busy |= mirror.read(&mut *reader, feed)?;
        }
        if uptime() > tidied + Duration::from_secs(24 * 3600) {
            mirror.suppressions.write().forget_lapsed(Millis::now());
            mirror.controls.write().forget_lapsed(Millis::now());
            tidied = uptime();
        }
        drop(mirror);
        if !busy {
            bell.wait(Duration::from_secs(1));
        }
    }
    Ok(())
}

async fn keep_proving(weak: Weak<Mirror>) {
    let mut ticks = tokio::time::interval(PROVE_EVERY);
    ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    while let Some(mirror) = weak.upgrade() {
        if let Err(error) = mirror.prove().await {
            tracing::warn!(
                "holding all but transactional messages: opt-outs may be stale: {error:#}"
            );
        }
        drop(mirror);
        ticks.tick().await;
    }
}
