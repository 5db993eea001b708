//! Apple Push Notification service.

mod credentials;
mod payload;
mod reply;
mod settings;

use std::{
    sync::Arc,
    task::{Context, Poll},
};

use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict};
use bytes::Bytes;
use credentials::Tokens;
use futures_util::{FutureExt, future::BoxFuture};
use http::{HeaderValue, header::AUTHORIZATION, uri::PathAndQuery};
pub(super) use payload::Notification;
use reply::Sent;
pub use settings::{ApnsSettings, Environment};

use super::{Addressee, Client, bearer::Bearer, http2::Pool, unusable_address};

struct Apns {
    /// Each connection remembers the token that it last presented.
    pool: Pool<Option<Arc<Bearer>>>,
    topic: HeaderValue,
    /// None with a certificate.
    tokens: Option<Tokens>,
}

impl Apns {
    fn path(&self, device: &str) -> Option<PathAndQuery> {
        let is_hex = device.bytes().fold(true, |all, byte| all & byte.is_ascii_hexdigit());
        let path = [&self.pool.endpoint().base_path, "/3/device/", device].concat();
        PathAndQuery::from_maybe_shared(Bytes::from(path)).ok().filter(|_| is_hex)
    }
}

impl Client for Apns {
    type Payload = Notification;

    fn prepare(&self, message: &Message) -> Result<Notification, Fault> {
        Notification::new(message, Some(&self.topic))
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.pool.poll_ready(cx, lane)
    }

    fn send(
        &mut self,
        notification: &Notification,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let path = self
            .path(to.address())
            .ok_or_else(|| unusable_address("the token is not hexadecimal"))?;
        let stream = self.pool.stream()?;
        let mut headers = notification.headers();
        headers.entry(&payload::TOPIC).or_insert_with(|| self.topic.clone());
        let bearer = self.tokens.as_mut().map(|it| it.present(stream.state, now)).transpose()?;
        if let Some(bearer) = &bearer {
            headers.insert(AUTHORIZATION, bearer.credential.clone());
        }
        let sent = Sent { at: now, bearer, callers_topic: notification.has_callers_topic() };
        let reply = stream.post(path, headers, notification.body.clone());
        Ok(Box::pin(reply.map(move |reply| match reply {
            Ok(reply) => sent.classify(&reply),
            Err(verdict) => verdict,
        })))
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.pool.poll_warm(cx)
    }
}
