//! Firebase Cloud Messaging, through its HTTP v1 API.

mod credentials;
mod payload;
mod reply;
mod settings;

use std::task::{Context, Poll, ready};

use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict};
use credentials::ServiceAccount;
use futures_util::{FutureExt, future::BoxFuture};
use http::{
    HeaderMap, HeaderValue,
    header::{AUTHORIZATION, CONTENT_TYPE},
    uri::PathAndQuery,
};
pub(super) use payload::Template;
pub use settings::FcmSettings;

use super::{Addressee, Client, http2::Pool, renewal::Renewal};

struct Fcm {
    pool: Pool,
    path: PathAndQuery,
    tokens: Renewal<ServiceAccount>,
}

impl Client for Fcm {
    type Payload = Template;

    fn prepare(&self, message: &Message) -> Result<Template, Fault> {
        Template::new(message)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        // Both are polled, so that a cold start connects while it waits for its token.
        let stream = self.pool.poll_ready(cx, lane);
        ready!(self.tokens.poll_ready(cx))?;
        stream
    }

    fn send(
        &mut self,
        template: &Template,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let bearer = self.tokens.current()?;
        let mut headers = HeaderMap::with_capacity(2);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(AUTHORIZATION, bearer.credential.clone());
        let reply =
            self.pool.stream()?.post(self.path.clone(), headers, template.fill(to.address(), now));
        Ok(Box::pin(reply.map(move |reply| reply::classify(reply, &bearer, now))))
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        let connections = self.pool.poll_warm(cx);
        ready!(self.tokens.poll_ready(cx))?;
        connections
    }
}
