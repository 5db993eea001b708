//! Puts a token in a tracked push for the app to report with, and marks the acceptances that a
//! `delivered` can follow.

use std::task::{Context, Poll};

use bellwire_schemas::{Acceptance, Digest, Fault, Lane, Message, Millis, Origin, Verdict};
use futures_util::{FutureExt, future::BoxFuture};

use crate::{
    links::Purpose,
    providers::{Addressee, Payload, Provider},
};

const TOKEN_KEY: &str = "bellwire_token";

pub struct Tracking {
    pub provider: Box<dyn Provider>,
    /// The provider itself reports every delivery.
    pub always: bool,
}

/// A user is in or out on all their devices and in every campaign, so samples can be compared.
fn is_sampled(Addressee { message, recipient, .. }: &Addressee) -> bool {
    message.track.includes(|| match &recipient.user {
        Some(user) => Digest::of_user(user),
        None => {
            let Origin { partition, offset, .. } = message.subject.origin;
            let place = [partition.into(), offset, recipient.seat.into()].map(u64::to_le_bytes);
            Digest::of_parts(&[place.as_flattened()])
        }
    })
}

impl Tracking {
    /// `None` also if the token leaves no room for the content, which matters more.
    fn with_token(&self, to: &Addressee) -> Option<(Message, Payload)> {
        if !to.channel.is_push() || !is_sampled(to) {
            return None;
        }
        let mut message = to.message.for_recipients(Vec::new());
        let token = to.links.seal(Purpose::Report, &to.reference());
        message.content.data.insert(TOKEN_KEY.into(), token);
        let payload = self.provider.prepare(&message).ok()?;
        Some((message, payload))
    }
}

impl Provider for Tracking {
    fn prepare(&self, message: &Message) -> Result<Payload, Fault> {
        self.provider.prepare(message)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.provider.poll_ready(cx, lane)
    }

    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let reply = match &self.with_token(to) {
            Some((message, own)) => self.provider.send(own, &Addressee { message, ..*to }, now),
            None if self.always => self.provider.send(payload, to, now),
            None => return self.provider.send(payload, to, now),
        }?;
        Ok(Box::pin(reply.map(|verdict| match verdict {
            Verdict::Accepted(it) => Verdict::Accepted(Acceptance { delivery_tracked: true, ..it }),
            other => other,
        })))
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.provider.poll_warm(cx)
    }
}
