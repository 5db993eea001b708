//! What becomes of one connection's requests: each is checked, put to the script, recorded and answered.

use std::{collections::VecDeque, sync::Arc, task::Context, time::Duration};

use bytes::Bytes;
use h2::{Reason, server::SendResponse};
use http::Response;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::frames::Edits;
use crate::{
    Action, Answer, Outcome, Provider,
    handling::Checked,
    provider::{Request, Session},
    state::State,
};

/// After its last reply, a connection that has sent GOAWAY leaves the client this long to close first.
const LINGER: Duration = Duration::from_secs(2);

pub(super) type Responder = SendResponse<Bytes>;

pub(super) struct Exchanges<'a> {
    pub session: Session,
    state: &'a State,
    edits: Arc<Mutex<Edits>>,
    phase: Phase,
    /// The highest stream that was processed. A GOAWAY must not name a lower one.
    last_stream: u32,
    /// In the order in which they fall due.
    delayed: VecDeque<(Instant, Responder, Response<Bytes>)>,
    /// Kept because `h2` resets a stream whose responder is dropped.
    unanswered: Vec<Responder>,
}

enum Phase {
    Serving,
    Silent,
    Gathering(Gathering),
    GoneAway { close_at: Option<Instant> },
    Dropped,
}

/// Requests held for a GOAWAY.
struct Gathering {
    held: Vec<Exchange>,
    open: usize,
    processed: usize,
    until: Instant,
}

struct Exchange {
    checked: Checked,
    refusal: Option<Box<Answer>>,
    responder: Responder,
}

pub(super) fn is_reset(responder: &mut Responder, cx: &mut Context) -> bool {
    responder.poll_reset(cx).is_ready()
}

impl Exchange {
    fn stream(&self) -> u32 {
        self.responder.stream_id().as_u32()
    }
}

impl<'a> Exchanges<'a> {
    pub fn new(state: &'a State, session: Session, edits: Arc<Mutex<Edits>>) -> Self {
        Self {
            session,
            state,
            edits,
            phase: Phase::Serving,
            last_stream: 0,
            delayed: VecDeque::new(),
            unanswered: Vec::new(),
        }
    }

    pub fn open_streams(&self) -> usize {
        let held =
            if let Phase::Gathering(gathering) = &self.phase { gathering.held.len() } else { 0 };
        held + self.delayed.len() + self.unanswered.len()
    }

    pub fn forget_reset_streams(&mut self, cx: &mut Context) {
        self.delayed.retain_mut(|(_, responder, _)| !is_reset(responder, cx));
        self.unanswered.retain_mut(|responder| !is_reset(responder, cx));
    }

    /// When `advance` next has something to do.
    pub fn deadline(&self) -> Option<Instant> {
        let of_phase = match &self.phase {
            Phase::Gathering(gathering) => Some(gathering.until),
            Phase::GoneAway { close_at } => *close_at,
            _ => None,
        };
        self.delayed.front().map(|(due, ..)| *due).into_iter().chain(of_phase).min()
    }

    /// Does what has fallen due, and says whether the connection stays open.
    pub fn advance(&mut self, still_reading: bool) -> bool {
        let now = Instant::now();
        if matches!(&self.phase, Phase::Gathering(gathering) if gathering.held.len() >= gathering.open || gathering.until <= now)
        {
            self.go_away();
        }
        while let Some((_, responder, reply)) = self.delayed.pop_front_if(|(due, ..)| *due <= now) {
            send(responder, reply);
        }
        match &mut self.phase {
            Phase::GoneAway { close_at } if still_reading || !self.delayed.is_empty() => {
                *close_at = None;
                true
            }
            Phase::GoneAway { close_at } => now < *close_at.get_or_insert(now + LINGER),
            Phase::Dropped => false,
            _ => true,
        }
    }

    pub fn begin(&mut self, provider: Provider, request: Request, responder: Responder) {
        let (checked, refusal) = self.state.check(provider, request, &mut self.session);
        self.dispatch(Exchange { checked, refusal, responder });
    }

    fn dispatch(&mut self, exchange: Exchange) {
        match &mut self.phase {
            Phase::Silent => self.leave(exchange, Outcome::Ignored),
            Phase::Dropped => self.leave(exchange, Outcome::Dropped),
            Phase::Gathering(gathering) => gathering.held.push(exchange),
            Phase::GoneAway { .. } if exchange.stream() > self.last_stream => {
                self.leave(exchange, Outcome::Unprocessed)
            }
            Phase::GoneAway { .. } | Phase::Serving => self.process(exchange),
        }
    }

