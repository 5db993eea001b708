//! How the stand-ins behave. Rust callers and the control API use the same types.

mod callbacks;
mod player;
mod validation;

use std::collections::BTreeMap;

use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

pub use callbacks::Callbacks;
pub(crate) use player::{Cue, Player};

use crate::Provider;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    pub apns: Behaviour,
    pub fcm: Behaviour,
    pub sns: Behaviour,
    pub sqs: Behaviour,
    pub wns: Behaviour,
    pub smtp: Behaviour,
    pub twilio: Behaviour,
    pub webpush: Behaviour,
    pub webhook: Behaviour,
    /// Google's token endpoint.
    pub oauth: OAuth,
    /// Microsoft's two.
    pub wns_oauth: OAuth,
}

/// One provider's behaviour. The default answers every valid request at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Behaviour {
    pub latency_ms: u32,
    pub rate_limit: Option<RateLimit>,
    /// Open streams per connection; further ones get REFUSED_STREAM. Default: APNs 1,000, FCM 100.
    pub max_streams: Option<u32>,
    /// A new connection says nothing for this long, then holds what it was sent meanwhile to its stream limit.
    pub settings_delay_ms: u32,
    pub fault: Option<Fault>,
    /// Refuses the right credentials too.
    pub credentials: Option<Credentials>,
    /// For SNS, SMTP and Twilio. Without it they call nobody.
    pub callbacks: Option<Callbacks>,
    /// Tried in order on each valid request that is within the rate limit; the first to fire acts.
    pub rules: Vec<Rule>,
}

/// Requests beyond the limit get the provider's throttling error.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RateLimit {
    pub per_second: u32,
    /// How many may come at once. Default: `per_second`.
    pub burst: Option<u32>,
    pub retry_after_s: Option<u32>,
}

/// What happens to connections for as long as the script is in force.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// Open connections are dropped, and new ones are closed before TLS.
    Down,
    /// New connections get a fatal TLS alert.
    FailTls,
    /// New connections get no reply to their TLS hello, or no SMTP greeting. Except at APNs and FCM, requests on
    /// open connections get no reply either.
    Hang,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Credentials {
    Expired,
    Revoked,
}

/// The SMTP command that an answer refuses.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    #[default]
    Rcpt,
    /// After the message's last line.
    Data,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    /// Matches this address only. With neither this nor `prefix`, every request matches.
    pub address: Option<String>,
    pub prefix: Option<String>,
    /// Lets this many matches pass first.
    #[serde(default)]
    pub after: u64,
    /// Fires on every nth match. Default: each.
    pub every: Option<u64>,
    /// Fires this many times. Default: for ever.
    pub times: Option<u64>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Action {
    Answer(Answer),
    /// Never answers. The stream holds its slot until the client resets it.
    Ignore,
    /// RST_STREAM with INTERNAL_ERROR: the client cannot know whether the request was processed.
    /// HTTP/1.1 and SMTP close the connection.
    Reset,
    /// RST_STREAM with REFUSED_STREAM: the request is safe to send again.
    Refuse,
    /// Closes the request's connection without a word.
    DropConnection,
    /// Replies as usual, then closes the connection. For HTTP/1.1 and SMTP.
    HangUp,
    /// From this request on, its connection answers pings but no new stream.
    SilenceConnection,
    /// Holds this request and the next ones on its connection until there are `open` of them, or `wait_ms`
    /// (default 2,000) has passed. Then sends GOAWAY, and processes only the first `processed`.
    GoAway {
        open: u32,
        processed: u32,
        wait_ms: Option<u32>,
    },
}

/// A reply in the provider's own error format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Answer {
    pub status: u16,
    /// The provider's code for the error: `Unregistered`, `EndpointDisabled`, `21610`, `5.1.1`.
    pub reason: Option<String>,
    /// The error in words.
    pub message: Option<String>,
    /// The field that FCM names in `fieldViolations`.
    pub field: Option<String>,
    pub retry_after_s: Option<u32>,
    /// When APNs learnt that the token was dead. Default for a 410: now.
    pub timestamp_ms: Option<i64>,
    /// Sent in place of the provider's error body.
    pub body: Option<String>,
    #[serde(default)]
    pub headers: BTreeMap<String, String>,
    #[serde(default)]
    pub stage: Stage,
}

/// A token endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// The lifetime of the tokens issued. Default: about an hour at Google, and a day at Microsoft.
    pub expires_in_s: Option<u32>,
    /// Given to every caller in place of a token.
    pub answer: Option<Answer>,
}

impl Script {
    /// A script for one provider, which leaves the others at their defaults.
    pub fn of(provider: Provider, behaviour: Behaviour) -> Self {
        Self::default().and(provider, behaviour)
    }

    /// Sets one more provider's behaviour.
    pub fn and(mut self, provider: Provider, behaviour: Behaviour) -> Self {
        let Self { apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook, .. } = &mut self;
        *[apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook][provider as usize] = behaviour;
        self
    }

    pub(crate) fn behaviour(&self, provider: Provider) -> &Behaviour {
        let Self { apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook, .. } = self;
        [apns, fcm, sns, sqs, wns, smtp, twilio, webpush, webhook][provider as usize]
    }
}

impl Behaviour {
    /// The default behaviour, with these rules.
    pub fn rules(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { rules: rules.into_iter().collect(), ..Self::default() }
    }
}

impl Rule {
    /// A rule that fires on every request, for ever, until the methods below narrow it.
    pub fn new(action: impl Into<Action>) -> Self {
        Self {
            address: None,
            prefix: None,
            after: 0,
            every: None,
            times: None,
            action: action.into(),
        }
    }

    pub fn address(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: Some(prefix.into()), ..self }
    }

    pub fn after(self, matches: u64) -> Self {
        Self { after: matches, ..self }
    }

    pub fn every(self, nth: u64) -> Self {
        Self { every: Some(nth), ..self }
    }

    pub fn times(self, times: u64) -> Self {
        Self { times: Some(times), ..self }
    }
}

impl Answer {
    pub fn new(status: u16, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()), ..Self::default() }
    }

    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
    }

    /// For providers whose errors have no code.
    pub(crate) fn worded(status: u16, message: impl Into<String>) -> Self {
        Self { status, ..Self::default() }.message(message)
    }

    /// Puts this answer's status, headers and raw body over a reply that a provider has worded.
    pub(crate) fn apply(&self, reply: &mut http::Response<bytes::Bytes>) {
        *reply.status_mut() =
            self.status.try_into().expect("a script is validated before it plays");
        if let Some(body) = &self.body {
            *reply.body_mut() = body.clone().into();
        }
        reply
            .headers_mut()
            .extend(self.retry_after_s.map(|seconds| (http::header::RETRY_AFTER, seconds.into())));
        reply.headers_mut().extend(self.parsed_headers().flatten());
    }

    fn parsed_headers(&self) -> impl Iterator<Item = anyhow::Result<(HeaderName, HeaderValue)>> {
        self.headers.iter().map(|(name, value)| Ok((name.parse()?, value.parse()?)))
    }
}

impl From<Answer> for Action {
    fn from(answer: Answer) -> Self {
        Self::Answer(answer)
    }
}
