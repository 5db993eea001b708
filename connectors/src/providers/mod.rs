//! Providers: each turns a message into a request, and the reply into a [`Verdict`].

mod addressee;
pub mod apns;
mod backoff;
mod bearer;
mod es256;
pub mod fcm;
pub(crate) mod http;
pub(crate) mod http1;
mod http2;
pub(crate) mod limits;
mod push;
mod raw_headers;
mod renewal;
mod settings;
mod slots;
mod sms;
pub mod smtp;
pub mod sns;
pub mod twilio;
pub mod webhook;
pub mod webpush;
pub mod wns;

use std::{
    any::Any,
    future::poll_fn,
    task::{Context, Poll},
    time::Duration,
};

pub use addressee::Addressee;
use addressee::with_nobody;
use anyhow::anyhow;
use bellwire_schemas::{Fault, Lane, Message, Millis, Reason, Verdict};
use futures_util::future::BoxFuture;
pub use settings::{Kind, ProviderSettings};

/// A message in one provider's wire format, built once for all its recipients.
pub type Payload = Box<dyn Any + Send>;

/// One configured account. It is driven by one task on a single-threaded runtime, and holds no
/// policy: pace, retries and suppression are the caller's.
pub trait Provider: Send {
    fn prepare(&self, message: &Message) -> Result<Payload, Fault>;

    /// Does all the waiting (credentials, a connection, a free stream), so that the caller's last
    /// check comes after it. Lanes other than urgent leave a tenth of the streams free. An error is
    /// what a send would meet now.
    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>>;

    /// Starts the request; call it straight after [`Self::poll_ready`] succeeds, and poll the
    /// future soon. It always ends within the provider's timeout. An error means that nothing was sent.
    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict>;

    /// Opens connections and fetches credentials ahead of a burst.
    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>>;
}

/// What each kind of provider implements: [`Provider`], with a payload of its own type.
trait Client: Send {
    type Payload: Send + 'static;

    fn prepare(&self, message: &Message) -> Result<Self::Payload, Fault>;

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>>;

    fn send(
        &mut self,
        payload: &Self::Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict>;

    fn poll_warm(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        Poll::Ready(Ok(()))
    }
}

struct Erased<C>(C);

impl<C: Client> Provider for Erased<C> {
    fn prepare(&self, message: &Message) -> Result<Payload, Fault> {
        Ok(Box::new(self.0.prepare(message)?))
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.0.poll_ready(cx, lane)
    }

    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let payload = payload.downcast_ref().expect("a payload goes to the provider that made it");
        self.0.send(payload, to, now)
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.0.poll_warm(cx)
    }
}

/// Sends a request that can reach nobody, and returns the provider's answer in a word. An objection
/// to the address or the content is a success: the request got past the connection and credentials.
async fn probe<C: Client>(
    mut client: C,
    payload: C::Payload,
    address: &str,
) -> anyhow::Result<String> {
    loop {
        let ready = poll_fn(|cx| client.poll_ready(cx, Lane::Urgent)).await;
        let send = |to: &Addressee| client.send(&payload, to, Millis::now());
        let verdict = match ready.and_then(|()| with_nobody(&Message::default(), address, send)) {
            Ok(reply) => reply.await,
            Err(verdict) => verdict,
        };
        if verdict != Verdict::Resend {
            return explain(verdict);
        }
    }
}

/// An error for a verdict that blames the provider or the settings.
fn explain(verdict: Verdict) -> anyhow::Result<String> {
    match verdict {
        Verdict::Accepted(_) | Verdict::Resend => Ok("OK".into()),
        Verdict::Refused(fault)
        | Verdict::Suspect(fault)
        | Verdict::Stopped(fault)
        | Verdict::Dead { fault, .. } => Ok(fault.detail.into()),
        Verdict::Misconfigured(fault)
        | Verdict::Retry { fault, .. }
        | Verdict::Throttle { fault, .. } => Err(in_words(fault)),
    }
}

fn in_words(fault: Fault) -> anyhow::Error {
    anyhow!("{}: {}", fault.reason.in_words(), fault.detail)
}

/// The verdict on a request that got no reply.
fn failure(fault: Fault) -> Verdict {
    match fault.reason {
        Reason::ProviderMisconfigured => Verdict::Misconfigured(fault),
        _ => Verdict::Retry { fault, not_before: None },
    }
}

fn refused(reason: Reason, detail: &str) -> Verdict {
    Verdict::Refused(Fault::new(reason, detail))
}

/// No request could be made for it.
fn unusable_address(why: impl ToString) -> Verdict {
    refused(Reason::BadAddress, &why.to_string())
}

fn suspect(detail: &str) -> Verdict {
    Verdict::Suspect(Fault::new(Reason::BadAddress, detail))
}

fn dead(detail: &str) -> Verdict {
    Verdict::Dead { fault: Fault::new(Reason::DeadAddress, detail), since: None }
}

fn throttle(detail: &str, wait: Duration) -> Verdict {
    Verdict::Throttle { fault: Fault::new(Reason::Throttled, detail), wait }
}

fn retry(reason: Reason, detail: &str) -> Verdict {
    Verdict::Retry { fault: Fault::new(reason, detail), not_before: None }
}

fn misconfigured(detail: &str) -> Verdict {
    Verdict::Misconfigured(Fault::new(Reason::ProviderMisconfigured, detail))
}
