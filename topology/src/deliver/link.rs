//! What passes between the stage and its sender.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicI64, AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Result, anyhow};
use bellwire_connectors::providers::Provider;
use bellwire_processors::Fate;
use bellwire_schemas::{Digest, Lane, Millis, Name, Rate};
use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::job::{Job, Slot};

pub enum Order {
    Send(Arc<Job>),
    /// Let go of the jobs that have been withdrawn.
    Purge,
    Lease {
        until: Duration,
    },
    Rate(Rate),
    /// Another worker was told to wait.
    Hold(Millis),
    /// Open connections and fetch credentials.
    Warm,
    Replace(Box<dyn Provider>),
}

pub struct Finished {
    pub job: u64,
    pub slot: Slot,
    pub address: Digest,
    pub fate: Fate,
    /// A request went out.
    pub attempted: bool,
    pub at: Millis,
}

#[derive(Default)]
pub struct Shared {
    pub results: Mutex<Vec<Finished>>,
    /// For each lane, the weight of the jobs that are not yet all on the wire.
    pub queued: [AtomicUsize; 3],
    /// Only a commit clears it, so the wish outlasts a stage that fails before making one.
    pub wants_lease: AtomicBool,
    pub held_until: AtomicI64,
    pub is_down: AtomicBool,
    pub in_dead_wave: AtomicBool,
    /// The channel has another provider, and nobody says that it is down.
    pub partner_is_up: AtomicBool,
    /// The answer to [`Order::Warm`]: the problem, if there was one.
    pub warmed: Mutex<Option<Option<Name>>>,
}

#[derive(Clone)]
pub struct Link {
    /// Bounded by [`Shared::queued`].
    pub orders: mpsc::UnboundedSender<Order>,
    pub shared: Arc<Shared>,
}

impl Link {
    pub fn order(&self, order: Order) -> Result<()> {
        self.orders.send(order).map_err(|_| anyhow!("the sender has stopped"))
    }

    pub fn submit(&self, job: Arc<Job>) -> Result<()> {
        self.shared.queued[job.lane as usize].fetch_add(job.weight, Ordering::Relaxed);
        self.order(Order::Send(job))
    }

    pub fn queued(&self, lane: Lane) -> usize {
        self.shared.queued[lane as usize].load(Ordering::Relaxed)
    }

    pub fn take_results(&self) -> Vec<Finished> {
        std::mem::take(&mut self.shared.results.lock())
    }
}
