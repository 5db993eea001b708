//! Web Push (RFC 8030), straight to each browser's push service.

mod encryption;
mod payload;
mod reply;
mod settings;
mod vapid;

use std::task::{Context, Poll};

use bellwire_schemas::{
    Fault, Lane, Message, Millis, Verdict,
    address::{Subscription, is_under},
};
use futures_util::future::BoxFuture;
use http::header::AUTHORIZATION;
use payload::Notification;
pub use settings::WebpushSettings;
use url::{Origin, Url};
use vapid::Vapid;

use super::{Addressee, Client, http1::Http1, slots::Slots, suspect, unusable_address};

/// Those of Chrome and its relatives, Firefox, Safari and Edge.
const PUSH_SERVICES: [&str; 4] =
    ["fcm.googleapis.com", "push.services.mozilla.com", "push.apple.com", "notify.windows.com"];

struct Webpush {
    http: Http1,
    slots: Slots,
    vapid: Vapid,
    extra_origins: Vec<Origin>,
}

/// Anybody's browser can name an endpoint, so only push services are ever contacted.
fn is_allowed(endpoint: &Url, extra_origins: &[Origin]) -> bool {
    PUSH_SERVICES.iter().any(|domain| is_under(endpoint, domain))
        || extra_origins.contains(&endpoint.origin())
}

impl Client for Webpush {
    type Payload = Notification;

    fn prepare(&self, message: &Message) -> Result<Notification, Fault> {
        Notification::new(message)
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.slots.poll_free(cx, lane)
    }

    fn send(
        &mut self,
        notification: &Notification,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let subscription = Subscription::parse(to.address()).map_err(unusable_address)?;
        if !is_allowed(&subscription.endpoint, &self.extra_origins) {
            return Err(suspect("the endpoint is not at a known push service or in `origins`"));
        }
        let body = encryption::encrypt(&notification.plaintext, &subscription)
            .map_err(|_| unusable_address("`p256dh` is not a point on the curve"))?;
        let token = self.vapid.token(subscription.endpoint.origin(), now)?;
        let mut headers = notification.headers(to.seconds_left(now));
        headers.insert(AUTHORIZATION, token.credential.header.clone());
        let classify = move |reply: &_| reply::classify(reply, &token, now);
        Ok(self.slots.occupy(self.http.post(subscription.endpoint, headers, body.into(), classify)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_push_services_and_configured_origins_are_allowed() {
        let extra = [Url::parse("https://push.example:8443/any").unwrap().origin()];
        let cases = [
            ("https://fcm.googleapis.com/fcm/send/a", true),
            ("https://updates.push.services.mozilla.com/wpush/v2/a", true),
            ("https://web.push.apple.com/a", true),
            ("https://wns2-par02p.notify.windows.com/w/?token=a", true),
            ("https://push.example:8443/a", true),
            ("https://push.example/a", false),
            ("https://storage.googleapis.com/a", false),
            ("https://fcm.googleapis.com:8443/a", false),
            ("https://fcm.googleapis.com.example/a", false),
            ("https://127.0.0.1/a", false),
        ];
        for (endpoint, allowed) in cases {
            assert_eq!(is_allowed(&endpoint.parse().unwrap(), &extra), allowed, "{endpoint}");
        }
    }
}
