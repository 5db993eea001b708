//! The HTTPS port of a provider that has one to itself.

use std::{future::pending, sync::Arc};

use anyhow::{anyhow, bail};
use bytes::Bytes;
use http::{Method, Response};
use http_body_util::{BodyExt, Full, LengthLimitError, Limited};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto,
};
use tokio::{net::TcpStream, sync::Notify};

use crate::{
    Action, Answer, Fault, Outcome, Provider,
    credentials::Tls,
    handling::Checked,
    listener,
    provider::{Request, Session, set_header},
    state::{State, now_us},
};

/// Holds SNS's largest message with every byte percent-encoded.
const MAX_BODY_BYTES: usize = 1 << 20;

struct Connection {
    id: u64,
    provider: Provider,
    state: Arc<State>,
    /// On HTTP/2 a failed request only resets its stream.
    dropped: Notify,
}

pub(crate) fn protocols(provider: Provider) -> &'static [&'static str] {
    if provider == Provider::Webpush { &["h2", "http/1.1"] } else { &["http/1.1"] }
}

pub(crate) async fn serve(
    socket: TcpStream,
    id: u64,
    provider: Provider,
    tls: Tls,
    state: Arc<State>,
) -> anyhow::Result<()> {
    let hello = listener::read_hello(socket).await?;
    let config = listener::admit(&state, provider, tls).await?;
    let connection = Arc::new(Connection { id, provider, state, dropped: Notify::new() });
    let serving = async {
        let stream = listener::finish_handshake(hello, config).await?;
        let builder = auto::Builder::new(TokioExecutor::new());
        let is_h2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        let builder = if is_h2 { builder.http2_only() } else { builder.http1_only() };
        let service = service_fn(|request| connection.clone().exchange(request));
        tokio::select! {
            biased;
            () = connection.dropped.notified() => Ok(()),
            served = builder.serve_connection(TokioIo::new(stream), service) => served.map_err(|error| anyhow!(error)),
        }
    };
    listener::until_outage(&connection.state, provider, serving).await
}

impl Connection {
    async fn exchange(
        self: Arc<Self>,
        request: http::Request<Incoming>,
    ) -> anyhow::Result<Response<Full<Bytes>>> {
        let (head, body) = request.into_parts();
        let (body, too_large) = match Limited::new(body, MAX_BODY_BYTES).collect().await {
            Ok(body) => (body.to_bytes(), None),
            Err(error) if error.is::<LengthLimitError>() => {
                (Bytes::new(), Some(Answer::worded(413, "The request is too large.").into()))
            }
            Err(error) => bail!(error),
        };
        let request = self.state.request(head, body, now_us());
        let provider = match self.provider {
            Provider::Sns if request.head.headers.contains_key("x-amz-target") => Provider::Sqs,
            provider => provider,
        };
        if let Some(reply) = self.beside_messages(provider, &request) {
            listener::ensure_up(&self.state, provider).await?;
            return Ok(reply?.map(Full::new));
        }
        let (checked, refusal) =
            self.state.check(provider, request, &mut Session { id: self.id, ..Session::default() });
        Ok(self.process(checked, too_large.or(refusal)).await?.map(Full::new))
    }

    /// Token endpoints and SNS's two pages, which are neither listed nor put to the rules.
    fn beside_messages(
        &self,
        provider: Provider,
        request: &Request,
    ) -> Option<anyhow::Result<Response<Bytes>>> {
        let State { stand_ins, script, callback_counters, .. } = &*self.state;
        match provider {
            Provider::Sns if request.head.method == Method::GET => {
                Some(Ok(stand_ins.sns.page(request, &mut callback_counters.lock())))
            }
            Provider::Wns => {
                let flow = stand_ins.wns.flow(request.head.uri.path())?;
                let now = self.state.desk(provider).clock(request.arrived_at_us);
                Some(stand_ins.wns.exchange(flow, request, &script.borrow(), now))
            }
            _ => None,
        }
    }

    async fn process(
        &self,
        checked: Checked,
        refusal: Option<Box<Answer>>,
    ) -> anyhow::Result<Response<Bytes>> {
        let (state, provider) = (&*self.state, checked.provider);
        if let Some(fault @ (Fault::Down | Fault::Hang)) = state.desk(provider).fault() {
            let outcome = if fault == Fault::Hang { Outcome::Ignored } else { Outcome::Dropped };
            state.record(checked, outcome, None);
            listener::ensure_up(state, provider).await?;
            bail!("the fault ended as the request came");
        }
        let address = &checked.findings.address;
        let action = match refusal {
            Some(refusal) => Some(Action::Answer(*refusal)),
            None => {
                state.decide(provider, address, checked.request.arrived_at_us).map(|action| *action)
            }
        };
        match action {
            None => Ok(self.answer(checked, None).await),
            Some(Action::Answer(answer)) => Ok(self.answer(checked, Some(answer)).await),
            Some(Action::HangUp) => {
                let dead = state.if_dead(provider, address);
                let mut reply = self.answer(checked, dead).await;
                set_header(&mut reply, "connection", "close");
                Ok(reply)
            }
            Some(Action::Ignore) => {
                state.record(checked, Outcome::Ignored, None);
                pending().await
            }
            Some(Action::Reset) => {
                state.record(checked, Outcome::Reset, None);
                bail!("the script reset the request")
            }
            // A script with any other action for this provider is not valid.
            Some(_) => {
                state.record(checked, Outcome::Dropped, None);
                self.dropped.notify_one();
                pending().await
            }
        }
    }

    async fn answer(&self, checked: Checked, answer: Option<Answer>) -> Response<Bytes> {
        if checked.provider == Provider::Sqs && answer.is_none() {
            self.state.stand_ins.sqs.long_poll(&checked.request).await;
        }
        let desk = self.state.desk(checked.provider);
        let reply = self.state.reply(&checked, answer.as_ref());
        self.state.record(checked, Outcome::Answered, Some(&reply));
        desk.delay().await;
        reply
    }
}
