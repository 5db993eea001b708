//! Refuses a script that cannot be played, and says where.

use anyhow::{Context, ensure};

use super::{Action, Answer, Behaviour, Callbacks, Rule, Script};
use crate::{Provider, callbacks::loopback_url};

const MAX_RULES: usize = 1_000;
const MAX_STREAMS: u32 = 10_000;

impl Script {
    pub(crate) fn validate(&self) -> anyhow::Result<()> {
        for provider in Provider::ALL {
            let key = || format!("{provider:?}").to_lowercase();
            self.behaviour(provider).validate(provider).with_context(key)?;
        }
        self.oauth.answer.iter().try_for_each(Answer::validate).context("oauth.answer")?;
        self.wns_oauth.answer.iter().try_for_each(Answer::validate).context("wns_oauth.answer")
    }
}

/// Only the port of APNs and FCM controls its HTTP/2 frames.
fn scripts_frames(provider: Provider) -> bool {
    matches!(provider, Provider::Apns | Provider::Fcm)
}

impl Behaviour {
    fn validate(&self, provider: Provider) -> anyhow::Result<()> {
        ensure!(
            scripts_frames(provider) || (self.max_streams.is_none() && self.settings_delay_ms == 0),
            "max_streams and settings_delay_ms are for apns and fcm"
        );
        ensure!(
            self.max_streams.is_none_or(|max| max <= MAX_STREAMS),
            "max_streams must be at most {MAX_STREAMS}"
        );
        ensure!(self.rules.len() <= MAX_RULES, "there may be at most {MAX_RULES} rules");
        for (index, rule) in self.rules.iter().enumerate() {
            rule.validate(provider).with_context(|| format!("rules[{index}]"))?;
        }
        self.callbacks
            .iter()
            .try_for_each(|callbacks| callbacks.validate(provider))
            .context("callbacks")
    }
}

impl Rule {
    fn validate(&self, provider: Provider) -> anyhow::Result<()> {
        ensure!(self.every != Some(0), "every must be at least 1");
        match &self.action {
            Action::Answer(answer) => answer.validate()?,
            Action::Ignore | Action::Reset | Action::DropConnection => {}
            Action::HangUp => ensure!(
                !scripts_frames(provider) && provider != Provider::Webpush,
                "hang_up is not for apns, fcm or webpush"
            ),
            _ if !scripts_frames(provider) => {
                anyhow::bail!("refuse, silence_connection and go_away are for apns and fcm")
            }
            Action::GoAway { open, processed, .. } => {
                ensure!(processed <= open, "go_away: processed must be at most open");
            }
            Action::Refuse | Action::SilenceConnection => {}
        }
        Ok(())
    }
}

impl Answer {
    fn validate(&self) -> anyhow::Result<()> {
        ensure!((200..=599).contains(&self.status), "status must be from 200 to 599");
        self.parsed_headers().try_for_each(|header| header.map(drop)).context("headers")
    }
}

impl Callbacks {
    fn validate(&self, provider: Provider) -> anyhow::Result<()> {
        ensure!(
            Provider::WITH_CALLBACKS.contains(&provider),
            "only sns, smtp and twilio have them"
        );
        ensure!(self.fail_every != Some(0), "fail_every must be at least 1");
        ensure!(!(self.delivered && provider == Provider::Sns), "SNS reports only failures");
        ensure!(
            !self.raw || (self.url.is_none() && provider != Provider::Twilio),
            "raw is for events that go on a queue"
        );
        self.url.iter().try_for_each(|url| loopback_url(url).map(drop)).context("url")
    }
}
