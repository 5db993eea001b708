//! Windows Push Notification Services.

mod credentials;
mod payload;
mod reply;
mod settings;

use std::task::{Context, Poll, ready};

use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict, address::channel_uri};
use credentials::App;
use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;
pub(super) use payload::Notification;
pub use settings::WnsSettings;
use url::Url;

use super::{Addressee, Client, http1::Http1, renewal::Renewal, slots::Slots, unusable_address};

struct Wns {
    http: Http1,
    slots: Slots,
    tokens: Renewal<App>,
    /// Takes the place of each channel's own host.
    endpoint: Option<Url>,
}

impl Wns {
    fn url(&self, address: &str) -> Result<Url, Verdict> {
        let channel = channel_uri(address).map_err(unusable_address)?;
        let Some(mut url) = self.endpoint.clone() else { return Ok(channel) };
        url.set_path(&[url.path().trim_end_matches('/'), channel.path()].concat());
        url.set_query(channel.query());
        Ok(url)
    }
}

impl Client for Wns {
    type Payload = Notification;

    fn prepare(&self, message: &Message) -> Result<Notification, Fault> {
        Notification::new(message)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        ready!(self.tokens.poll_ready(cx))?;
        self.slots.poll_free(cx, lane)
    }

    fn send(
        &mut self,
        notification: &Notification,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let (url, bearer) = (self.url(to.address())?, self.tokens.current()?);
        let mut headers = notification.headers(to.seconds_left(now));
        headers.insert(AUTHORIZATION, bearer.credential.clone());
        let classify = move |reply: &_| reply::classify(reply, &bearer, now);
        Ok(self.slots.occupy(self.http.post(url, headers, notification.body.clone(), classify)))
    }

    fn poll_warm(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Verdict>> {
        self.tokens.poll_ready(cx)
    }
}
