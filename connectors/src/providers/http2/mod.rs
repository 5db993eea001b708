//! A pool of HTTP/2 connections to one server.

mod connection;
mod cork;
mod endpoint;
mod exchange;

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU32, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use bellwire_schemas::{Fault, Lane, Reason, Verdict};
use bytes::Bytes;
use connection::Connection;
pub use endpoint::Endpoint;
pub use exchange::Reply;
use futures_util::task::AtomicWaker;
use http::{HeaderMap, Method, Request, uri::PathAndQuery};
use tokio::task::JoinSet;

use super::{backoff::Backoff, retry};

/// Connections that may end unused, one after another, before that counts as an outage.
const MOST_FALSE_STARTS: u32 = 2;
/// Of the connections, for urgent requests alone.
const SPARE_ONE_IN: usize = 8;
const CROWD: usize = 32;

/// Connects on first use, and adds connections whenever all are full. `State` is whatever the
/// provider keeps for each connection.
pub struct Pool<State = ()> {
    endpoint: Arc<Endpoint>,
    shared: Arc<Shared>,
    connections: Vec<(Connection, State)>,
    dials: JoinSet<Result<Connection, Fault>>,
    backoff: Backoff,
    false_starts: u32,
    /// The connection on which `poll_ready` found room.
    chosen: Option<usize>,
}

/// What connections and requests tell their pool.
#[derive(Default)]
pub struct Shared {
    /// Woken when there may be room, or a connection to replace.
    waker: AtomicWaker,
    /// A new connection has given its first answer.
    recovered: AtomicBool,
    /// Rounds of requests that the server has turned away since it last answered one.
    refusals: AtomicU32,
}

impl<State: Default> Pool<State> {
    pub fn new(endpoint: Endpoint) -> Self {
        Self {
            endpoint: Arc::new(endpoint),
            shared: Arc::default(),
            connections: Vec::new(),
            dials: JoinSet::new(),
            backoff: Backoff::default(),
            false_starts: 0,
            chosen: None,
        }
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    /// Waits for a free stream. Fails only while there is no connection and it is too soon to dial.
    pub fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        if self.choose(cx, lane) {
            return Poll::Ready(Ok(()));
        }
        self.take_stock(cx);
        if self.choose(cx, lane) {
            return Poll::Ready(Ok(()));
        }
        match self.backoff.holding() {
            Some(verdict) if self.connections.is_empty() => return Poll::Ready(Err(verdict)),
            Some(_) => {}
            // Doubling reaches any size in a few round trips.
            None => self.dial(cx, self.connections.len()),
        }
        Poll::Pending
    }

    /// Opens all the connections allowed, or as many as the server takes.
    pub fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.take_stock(cx);
        match self.backoff.holding() {
            Some(verdict) if self.connections.is_empty() => return Poll::Ready(Err(verdict)),
            Some(_) => {}
            None => self.dial(cx, usize::MAX),
        }
        if self.dials.is_empty() { Poll::Ready(Ok(())) } else { Poll::Pending }
    }

    /// The stream that `poll_ready` has just found.
    pub fn stream(&mut self) -> Result<Stream<'_, State>, Verdict> {
        let (connection, state) = (self.chosen.take())
            .and_then(|index| self.connections.get_mut(index))
            .ok_or_else(|| retry(Reason::ProviderUnreachable, "no stream was free"))?;
        Ok(Stream { endpoint: &self.endpoint, connection, state })
    }

    /// Takes the first with room, since requests that share a connection share its system calls.
    /// But they also wait for those ahead of them, so an urgent one avoids a crowd, and the others
    /// leave it some connections.
    fn choose(&mut self, cx: &mut Context<'_>, lane: Lane) -> bool {
        let most = self.endpoint.limits.connections;
        let usable = if lane == Lane::Urgent { most } else { most - most / SPARE_ONE_IN };
        let mut with_room = (self.connections.iter_mut().take(usable).enumerate())
            .take_while(|(_, (connection, _))| !connection.link.is_retired())
            .filter_map(|(place, (it, _))| {
                it.has_room(cx, lane).then(|| (it.in_flight() / CROWD, place))
            });
        let found = if lane == Lane::Urgent { with_room.min() } else { with_room.next() };
        self.chosen = found.map(|(_, place)| place);
        self.chosen.is_some()
    }

    /// Adds the connections that have opened, and lets go of the retired, which finish on their own.
    fn take_stock(&mut self, cx: &mut Context<'_>) {
        self.shared.waker.register(cx.waker());
        self.chosen = None;
        if self.shared.recovered.swap(false, Relaxed) {
            (self.backoff, self.false_starts) = Default::default();
        }
        while let Poll::Ready(Some(dialled)) = self.dials.poll_join_next(cx) {
            match dialled.unwrap_or_else(|error| Err(unreachable(error))) {
                Ok(connection) => self.connections.push((connection, State::default())),
                Err(fault) => self.backoff.fail(fault),
            }
        }
        let retired = self.connections.extract_if(.., |(it, _)| it.link.is_retired());
        for (connection, _) in retired {
            if let Some(fault) = connection.false_start(cx) {
                self.false_starts = self.false_starts.saturating_add(1);
                if self.false_starts > MOST_FALSE_STARTS {
                    self.backoff.fail(fault);
                }
            }
        }
    }

    fn dial(&mut self, cx: &mut Context<'_>, at_once: usize) {
        let at_once = if self.backoff.is_failing() { 1 } else { at_once.max(1) };
        let allowed = self.endpoint.limits.connections - self.connections.len();
        while self.dials.len() < at_once.min(allowed) {
            self.dials.spawn(Connection::open(self.endpoint.clone(), self.shared.clone()));
            // The set wakes only those who have polled it since.
            cx.waker().wake_by_ref();
        }
    }
}

pub struct Stream<'pool, State> {
    endpoint: &'pool Endpoint,
    connection: &'pool mut Connection,
    pub state: &'pool mut State,
}

impl<State> Stream<'_, State> {
    /// The request is queued at once. An error is the verdict on a request that got no reply.
    pub fn post(
        self,
        path: PathAndQuery,
        headers: HeaderMap,
        body: Bytes,
    ) -> impl Future<Output = Result<Reply, Verdict>> + use<State> {
        let mut request = Request::new(());
        *request.method_mut() = Method::POST;
        *request.uri_mut() = self.endpoint.uri(path);
        *request.headers_mut() = headers;
        exchange::start(self.connection, request, body)
    }
}

fn unreachable(cause: impl ToString) -> Fault {
    Fault::new(Reason::ProviderUnreachable, &cause.to_string())
}
