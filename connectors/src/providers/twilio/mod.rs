//! SMS through Twilio's Messages API.

mod reply;
mod settings;

use std::task::{Context, Poll};

use bellwire_schemas::{Fault, Lane, Message, Millis, Verdict};
use futures_util::future::BoxFuture;
use http::HeaderMap;
pub use settings::TwilioSettings;
use url::{Url, form_urlencoded::Serializer};

use super::{Addressee, Client, http1::Http1, slots::Slots, sms::Sms};

const LONGEST_VALIDITY_SECONDS: u64 = 36_000;

struct Twilio {
    http: Http1,
    slots: Slots,
    url: Url,
    headers: HeaderMap,
    /// The form field that names the sender, and its value.
    sender: (&'static str, String),
}

impl Client for Twilio {
    type Payload = Sms;

    fn prepare(&self, message: &Message) -> Result<Sms, Fault> {
        Sms::new(&message.content)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.slots.poll_free(cx, lane)
    }

    fn send(
        &mut self,
        sms: &Sms,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let validity = to.seconds_left(now).min(LONGEST_VALIDITY_SECONDS);
        let callback = to.links.callback(&to.reference());
        let (segments, tracked) = (sms.segments, callback.is_some());
        let form = Serializer::new(String::new())
            .append_pair("To", to.address())
            .append_pair(self.sender.0, &self.sender.1)
            .append_pair("Body", &sms.text)
            .append_pair("ValidityPeriod", &validity.to_string())
            .extend_pairs(callback.map(|url| ("StatusCallback", url)))
            .finish();
        let classify = move |reply: &_| reply::classify(reply, segments, tracked);
        let (url, headers) = (self.url.clone(), self.headers.clone());
        Ok(self.slots.occupy(self.http.post(url, headers, form.into(), classify)))
    }
}
