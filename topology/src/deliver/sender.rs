//! The thread that talks to one provider: lease, breaker, throttle, free stream, last check, send.

use std::{
    future::poll_fn,
    pin::{Pin, pin},
    sync::{Arc, atomic::Ordering},
    task::{Context, Poll},
    thread,
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::{
    links::Links,
    log::Bell,
    providers::{Addressee, Provider},
};
use bellwire_processors::Fate;
use bellwire_schemas::{Channel, Digest, Fault, Lane, Millis, Name, Reason, Verdict};
use futures_util::{FutureExt, StreamExt, future::BoxFuture, stream::FuturesUnordered};
use tokio::sync::mpsc;

use super::{
    condition::Condition,
    job::{Job, Slot},
    last_check::LastCheck,
    line::Lines,
    link::{Finished, Link, Order, Shared},
};
use crate::{
    plant::{Plant, uptime},
    priority::stand_back,
};

/// Requests started before the connections get a turn to write them.
const BURST: usize = 256;
/// A queue that cannot move is still looked at this often, for what has expired.
const LOOK_AGAIN: Duration = Duration::from_millis(250);
/// A request that is turned away this often in a row waits like any other failure.
const MOST_RESENDS: u8 = 5;

pub fn spawn(
    name: &Name,
    provider: Box<dyn Provider>,
    channel: Channel,
    plant: &Arc<Plant>,
    stage: Bell,
) -> Result<Link> {
    let (orders, inbox) = mpsc::unbounded_channel();
    let shared = Arc::new(Shared::default());
    let sender = Sender {
        provider,
        retired: Vec::new(),
        name: name.clone(),
        channel,
        links: plant.links.clone(),
        lines: Lines::new(shared.clone(), stage.clone()),
        last_check: LastCheck::new(plant.clone(), name.clone(), channel),
        condition: Condition::new(plant, name, shared.clone()),
        lease_until: Duration::ZERO,
        warming: false,
        in_flight: FuturesUnordered::new(),
        results: Vec::new(),
        shared: shared.clone(),
        stage,
    };
    // One thread for the requests and their connections spares a wake-up across threads for each.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    plant.senders.lock().push(runtime.metrics());
    let span = tracing::error_span!("provider", %name);
    thread::Builder::new().name(format!("send.{name}")).spawn(move || {
        stand_back();
        span.in_scope(|| runtime.block_on(tokio::task::coop::unconstrained(sender.run(inbox))));
    })?;
    Ok(Link { orders, shared })
}

struct Ticket {
    job: Arc<Job>,
    slot: Slot,
    address: Digest,
    sent_at: Millis,
}

struct InFlight {
    reply: BoxFuture<'static, Verdict>,
    ticket: Option<Ticket>,
}

impl Future for InFlight {
    type Output = (Option<Ticket>, Verdict);

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.reply.poll_unpin(cx).map(|verdict| (self.ticket.take(), verdict))
    }
}

struct Sender {
    provider: Box<dyn Provider>,
    /// Replaced ones, whose connections may still carry requests.
    retired: Vec<Box<dyn Provider>>,
    name: Name,
    channel: Channel,
    links: Arc<Links>,
    lines: Lines,
    last_check: LastCheck,
    condition: Condition,
    lease_until: Duration,
    warming: bool,
    in_flight: FuturesUnordered<InFlight>,
    /// With their jobs, which must outlive the handing in.
    results: Vec<(Finished, Arc<Job>)>,
    shared: Arc<Shared>,
    stage: Bell,
}

