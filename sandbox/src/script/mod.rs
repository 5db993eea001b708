//! How the stand-ins behave. Rust callers and the control API use the same types.

mod player;

use std::collections::BTreeMap;

use anyhow::{Context, ensure};
use http::{HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};

pub(crate) use player::{Cue, Player};

use crate::Provider;

const MAX_RULES: usize = 1_000;
const MAX_STREAMS: u32 = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Script {
    pub apns: Behaviour,
    pub fcm: Behaviour,
    pub oauth: OAuth,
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
    /// Tried in order on each valid request that is within the rate limit; the first to fire acts.
    pub rules: Vec<Rule>,
}

/// Requests beyond the limit get the provider's 429.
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
    /// New connections get no reply to their TLS hello.
    Hang,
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
    Reset,
    /// RST_STREAM with REFUSED_STREAM: the request is safe to send again.
    Refuse,
    /// Closes the request's connection without a word.
    DropConnection,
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
    /// APNs's `reason`, FCM's `errorCode`, or OAuth's `error`.
    pub reason: Option<String>,
    /// FCM's `message`, or OAuth's `error_description`.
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
}

/// Google's token endpoint.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// The lifetime of the tokens issued. Default: 3,599.
    pub expires_in_s: Option<u32>,
    /// Given to every caller in place of a token.
    pub answer: Option<Answer>,
}

impl Script {
    /// A script for one provider, which leaves the others at their defaults.
    pub fn of(provider: Provider, behaviour: Behaviour) -> Self {
        match provider {
            Provider::Apns => Self { apns: behaviour, ..Self::default() },
            Provider::Fcm => Self { fcm: behaviour, ..Self::default() },
        }
    }

    pub(crate) fn behaviour(&self, provider: Provider) -> &Behaviour {
        match provider {
            Provider::Apns => &self.apns,
            Provider::Fcm => &self.fcm,
        }
    }

    pub(crate) fn validate(&self) -> anyhow::Result<()> {
        self.apns.validate().context("apns")?;
        self.fcm.validate().context("fcm")?;
        self.oauth.answer.iter().try_for_each(Answer::validate).context("oauth.answer")
    }
}

impl Behaviour {
    /// The default behaviour, with these rules.
    pub fn rules(rules: impl IntoIterator<Item = Rule>) -> Self {
        Self { rules: rules.into_iter().collect(), ..Self::default() }
    }

    fn validate(&self) -> anyhow::Result<()> {
        ensure!(
            self.max_streams.is_none_or(|max| max <= MAX_STREAMS),
            "max_streams must be at most {MAX_STREAMS}"
        );
        ensure!(self.rules.len() <= MAX_RULES, "there may be at most {MAX_RULES} rules");
        for (index, rule) in self.rules.iter().enumerate() {
            rule.validate().with_context(|| format!("rules[{index}]"))?;
        }
        Ok(())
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

    fn validate(&self) -> anyhow::Result<()> {
        ensure!(self.every != Some(0), "every must be at least 1");
        match &self.action {
            Action::Answer(answer) => answer.validate()?,
            Action::GoAway { open, processed, .. } => {
                ensure!(processed <= open, "go_away: processed must be at most open");
            }
            _ => {}
        }
        Ok(())
    }
}

impl Answer {
    pub fn new(status: u16, reason: impl Into<String>) -> Self {
        Self { status, reason: Some(reason.into()), ..Self::default() }
    }

    pub fn message(self, message: impl Into<String>) -> Self {
        Self { message: Some(message.into()), ..self }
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

    fn validate(&self) -> anyhow::Result<()> {
        ensure!((200..=599).contains(&self.status), "status must be from 200 to 599");
        self.parsed_headers().try_for_each(|header| header.map(drop)).context("headers")
    }
}

impl From<Answer> for Action {
    fn from(answer: Answer) -> Self {
        Self::Answer(answer)
    }
}
