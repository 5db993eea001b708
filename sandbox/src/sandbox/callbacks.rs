//! Callbacks on demand. Each is built first, so that a test can send it late, twice or altered.

use anyhow::Context;

use super::Sandbox;
use crate::{Callback, Envelope, callbacks};

impl Sandbox {
    /// Twilio's report on the message `sid`, signed for `url`.
    pub fn twilio_status(
        &self,
        url: &str,
        sid: &str,
        to: &str,
        status: &str,
        error_code: Option<&str>,
    ) -> Callback {
        self.state.stand_ins.twilio.status(url, sid, to, status, error_code)
    }

    /// A text such as `STOP`, from a person to the account's number, signed for `url`.
    pub fn twilio_inbound(&self, url: &str, from: &str, text: &str) -> Callback {
        self.state.stand_ins.twilio.inbound(url, self.state.next_serial(), from, text)
    }

    /// Signs the envelope, under a new `MessageId`.
    pub fn sns_callback(&self, url: &str, envelope: &Envelope) -> anyhow::Result<Callback> {
        self.state.stand_ins.sns.callback(url, envelope, self.state.next_serial())
    }

    /// Puts text on a queue, such as the `body` of an [`sns_callback`](Self::sns_callback).
    pub fn enqueue(&self, queue_url: &str, body: impl Into<String>) -> anyhow::Result<()> {
        self.state.enqueue(queue_url, body.into())
    }

    /// Ends the visibility timeout of every message that was received and not deleted.
    pub fn redeliver_queued(&self) {
        self.state.stand_ins.sqs.redeliver();
    }

    /// Posts once, to an `http` URL on loopback, and gives the reply's status. It blocks until then.
    pub fn post(&self, callback: &Callback) -> anyhow::Result<u16> {
        let (reply, replied) = std::sync::mpsc::channel();
        let (client, callback) = (self.server.client.clone(), callback.clone());
        self.server
            .runtime
            .spawn(async move { reply.send(callbacks::post(&client, &callback).await) });
        replied.recv()?.context("cannot post the callback")
    }
}
