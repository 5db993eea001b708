//! The settings of one sender in a Twilio account.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use base64::{Engine, prelude::BASE64_STANDARD};
use bellwire_schemas::{Channel, Secret, Span};
use http::{
    HeaderMap,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use serde::Deserialize;
use url::Url;

use super::Twilio;
use crate::providers::{
    Erased, Provider,
    bearer::secret_header,
    http::https_url,
    http1::{FORM, Http1},
    limits::Limits,
    probe,
    settings::Account,
    slots::Slots,
    sms::Sms,
};

/// Twilio limits an account's concurrent requests, and answers 429 beyond that.
const DEFAULT_CONNECTIONS: usize = 64;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TwilioSettings {
    pub account_sid: String,
    pub auth_token: Secret,
    /// A number, a short code, a sender id, or the SID of a messaging service.
    pub from: String,
    pub endpoint: Option<Url>,
    pub ca_file: Option<PathBuf>,
    pub timeout: Option<Span>,
    pub connections: Option<NonZeroUsize>,
}

impl TwilioSettings {
    fn client(&self) -> Result<Twilio> {
        let Self { account_sid, from, .. } = self;
        ensure!(is_sid("AC", account_sid), "`account_sid` is AC and 32 hexadecimal digits");
        ensure!(!from.trim().is_empty(), "`from` must not be empty");
        let mut url = https_url("endpoint", self.endpoint.as_ref(), "https://api.twilio.com")?;
        let base = url.path().trim_end_matches('/');
        url.set_path(&format!("{base}/2010-04-01/Accounts/{account_sid}/Messages.json"));
        let basic = BASE64_STANDARD.encode(format!("{account_sid}:{}", self.auth_token.expose()));
        let authorization = secret_header(format!("Basic {basic}"))?;
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        Ok(Twilio {
            http: Http1::new(self.ca_file.as_deref(), limits)?,
            slots: Slots::new(limits.connections),
            url,
            headers: HeaderMap::from_iter([(AUTHORIZATION, authorization), (CONTENT_TYPE, FORM)]),
            sender: (if is_sid("MG", from) { "MessagingServiceSid" } else { "From" }, from.clone()),
        })
    }
}

fn is_sid(prefix: &str, text: &str) -> bool {
    let is_hex = |digits: &str| digits.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.strip_prefix(prefix).is_some_and(|digits| digits.len() == 32 && is_hex(digits))
}

#[async_trait]
impl Account for TwilioSettings {
    fn channel(&self) -> Channel {
        Channel::Sms
    }

    fn files(&self) -> Vec<&PathBuf> {
        self.ca_file.iter().collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        Ok(Box::new(Erased(self.client()?)))
    }

    async fn check(&self) -> Result<String> {
        let client = self.client()?;
        let server = format!("Twilio at {}", client.url.authority());
        let nothing = Sms { text: String::new(), segments: 0 };
        let answer = probe(client, nothing, "").await.with_context(|| server.clone())?;
        Ok(format!("{server} takes the credentials ({answer} for a message to no number)"))
    }
}
