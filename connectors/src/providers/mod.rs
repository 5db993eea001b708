//! Providers: each turns a message into a request, and the reply into a [`Verdict`].

pub mod apns;
pub mod fcm;
mod settings;

use std::{
    any::Any,
    task::{Context, Poll},
};

use bellwire_schemas::{Fault, Lane, Message, Millis, Recipient, Verdict};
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

    /// Puts the request on the wire; call it straight after [`Self::poll_ready`] succeeds. The
    /// future always ends within the provider's timeout.
    fn send(
        &mut self,
        payload: &Payload,
        recipient: &Recipient,
        now: Millis,
    ) -> BoxFuture<'static, Verdict>;

    /// Opens connections and fetches credentials ahead of a burst.
    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>>;
}
