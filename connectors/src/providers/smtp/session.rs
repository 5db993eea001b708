//! One connection, and the exchange of one mail on it.

use std::time::Duration;

use bellwire_schemas::{Reason, Verdict};
use lettre::transport::smtp::{
    Error,
    client::AsyncSmtpConnection,
    commands::{Data, Mail as MailFrom, Rcpt, Rset},
    extension::{Extension, MailParameter},
    response::Response,
};
use tokio::time::{Instant, timeout_at};

use super::{
    mail::Mail,
    reply::{self, Refusal, Stage},
};
use crate::providers::{retry, unusable_address};

/// A middlebox may forget an older connection without telling either end.
const STALE_AFTER: Duration = Duration::from_secs(30);
/// A server may have given up on a connection that has waited this long.
const A_WHILE: Duration = Duration::from_secs(1);

pub struct Session {
    connection: AsyncSmtpConnection,
    idle_since: Instant,
    used: bool,
}

impl Session {
    pub fn new(connection: AsyncSmtpConnection) -> Self {
        Self { connection, idle_since: Instant::now(), used: false }
    }

    pub fn is_stale(&self) -> bool {
        self.idle_since.elapsed() > STALE_AFTER
    }

    pub fn has_waited(&self) -> bool {
        self.idle_since.elapsed() > A_WHILE
    }

    pub fn is_encrypted(&self) -> bool {
        self.connection.is_encrypted()
    }

    /// Gives the session back if it can carry another mail.
    pub async fn deliver(mut self, mail: &Mail, timeout: Duration) -> (Verdict, Option<Self>) {
        let offers = |extension| self.connection.server_info().supports_feature(extension);
        if mail.needs_utf8() && !offers(Extension::SmtpUtfEight) {
            return (unusable_address("the relay takes only ASCII addresses"), Some(self));
        }
        let (deadline, was_kept) = (Instant::now() + timeout, self.used || self.has_waited());
        let mut stage = Stage::Sender;
        let (verdict, in_step) = match timeout_at(deadline, self.exchange(mail, &mut stage)).await {
            Ok(Ok(Some(response))) => (reply::accepted(&response), true),
            Ok(Ok(None)) => (retry(Reason::ProviderError, "a reply was out of turn"), false),
            Ok(Err(error)) => match Refusal::of(&error) {
                // Before the content is sent nothing can have been delivered, so this is no repeat.
                Some(refusal) if was_kept && stage == Stage::Sender && refusal.is_goodbye() => {
                    (Verdict::Resend, false)
                }
                None if was_kept && stage < Stage::Content => (Verdict::Resend, false),
                Some(refusal) => {
                    (refusal.verdict(stage), !refusal.is_goodbye() && self.reset(deadline).await)
                }
                None => (retry(Reason::ProviderUnreachable, "the connection was lost"), false),
            },
            Err(_) => (retry(Reason::Timeout, "no reply"), false),
        };
        (verdict, in_step.then(|| Self { idle_since: Instant::now(), used: true, ..self }))
    }

    /// lettre's own `send` does not say which command failed, and hangs up after any refusal.
    /// `None` is a positive reply of the wrong kind.
    async fn exchange(
        &mut self,
        mail: &Mail,
        stage: &mut Stage,
    ) -> Result<Option<Response>, Error> {
        let connection = &mut self.connection;
        let options = Vec::from_iter(mail.needs_utf8().then_some(MailParameter::SmtpUtfEight));
        connection.command(MailFrom::new(Some(mail.from.clone()), options)).await?;
        *stage = Stage::Recipient;
        connection.command(Rcpt::new(mail.to.clone(), Vec::new())).await?;
        *stage = Stage::Data;
        if !connection.command(Data).await?.has_code(354) {
            return Ok(None);
        }
        *stage = Stage::Content;
        Ok(Some(connection.message(&mail.bytes).await?).filter(|it| u16::from(it.code()) < 300))
    }

    async fn reset(&mut self, deadline: Instant) -> bool {
        matches!(timeout_at(deadline, self.connection.command(Rset)).await, Ok(Ok(_)))
    }

    pub async fn quit(mut self, timeout: Duration) {
        let _ = tokio::time::timeout(timeout, self.connection.quit()).await;
    }
}