impl Sender {
    async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Order>) {
        let mut timer = pin!(tokio::time::sleep(Duration::ZERO));
        poll_fn(|cx| {
            while let Poll::Ready(order) = inbox.poll_recv(cx) {
                let Some(order) = order else { return Poll::Ready(()) };
                self.obey(order);
            }
            self.reap(cx);
            self.warm(cx);
            let before = self.in_flight.len();
            let wait = self.dispatch(cx);
            self.hand_in();

            // New requests are first polled on the next turn, after their connections have run.
            if self.in_flight.len() > before || wait == Some(Duration::ZERO) {
                cx.waker().wake_by_ref();
            } else if let Some(wait) = wait {
                timer.as_mut().reset(tokio::time::Instant::now() + wait.min(LOOK_AGAIN));
                if timer.as_mut().poll(cx).is_ready() {
                    cx.waker().wake_by_ref();
                }
            }
            Poll::Pending
        })
        .await;
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Send(job) => self.lines.push(job),
            Order::Warm => self.warming = true,
            Order::Purge => self.lines.purge(),
            Order::Lease { until } => {
                self.lease_until = until;
                self.lines.note_lease(uptime() < until, uptime());
            }
            Order::Rate(rate) => self.condition.throttle.set_rate(rate),
            Order::Hold(until) => {
                self.condition.throttle.back_off(uptime() + until.since(Millis::now()), uptime())
            }
            Order::Replace(provider) => {
                tracing::info!("the provider has new settings");
                self.retired.push(std::mem::replace(&mut self.provider, provider));
                self.lines.forget_payloads();
                self.condition.forgive();
            }
        }
    }

    fn warm(&mut self, cx: &mut Context<'_>) {
        if self.warming
            && let Poll::Ready(warmed) = self.provider.poll_warm(cx)
        {
            self.warming = false;
            let fault = warmed.as_ref().err().and_then(Verdict::fault);
            let problem = fault.map(|it| format!("{}: {}", it.reason.in_words(), it.detail).into());
            *self.shared.warmed.lock() = Some(problem);
            self.stage.ring();
        }
    }

    fn reap(&mut self, cx: &mut Context<'_>) {
        while let Poll::Ready(Some((Some(ticket), verdict))) = self.in_flight.poll_next_unpin(cx) {
            self.conclude(ticket, verdict, true);
        }
        if self.in_flight.is_empty() {
            self.retired.clear();
        }
    }

    /// Sends what it can. Says how long to wait before trying again, if anything is left.
    fn dispatch(&mut self, cx: &mut Context<'_>) -> Option<Duration> {
        let clock = uptime();
        self.condition.note_urgent_wait(self.lines.urgent_wait(clock), clock);
        for _ in 0..BURST {
            let Some(lane) = self.lines.next_lane(&self.condition.pressure) else {
                return self.condition.pressure.stops_any().then_some(LOOK_AGAIN);
            };
            if let Err(wait) = self.try_head(cx, lane)
                && !Lane::ALL.into_iter().any(|lane| self.clear_head(lane, Millis::now(), true))
            {
                return Some(wait);
            }
        }
        Some(Duration::ZERO)
    }

    /// Deals with the head of the lane if it is not to be sent here, whatever the provider's state.
    fn clear_head(&mut self, lane: Lane, now: Millis, blocked: bool) -> bool {
        let Some(cursor) = self.lines.head(lane) else { return false };
        if cursor.job.is_withdrawn() {
            self.lines.purge();
            return true;
        }
        let (message, _) = cursor.job.at(cursor.slot);
        // A message that is next to be the probe is kept for that.
        let shut_out = blocked && !self.condition.health.wait(uptime()).is_zero();
        let fate = self.last_check.message(message, now);
        let Some(fate) = fate.or_else(|| self.condition.way_round(message).filter(|_| shut_out))
        else {
            return false;
        };
        if let Some(ticket) = self.ticket(lane, now) {
            self.lines.pass(lane);
            self.finish(ticket, fate, false, now);
        }
        true
    }

    fn ticket(&mut self, lane: Lane, sent_at: Millis) -> Option<Ticket> {
        let cursor = self.lines.head(lane)?;
        let address = Digest::of_address(&cursor.job.at(cursor.slot).1.address);
        Some(Ticket { job: cursor.job.clone(), slot: cursor.slot, address, sent_at })
    }

    /// Deals with the recipient at the head of the lane, or says how long it must wait.
    fn try_head(&mut self, cx: &mut Context<'_>, lane: Lane) -> Result<(), Duration> {
        let clock = uptime();
        let wait = self.condition.throttle.wait(lane, clock).max(self.condition.health.wait(clock));
        if !wait.is_zero() {
            return Err(wait);
        }
        // Asked for first, so that a cold connection and the commit overlap.
        let leased = self.has_lease(clock);
        let Poll::Ready(ready) = self.provider.poll_ready(cx, lane) else { return Err(LOOK_AGAIN) };
        if !leased {
            return Err(LOOK_AGAIN);
        }
        let now = Millis::now();
        if self.clear_head(lane, now, false) {
            return Ok(());
        }
        let (Some(ticket), Some(cursor)) = (self.ticket(lane, now), self.lines.head(lane)) else {
            return Ok(());
        };
        let (message, recipient) = ticket.job.at(ticket.slot);
        if let Some(fate) =
            self.last_check.recipient((message, recipient), ticket.address, now, clock)
        {
            self.lines.pass(lane);
            self.finish(ticket, fate, false, now);
            return Ok(());
        }

        let sent = match cursor.payload.get_or_insert_with(|| self.provider.prepare(message)) {
            Err(fault) => Err(Verdict::Refused(fault.clone())),
            Ok(payload) => {
                self.condition.health.note_try(clock);
                ready.and_then(|()| {
                    self.condition.throttle.take(lane, clock);
                    let (provider, channel, links) = (&*self.name, self.channel, &*self.links);
                    self.provider.send(
                        payload,
                        &Addressee { message, recipient, provider, channel, links },
                        now,
                    )
                })
            }
        };
        // Before concluding, which may put the recipient back at the head.
        self.lines.pass(lane);
        match sent {
            Ok(reply) => self.in_flight.push(InFlight { reply, ticket: Some(ticket) }),
            Err(verdict) => self.conclude(ticket, verdict, false),
        }
        Ok(())
    }

    fn has_lease(&mut self, clock: Duration) -> bool {
        let leased = clock < self.lease_until;
        self.lines.note_lease(leased, clock);
        if !leased && !self.shared.wants_lease.swap(true, Ordering::Relaxed) {
            self.stage.ring();
        }
        leased
    }

    fn conclude(&mut self, ticket: Ticket, mut verdict: Verdict, attempted: bool) {
        if verdict == Verdict::Resend && ticket.slot.resends >= MOST_RESENDS {
            let fault = Fault::new(Reason::ProviderError, "the request keeps being turned away");
            verdict = Verdict::Retry { fault, not_before: None };
        }
        let now = Millis::now();
        match self.condition.conclude(
            verdict,
            ticket.job.at(ticket.slot),
            ticket.sent_at,
            attempted,
            now,
        ) {
            Some(fate) => self.finish(ticket, fate, attempted, now),
            None => self
                .lines
                .resend(ticket.job, Slot { resends: ticket.slot.resends + 1, ..ticket.slot }),
        }
    }

    fn finish(
        &mut self,
        Ticket { job, slot, address, .. }: Ticket,
        fate: Fate,
        attempted: bool,
        at: Millis,
    ) {
        self.results.push((Finished { job: job.id, slot, address, fate, attempted, at }, job));
    }

    fn hand_in(&mut self) {
        self.condition.metrics.in_flight.set(self.in_flight.len() as i64);
        if !self.results.is_empty() {
            // A job is let go under the lock, so whoever sees that can also see the result.
            let mut shared = self.shared.results.lock();
            shared.extend(self.results.drain(..).map(|(result, _)| result));
        }
    }
}
