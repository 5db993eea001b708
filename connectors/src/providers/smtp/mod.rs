//! Email through an SMTP relay.

mod dkim;
mod headers;
mod mail;
mod pool;
mod relay;
mod reply;
mod session;
mod settings;

use std::task::{Context, Poll};

use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict};
use futures_util::future::BoxFuture;
use mail::{Author, Draft};
use pool::Pool;
pub use settings::SmtpSettings;

use super::{Addressee, Client};

struct Smtp {
    pool: Pool,
    author: Author,
}

impl Client for Smtp {
    type Payload = Draft;

    fn prepare(&self, message: &Message) -> Result<Draft, Fault> {
        self.author.draft(&message.content)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.pool.poll_ready(cx, lane)
    }

    fn send(
        &mut self,
        draft: &Draft,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        self.pool.send(self.author.address(draft, to, now)?)
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        // Relays drop idle connections within seconds, so opening them all would gain nothing.
        self.pool.poll_ready(cx, Lane::Urgent)
    }
}
