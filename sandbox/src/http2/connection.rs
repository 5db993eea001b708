//! One HTTP/2 connection: admits streams up to the limit, and reads them into whole requests.
//!
//! One task does all of a connection's work, a batch at a time, so that many replies share one write.

use std::{
    future::poll_fn,
    sync::{Arc, atomic::Ordering::Relaxed},
    task::{Context, Poll, ready},
};

use bytes::Bytes;
use h2::{Reason, RecvStream, server};
use http::request::Parts;
use parking_lot::Mutex;
use tokio::{
    net::TcpStream,
    time::{Instant, sleep_until, timeout},
};
use tokio_rustls::server::TlsStream;

use super::{
    exchange::{Exchanges, Responder, is_reset},
    frames::{Edits, FrameEditor, PLACEHOLDER_WINDOW},
};
use crate::{
    Fault, Provider,
    listener::HANDSHAKE_TIMEOUT,
    provider::Session,
    state::{State, now_us},
};

/// Far above any provider's limit. The rest of a longer body is discarded, so it is refused as too large or malformed.
const MAX_BODY_BYTES: usize = 64 << 10;
const MAX_HEADER_BYTES: u32 = 32 << 10;
const CONNECTION_WINDOW: u32 = 16 << 20;
/// `h2` hangs up on more resets than this at once, and clients that time out or are refused cause many.
const MAX_RESET_STREAMS: usize = 20_000;

/// Each provider's count of outages when the connection began.
type Outages = [u64; Provider::ALL.len()];

struct Connection<'a> {
    state: &'a State,
    h2: server::Connection<FrameEditor<TlsStream<TcpStream>>, Bytes>,
    edits: Arc<Mutex<Edits>>,
    /// Guessed from the server name, then settled by the first request.
    provider: Provider,
    settled: bool,
    /// Whether APNs's limit of one stream before authentication applies.
    on_probation: bool,
    announced_limit: u32,
    arrivals: Vec<Stream>,
    reading: Vec<Stream>,
    exchanges: Exchanges<'a>,
}

struct Stream {
    head: Parts,
    incoming: RecvStream,
    body: Bytes,
    responder: Responder,
}