    fn process(&mut self, mut exchange: Exchange) {
        if let Some(refusal) = exchange.refusal.take() {
            return self.answer(exchange, Some(&refusal));
        }
        let Checked { provider, request, findings, .. } = &exchange.checked;
        match self.state.decide(*provider, &findings.address, request.arrived_at_us) {
            None => self.answer(exchange, None),
            Some(action) => self.act(exchange, &action),
        }
    }

    fn proceed(&mut self, exchange: Exchange) {
        let Checked { provider, findings, .. } = &exchange.checked;
        let dead = self.state.if_dead(*provider, &findings.address);
        self.answer(exchange, dead.as_ref());
    }

    fn act(&mut self, exchange: Exchange, action: &Action) {
        self.phase = match *action {
            Action::Answer(ref answer) => return self.answer(exchange, Some(answer)),
            Action::Ignore => return self.leave(exchange, Outcome::Ignored),
            Action::Reset => return self.reset(exchange, Reason::INTERNAL_ERROR, Outcome::Reset),
            Action::Refuse => {
                return self.reset(exchange, Reason::REFUSED_STREAM, Outcome::Unprocessed);
            }
            Action::DropConnection | Action::HangUp => Phase::Dropped,
            // A connection that has sent GOAWAY keeps to what it said.
            _ if matches!(self.phase, Phase::GoneAway { .. }) => return self.proceed(exchange),
            Action::SilenceConnection => Phase::Silent,
            Action::GoAway { open, processed, wait_ms } => Phase::Gathering(Gathering {
                held: Vec::new(),
                open: open as usize,
                processed: processed as usize,
                until: Instant::now() + Duration::from_millis(wait_ms.unwrap_or(2000).into()),
            }),
        };
        self.dispatch(exchange);
    }

    fn go_away(&mut self) {
        let gone = Phase::GoneAway { close_at: None };
        let Phase::Gathering(Gathering { mut held, processed, .. }) =
            std::mem::replace(&mut self.phase, gone)
        else {
            return;
        };
        held.sort_by_key(Exchange::stream);
        self.last_stream =
            held.iter().take(processed).map(Exchange::stream).fold(self.last_stream, u32::max);
        let farewell: &[u8] = match held[0].checked.provider {
            Provider::Apns => br#"{"reason":"Shutdown"}"#,
            _ => b"session_timed_out",
        };
        self.edits.lock().go_away = Some((self.last_stream, farewell));
        held.into_iter().for_each(|exchange| self.dispatch(exchange));
    }

    /// Accepts the request, unless there is an `answer` to give.
    fn answer(&mut self, exchange: Exchange, answer: Option<&Answer>) {
        let reply = self.state.reply(&exchange.checked, answer);
        let latency = self.state.desk(exchange.checked.provider).latency();
        let responder = self.record(exchange, Outcome::Answered, Some(&reply));
        if latency.is_zero() {
            return send(responder, reply);
        }
        let due = Instant::now() + latency;
        let place = self.delayed.partition_point(|(other, ..)| *other <= due);
        self.delayed.insert(place, (due, responder, reply));
    }

    fn leave(&mut self, exchange: Exchange, outcome: Outcome) {
        let responder = self.record(exchange, outcome, None);
        self.unanswered.push(responder);
    }

    fn reset(&mut self, exchange: Exchange, reason: Reason, outcome: Outcome) {
        self.record(exchange, outcome, None).send_reset(reason);
    }

    fn record(
        &mut self,
        exchange: Exchange,
        outcome: Outcome,
        reply: Option<&Response<Bytes>>,
    ) -> Responder {
        if outcome != Outcome::Unprocessed {
            self.last_stream = self.last_stream.max(exchange.stream());
        }
        self.state.record(exchange.checked, outcome, reply);
        exchange.responder
    }
}

fn send(mut responder: Responder, reply: Response<Bytes>) {
    let (head, body) = reply.into_parts();
    let mut sent = responder.send_response(Response::from_parts(head, ()), body.is_empty());
    if let (Ok(stream), false) = (&mut sent, body.is_empty()) {
        // This fails only if the client has reset the stream, and then nobody is listening.
        let _ = stream.send_data(body, true);
    }
}
