//! Providers: each turns a message into a request, and the reply into a [`Verdict`].

mod addressee;
pub mod apns;
mod backoff;
mod bearer;
pub mod fcm;
mod http2;
mod push;
mod settings;

use std::{
    any::Any,
    future::poll_fn,
    task::{Context, Poll},
};

pub use addressee::Addressee;
use anyhow::bail;
use bellwire_schemas::{Channel, Fault, Lane, Message, Millis, Reason, Recipient, Verdict};
use futures_util::future::{self, BoxFuture};
pub use settings::{Kind, ProviderSettings};

use crate::links::Links;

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

    /// Puts the request on the wire; call it straight after [`Self::poll_ready`] succeeds. The
    /// future always ends within the provider's timeout.
    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> BoxFuture<'static, Verdict>;

    /// Opens connections and fetches credentials ahead of a burst.
    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>>;
}

/// What each kind of provider implements: [`Provider`], with a payload of its own type.
trait Client: Send {
    type Payload: Send + 'static;

    fn prepare(&self, message: &Message) -> Result<Self::Payload, Fault>;

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>>;

    /// An error means that nothing was sent.
    fn send(
        &mut self,
        payload: &Self::Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict>;

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>>;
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
    ) -> BoxFuture<'static, Verdict> {
        let payload = payload.downcast_ref().expect("a payload goes to the provider that made it");
        let sent = self.0.send(payload, to, now);
        sent.unwrap_or_else(|verdict| Box::pin(future::ready(verdict)))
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
    let (message, links) = (&Message::default(), &Links::new([0; 32], None));
    let recipient = &Recipient { address: address.into(), ..Recipient::default() };
    // The channel matters only to links, and there are none.
    let to = Addressee { message, recipient, provider: "check", channel: Channel::Apns, links };
    loop {
        let ready = poll_fn(|cx| client.poll_ready(cx, Lane::Urgent)).await;
        let verdict = match ready.and_then(|()| client.send(&payload, &to, Millis::now())) {
            Ok(reply) => reply.await,
            Err(verdict) => verdict,
        };
        match verdict {
            Verdict::Resend => {}
            Verdict::Accepted { .. } => return Ok("OK".into()),
            Verdict::Refused(fault)
            | Verdict::Suspect(fault)
            | Verdict::Stopped(fault)
            | Verdict::Dead { fault, .. } => {
                return Ok(fault.detail.into());
            }
            Verdict::Misconfigured(fault)
            | Verdict::Retry { fault, .. }
            | Verdict::Throttle { fault, .. } => {
                bail!("{}: {}", fault.reason.in_words(), fault.detail)
            }
        }
    }
}

fn retry(reason: Reason, detail: &str) -> Verdict {
    Verdict::Retry { fault: Fault::new(reason, detail), not_before: None }
}

fn misconfigured(detail: &str) -> Verdict {
    Verdict::Misconfigured(Fault::new(Reason::ProviderMisconfigured, detail))
}
