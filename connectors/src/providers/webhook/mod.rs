//! Any HTTP service, such as a local SMS gateway or a chat, signed as Standard Webhooks.

mod settings;
mod signature;
mod template;

use std::{
    task::{Context, Poll},
    time::Duration,
};

use bellwire_schemas::{Acceptance, Channel, Fault, Lane, Message, Millis, Name, Reason, Verdict};
use futures_util::future::BoxFuture;
use http::HeaderMap;
use serde_json::Value;
pub use settings::WebhookSettings;
pub(crate) use signature::Signer;
pub use template::Format;
use template::{Template, Variables};
use url::Url;

use super::{
    Addressee, Client, dead,
    http1::{Http1, Reply},
    misconfigured, refused,
    slots::Slots,
    sms::Sms,
    suspect,
};

const THROTTLE_WAIT: Duration = Duration::from_secs(5);
const LONGEST_ID: usize = 128;

struct Webhook {
    http: Http1,
    slots: Slots,
    url: Url,
    channel: Channel,
    headers: HeaderMap,
    template: Template,
    signer: Signer,
    dead_status: Option<u16>,
}

struct Payload {
    variables: Variables,
    segments: Option<u16>,
}

impl Client for Webhook {
    type Payload = Payload;

    fn prepare(&self, message: &Message) -> Result<Payload, Fault> {
        let sms = (self.channel == Channel::Sms).then(|| Sms::new(&message.content)).transpose()?;
        Ok(Payload { variables: Variables::of(message), segments: sms.map(|it| it.segments) })
    }

    fn poll_ready(&mut self, cx: &mut Context<'_>, lane: Lane) -> Poll<Result<(), Verdict>> {
        self.slots.poll_free(cx, lane)
    }

    fn send(
        &mut self,
        payload: &Payload,
        to: &Addressee,
        now: Millis,
    ) -> Result<BoxFuture<'static, Verdict>, Verdict> {
        let body = self.template.render(&payload.variables, to, now).map_err(Verdict::Refused)?;
        let mut headers = self.headers.clone();
        self.signer.sign(&mut headers, &format!("msg_{}", to.delivery_id()), now, &body);
        let (segments, dead_status) = (payload.segments, self.dead_status);
        let tracked = self.template.wants_callback && to.links.public("").is_some();
        let classify = move |reply: &_| classify(reply, segments, tracked, dead_status);
        Ok(self.slots.occupy(self.http.post(self.url.clone(), headers, body.into(), classify)))
    }
}

fn classify(
    reply: &Reply,
    segments: Option<u16>,
    delivery_tracked: bool,
    dead_status: Option<u16>,
) -> Verdict {
    let code = || reply.status_in_words();
    match reply.status.as_u16() {
        200..300 => Verdict::Accepted(Acceptance {
            provider_id: id_in(&reply.body).filter(|id| id.len() <= LONGEST_ID),
            segments,
            delivery_tracked,
        }),
        status if Some(status) == dead_status => dead(&code()),
        // It may mean the address or, as in Standard Webhooks, the endpoint.
        410 => suspect(&code()),
        400 | 409 | 422 => refused(Reason::BadPayload, &code()),
        413 => refused(Reason::PayloadTooLarge, &code()),
        429 => reply.throttle(&code(), THROTTLE_WAIT),
        408 | 425 | 500.. => reply.retry(Reason::ProviderError, &code()),
        _ => misconfigured(&code()),
    }
}

fn id_in(body: &[u8]) -> Option<Name> {
    match serde_json::from_slice::<Value>(body).ok()?.get("id")? {
        Value::String(id) => Some(id.into()),
        Value::Number(id) => Some(id.to_string().into()),
        _ => None,
    }
}