pub(super) async fn serve(
    tls: TlsStream<TcpStream>,
    provider: Provider,
    session: Session,
    outages: Outages,
    state: &State,
) -> anyhow::Result<()> {
    let on_probation = provider == Provider::Apns;
    let announced_limit =
        stream_limit(state, provider, on_probation && !session.apns.is_authenticated());
    let edits =
        Arc::new(Mutex::new(Edits { max_streams: Some(announced_limit), ..Edits::default() }));
    let handshake = server::Builder::new()
        .initial_window_size(PLACEHOLDER_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .max_header_list_size(MAX_HEADER_BYTES)
        .max_concurrent_reset_streams(MAX_RESET_STREAMS)
        .max_pending_accept_reset_streams(MAX_RESET_STREAMS)
        .max_local_error_reset_streams(None)
        .handshake(FrameEditor::new(tls, edits.clone()));
    let mut connection = Connection {
        state,
        h2: timeout(HANDSHAKE_TIMEOUT, handshake).await??,
        exchanges: Exchanges::new(state, session, edits.clone()),
        edits,
        provider,
        settled: false,
        on_probation,
        announced_limit,
        arrivals: Vec::new(),
        reading: Vec::new(),
    };

    let mut script = state.script.subscribe();
    while !connection.is_down(&outages)
        && connection.exchanges.advance(!connection.reading.is_empty())
    {
        let deadline = connection.exchanges.deadline();
        tokio::select! {
            biased;
            changed = script.changed() => changed?,
            open = poll_fn(|cx| connection.poll_batch(cx, &outages)) => if !open? { break },
            () = async { sleep_until(deadline.unwrap_or_else(Instant::now)).await }, if deadline.is_some() => {}
        }
    }
    Ok(())
}

fn stream_limit(state: &State, provider: Provider, one_at_most: bool) -> u32 {
    let scripted = state.desk(provider).player.lock().behaviour.max_streams;
    let limit = scripted.unwrap_or(if provider == Provider::Apns { 1000 } else { 100 });
    if one_at_most { limit.min(1) } else { limit }
}

impl Connection<'_> {
    fn is_down(&self, outages: &Outages) -> bool {
        let desk = self.state.desk(self.provider);
        desk.outages.load(Relaxed) != outages[self.provider as usize]
            || desk.fault() == Some(Fault::Down)
    }

    fn limit(&self) -> u32 {
        stream_limit(
            self.state,
            self.provider,
            self.on_probation && !self.exchanges.session.apns.is_authenticated(),
        )
    }

    /// Sends what is queued and takes in what has arrived. Ready with whether the connection is still open.
    fn poll_batch(&mut self, cx: &mut Context, outages: &Outages) -> Poll<Result<bool, h2::Error>> {
        self.announce_limit();
        while let Poll::Ready(accepted) = self.h2.poll_accept(cx) {
            let Some((request, responder)) = accepted.transpose()? else {
                return Poll::Ready(Ok(false));
            };
            let (head, incoming) = request.into_parts();
            self.arrivals.push(Stream { head, incoming, body: Bytes::new(), responder });
        }
        let mut progressed = !self.arrivals.is_empty();
        if progressed {
            self.admit(cx);
            if self.is_down(outages) {
                return Poll::Ready(Ok(false));
            }
        }
        progressed |= self.read_bodies(cx);
        // The acknowledgement that held up an announcement may have just arrived.
        if self.announce_limit() || progressed {
            return Poll::Ready(Ok(true));
        }
        self.edits.lock().read = 0;
        Poll::Pending
    }

    fn announce_limit(&mut self) -> bool {
        let limit = self.limit();
        let announced = limit != self.announced_limit
            && self.h2.set_initial_window_size(PLACEHOLDER_WINDOW).is_ok();
        if announced {
            self.edits.lock().max_streams = Some(limit);
            self.announced_limit = limit;
        }
        announced
    }

    fn admit(&mut self, cx: &mut Context) {
        if !std::mem::replace(&mut self.settled, true) {
            self.provider =
                Provider::by_path(self.arrivals[0].head.uri.path()).unwrap_or(self.provider);
            self.on_probation &= self.provider == Provider::Apns;
        }
        let limit = self.limit() as usize;
        self.reading.append(&mut self.arrivals);
        let open = |this: &Self| this.reading.len() + this.exchanges.open_streams();
        if open(self) > limit {
            self.reading.retain_mut(|stream| !is_reset(&mut stream.responder, cx));
            self.exchanges.forget_reset_streams(cx);
        }
        let mut refused = 0;
        while open(self) > limit
            && let Some(mut newest) = self.reading.pop()
        {
            newest.responder.send_reset(Reason::REFUSED_STREAM);
            refused += 1;
        }
        let counters = &mut self.state.desk(self.provider).tally.lock().counters;
        counters.refused_streams += refused;
        counters.peak_streams = counters.peak_streams.max(open(self) as u64);
    }

    /// Hands over each request that is now whole, and says whether there was any.
    fn read_bodies(&mut self, cx: &mut Context) -> bool {
        let waiting = self.reading.len();
        let arrived_at_us = now_us();
        // `arrivals` is empty here, and lends its allocation.
        std::mem::swap(&mut self.reading, &mut self.arrivals);
        for mut stream in self.arrivals.drain(..) {
            match stream.poll_body(cx) {
                Poll::Pending => self.reading.push(stream),
                Poll::Ready(Err(_)) => {}
                Poll::Ready(Ok(())) => {
                    let provider =
                        Provider::by_path(stream.head.uri.path()).unwrap_or(self.provider);
                    let request = self.state.request(stream.head, stream.body, arrived_at_us);
                    self.exchanges.begin(provider, request, stream.responder);
                }
            }
        }
        self.reading.len() < waiting
    }
}

impl Stream {
    fn poll_body(&mut self, cx: &mut Context) -> Poll<Result<(), h2::Error>> {
        while let Some(chunk) = ready!(self.incoming.poll_data(cx)).transpose()? {
            self.incoming.flow_control().release_capacity(chunk.len())?;
            if self.body.is_empty() {
                self.body = chunk;
            } else if self.body.len() < MAX_BODY_BYTES {
                let mut body = Vec::from(std::mem::take(&mut self.body));
                body.extend_from_slice(&chunk);
                self.body = body.into();
            }
        }
        Poll::Ready(Ok(()))
    }
}
