//! Sessions with the relay, each carrying one mail at a time.

use std::{
    sync::Arc,
    task::{Context, Poll, ready},
};

use bellwire_schemas::{Fault, Lane, Reason, Verdict};
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::{mail::Mail, relay::Relay, session::Session};
use crate::providers::{backoff::Backoff, retry, slots::Slots};

/// Connects on first use, and adds sessions whenever all are busy.
pub struct Pool {
    relay: Arc<Relay>,
    most: usize,
    busy: Slots,
    /// The most recently used is last and is taken first, so a surplus goes stale and is closed.
    idle: Arc<Mutex<Vec<Session>>>,
    dials: JoinSet<Result<Session, Fault>>,
    backoff: Backoff,
}

impl Pool {
    pub fn new(relay: Relay, most: usize) -> Self {
        let (relay, busy) = (Arc::new(relay), Slots::new(most));
        let (idle, backoff) = Default::default();
        Self { relay, most, busy, idle, dials: JoinSet::new(), backoff }
    }

    /// Waits for a session that is open and free. Fails only while there is none at all and it is
    /// too soon to dial, so a relay's own limit on connections just caps the pool.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        ready!(self.busy.poll_free(cx, lane))?;
        let mut idle = self.idle.lock();
        while let Poll::Ready(Some(dialled)) = self.dials.poll_join_next(cx) {
            let broke_off =
                |_| Err(Fault::new(Reason::ProviderUnreachable, "connecting broke off"));
            match dialled.unwrap_or_else(broke_off) {
                Ok(session) => {
                    idle.push(session);
                    self.backoff = Backoff::default();
                }
                Err(fault) => self.backoff.fail(fault),
            }
        }
        idle.retain(|session| !session.is_stale());
        if !idle.is_empty() {
            return Poll::Ready(Ok(()));
        }
        drop(idle);

        self.busy.watch(cx);
        match self.backoff.holding() {
            Some(verdict) if self.busy.taken() + self.dials.len() == 0 => {
                return Poll::Ready(Err(verdict));
            }
            Some(_) => {}
            None => self.dial(cx),
        }
        Poll::Pending
    }

    /// Uses the session that `poll_ready` has just found.
    pub fn send(&mut self, mail: Mail) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let session = self.idle.lock().pop();
        let session =
            session.ok_or_else(|| retry(Reason::ProviderUnreachable, "no session was free"))?;
        let (idle, timeout) = (self.idle.clone(), self.relay.timeout);
        Ok(self.busy.occupy(async move {
            let (verdict, session) = session.deliver(&mail, timeout).await;
            let mut idle = idle.lock();
            if verdict == Verdict::Resend {
                // The server had hung up, and those that have waited long will be no better.
                idle.retain(|session| !session.has_waited());
            }
            idle.extend(session);
            verdict
        }))
    }

    fn dial(&mut self, cx: &mut Context<'_>) {
        let open = self.busy.taken();
        // Doubling reaches any size in a few round trips.
        let at_once = if self.backoff.is_failing() { 1 } else { open.max(1) };
        while self.dials.len() < at_once.min(self.most - open) {
            let relay = self.relay.clone();
            self.dials.spawn(async move { relay.connect().await });
            // The set wakes only those who have polled it since.
            cx.waker().wake_by_ref();
        }
    }
}
