//! The settings of one sender at one relay.

use std::{num::NonZeroUsize, path::PathBuf};

use anyhow::{Context, Result, bail};
use async_trait::async_trait;
use bellwire_schemas::{Channel, Secret, Span};
use lettre::message::Mailbox;
use serde::Deserialize;

use super::{Smtp, dkim::Dkim, mail::Author, pool::Pool, relay::Relay};
use crate::providers::{Erased, Provider, in_words, limits::Limits, settings::Account};

/// At 50 ms a mail, room for 4,600 bulk mails a second.
const DEFAULT_CONNECTIONS: usize = 256;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SmtpSettings {
    /// In lettre's form, which includes the password.
    #[serde(alias = "endpoint")]
    pub url: Secret,
    /// Such as `Example <hello@example.com>`.
    pub from: String,
    /// An RSA or Ed25519 private key in PEM, which goes with `dkim_selector`.
    pub dkim_key_file: Option<PathBuf>,
    pub dkim_selector: Option<String>,
    /// By default, the domain of `from`.
    pub dkim_domain: Option<String>,
    pub ca_file: Option<PathBuf>,
    /// For one mail, and for opening a session.
    pub timeout: Option<Span>,
    pub connections: Option<NonZeroUsize>,
}

impl SmtpSettings {
    fn parts(&self) -> Result<(Author, Relay, Limits)> {
        let from = (self.from.parse::<Mailbox>().ok())
            .filter(|from| from.email.domain().is_ascii() && !self.from.contains(char::is_control))
            .context("`from` must look like Example <hello@example.com>, with an ASCII domain")?;
        let dkim = match (&self.dkim_key_file, &self.dkim_selector, self.dkim_domain.as_deref()) {
            (Some(file), Some(selector), domain) => {
                Some(Dkim::new(file, selector, domain.unwrap_or(from.email.domain()))?)
            }
            (None, None, None) => None,
            _ => bail!("DKIM needs both `dkim_key_file` and `dkim_selector`"),
        };
        let limits = Limits::new(self.timeout, self.connections, DEFAULT_CONNECTIONS)?;
        let relay = Relay::new(self.url.expose(), self.ca_file.as_deref(), limits.timeout)?;
        Ok((Author { from, dkim }, relay, limits))
    }
}

#[async_trait]
impl Account for SmtpSettings {
    fn channel(&self) -> Channel {
        Channel::Email
    }

    fn files(&self) -> Vec<&PathBuf> {
        self.dkim_key_file.iter().chain(&self.ca_file).collect()
    }

    fn open(&self) -> Result<Box<dyn Provider>> {
        let (author, relay, limits) = self.parts()?;
        Ok(Box::new(Erased(Smtp { pool: Pool::new(relay, limits.connections), author })))
    }

    async fn check(&self) -> Result<String> {
        let (author, relay, limits) = self.parts()?;
        let server = format!("the relay at {}:{}", relay.host, relay.port);
        let session = relay.connect().await.map_err(in_words).with_context(|| server.clone())?;
        let tls = if session.is_encrypted() { "with" } else { "without" };
        session.quit(limits.timeout).await;
        let login = relay.credentials.map_or("", |_| " and takes the password");
        let dkim = author.dkim.map_or("mail is not signed".into(), |dkim| {
            format!("the DKIM key must be published at {}", dkim.record_name)
        });
        Ok(format!("{server} answers {tls} TLS{login}; {dkim}"))
    }
}
