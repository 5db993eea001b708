//! One connection: opening it, counting its streams, and watching over it.

use std::{
    future::poll_fn,
    io,
    pin::Pin,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
    time::Duration,
};

use bellwire_schemas::{Fault, Lane, Reason};
use bytes::Bytes;
use h2::{Ping, PingPong, client::SendRequest};
use http::StatusCode;
use tokio::time::{Instant, sleep, timeout};

use super::{Endpoint, Shared, cork::Cork, unreachable};
use crate::providers::limits::share;

/// Applies when the server allows more, or sets no limit.
const MOST_STREAMS: usize = 1500;
/// A quiet connection is pinged after this many timeouts: by default a minute, which is sooner
/// than NAT gateways forget it.
const TIMEOUTS_BETWEEN_PINGS: u32 = 6;

pub struct Connection {
    pub sender: SendRequest<Bytes>,
    pub link: Arc<Link>,
    opened_at: Instant,
}

/// What the pool, a connection's task and its requests all see.
pub struct Link {
    pub pool: Arc<Shared>,
    pub timeout: Duration,
    /// From the server's SETTINGS, and zero until they arrive.
    limit: AtomicUsize,
    one_at_a_time: AtomicBool,
    in_flight: AtomicUsize,
    answers: AtomicUsize,
    retired: AtomicBool,
}

impl Connection {
    /// Ends once the server has said how many streams it allows.
    pub async fn open(endpoint: Arc<Endpoint>, pool: Arc<Shared>) -> Result<Self, Fault> {
        let opened = timeout(endpoint.limits.timeout, Self::handshake(&endpoint, pool)).await;
        opened.unwrap_or_else(|_| Err(unreachable("connecting timed out")))
    }

    async fn handshake(endpoint: &Endpoint, pool: Arc<Shared>) -> Result<Self, Fault> {
        let cork = Cork::new(endpoint.connect().await.map_err(|error| io_fault(&error))?);
        let (mut sender, frames) = h2::client::Builder::new()
            .initial_max_send_streams(0)
            .initial_connection_window_size(4 << 20)
            .max_header_list_size(16 << 10)
            .enable_push(false)
            .handshake(cork.clone())
            .await
            .map_err(|error| fault(&error))?;
        let link = Arc::new(Link {
            pool,
            timeout: endpoint.limits.timeout,
            limit: 0.into(),
            one_at_a_time: endpoint.one_stream_until_authorized.into(),
            in_flight: 0.into(),
            answers: 0.into(),
            retired: false.into(),
        });
        let mut driver = Driver { frames, cork, link: link.clone() };
        poll_fn(|cx| match driver.poll(cx) {
            Poll::Ready(()) => Poll::Ready(Err(cause_of_end(&mut sender, cx))),
            Poll::Pending if link.limit.load(Relaxed) > 0 => Poll::Ready(Ok(())),
            Poll::Pending => Poll::Pending,
        })
        .await?;
        tokio::spawn(driver.run());
        Ok(Self { sender, link, opened_at: Instant::now() })
    }

    pub fn in_flight(&self) -> usize {
        self.link.in_flight.load(Relaxed)
    }

    pub fn has_room(&mut self, cx: &mut Context<'_>, lane: Lane) -> bool {
        let link = &self.link;
        let limit = link.limit.load(Relaxed);
        let limit = if link.one_at_a_time.load(Relaxed) { limit.min(1) } else { limit };
        if link.in_flight.load(Relaxed) >= share(lane, limit) {
            return false;
        }
        // This is where a GOAWAY shows, or the end of the stream ids.
        let ready = self.sender.poll_ready(cx).map_err(|_| link.retire());
        ready == Poll::Ready(Ok(()))
    }

    /// Why a retired connection ended, if it did so young and without answering anything.
    pub fn false_start(mut self, cx: &mut Context<'_>) -> Option<Fault> {
        (self.link.answers() == 0 && self.opened_at.elapsed() < self.link.timeout)
            .then(|| cause_of_end(&mut self.sender, cx))
    }
}

impl Link {
    pub fn answers(&self) -> usize {
        self.answers.load(Relaxed)
    }

    pub fn count_answer(&self, status: StatusCode) {
        if self.answers.fetch_add(1, Relaxed) == 0 {
            self.pool.recovered.store(true, Relaxed);
        }
        if status != StatusCode::FORBIDDEN {
            self.one_at_a_time.store(false, Relaxed);
        }
        self.pool.refusals.store(0, Relaxed);
    }

    /// It takes no more requests, and closes when those in flight have ended.
    pub fn retire(&self) {
        self.retired.store(true, Relaxed);
        self.pool.waker.wake();
    }

    pub fn is_retired(&self) -> bool {
        self.retired.load(Relaxed)
    }

    fn is_spent(&self) -> bool {
        (self.is_retired() || self.limit.load(Relaxed) == 0) && self.in_flight.load(Relaxed) == 0
    }
}

/// One of a connection's streams, free again when this is dropped.
pub struct Slot(pub Arc<Link>);

impl Slot {
    pub fn take(link: &Arc<Link>) -> Self {
        link.in_flight.fetch_add(1, Relaxed);
        Self(link.clone())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.0.in_flight.fetch_sub(1, Relaxed);
        self.0.pool.waker.wake();
    }
}

/// Reads and writes the socket, in a task of its own.
struct Driver {
    frames: h2::client::Connection<Cork>,
    cork: Cork,
    link: Arc<Link>,
}

impl Driver {
    async fn run(mut self) {
        let link = self.link.clone();
        let pings = self.frames.ping_pong().expect("nothing else takes the pings");
        tokio::select! {
            biased;
            () = poll_fn(|cx| self.poll(cx)) => {}
            () = until_useless(&link, pings) => {}
        }
        link.retire();
    }

    /// Ready when the connection has ended. h2 gives the cause to the requests and the sender.
    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let ended = Pin::new(&mut self.frames).poll(cx);
        self.cork.release(cx);
        let limit = self.frames.max_concurrent_send_streams().min(MOST_STREAMS);
        if self.link.limit.swap(limit, Relaxed) < limit {
            self.link.pool.waker.wake();
        }
        ended.map(drop)
    }
}

async fn until_useless(link: &Link, mut pings: PingPong) {
    loop {
        let answers = link.answers();
        sleep(link.timeout * TIMEOUTS_BETWEEN_PINGS).await;
        if link.is_spent() {
            return;
        }
        if link.answers() == answers {
            let pong = timeout(link.timeout, pings.ping(Ping::opaque())).await;
            if !matches!(pong, Ok(Ok(_))) {
                return;
            }
        }
    }
}

fn cause_of_end(sender: &mut SendRequest<Bytes>, cx: &mut Context<'_>) -> Fault {
    match sender.poll_ready(cx) {
        Poll::Ready(Err(error)) => fault(&error),
        _ => unreachable("the server closed the connection"),
    }
}

fn fault(error: &h2::Error) -> Fault {
    error.get_io().map_or_else(|| unreachable(error), io_fault)
}

/// rustls reports its own errors as invalid data: a certificate that either side does not trust,
/// or a port that speaks something else.
fn io_fault(error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::InvalidData => {
            Fault::new(Reason::ProviderMisconfigured, &format!("TLS: {error}"))
        }
        _ => unreachable(error),
    }
}
