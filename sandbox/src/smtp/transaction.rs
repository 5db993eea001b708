//! One mail's MAIL, RCPT and DATA. The script is asked about each recipient, and each is recorded apart.

use bytes::Bytes;
use http::{HeaderValue, Response, request::Parts};
use tokio::io::{AsyncRead, AsyncWrite};

use super::{
    dialogue::{Dialogue, Next},
    message,
};
use crate::{
    Action, Answer, Outcome,
    Provider::Smtp,
    Stage,
    handling::Checked,
    provider::{Findings, Session},
    state::now_us,
};

const MAX_RECIPIENTS: usize = 50;
/// It and its subdomains are the verified senders.
const SENDER_DOMAIN: &str = "example.com";

pub(super) struct Transaction {
    sender: String,
    allows_utf8: bool,
    recipients: Vec<String>,
    /// The first that a rule left for the end of the mail.
    action: Option<Box<Action>>,
}

/// The address and the parameters in an argument such as `FROM:<a@example.com> SMTPUTF8`.
fn read_path<'a>(argument: &'a str, keyword: &str) -> Option<(&'a str, &'a str)> {
    let (given, path) = argument.split_once(":<")?;
    path.rsplit_once('>').filter(|_| given.eq_ignore_ascii_case(keyword))
}

/// The domain of a well-formed address.
fn domain(address: &str, allows_utf8: bool) -> Option<&str> {
    let (local, domain) = address.rsplit_once('@')?;
    let is_bare = |part: &str| !part.is_empty() && !part.contains([' ', '<', '>', '@', ',']);
    let is_valid = (is_bare(local) || local.starts_with('"'))
        && is_bare(domain)
        && address.len() <= 254
        && !address.contains(char::is_control)
        && (allows_utf8 || address.is_ascii());
    is_valid.then_some(domain)
}

fn empty_head() -> Parts {
    http::Request::new(()).into_parts().0
}

impl<Io: AsyncRead + AsyncWrite + Unpin> Dialogue<'_, Io> {
    pub fn mail(&mut self, argument: &str) -> Next {
        if !self.is_authenticated {
            return self.refuse_early(530, "5.7.0", "Authentication required");
        }
        if self.transaction.is_some() {
            return self.say(503, "5.5.1 Nested MAIL command");
        }
        let (sender, parameters) = read_path(argument, "FROM").unwrap_or_default();
        let allows_utf8 = parameters.split(' ').any(|name| name.eq_ignore_ascii_case("SMTPUTF8"));
        let Some(domain) = domain(sender, allows_utf8).map(str::to_ascii_lowercase) else {
            return self.refuse_early(501, "5.1.7", "Bad sender address syntax");
        };
        if !domain
            .strip_suffix(SENDER_DOMAIN)
            .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        {
            return self.refuse(
                "",
                &Answer::worded(554, "Message rejected: Email address is not verified."),
            );
        }
        self.transaction = Some(Transaction {
            sender: sender.into(),
            allows_utf8,
            recipients: Vec::new(),
            action: None,
        });
        self.say(250, "Ok")
    }

    pub async fn recipient(&mut self, argument: &str) -> Next {
        let Some(transaction) = &mut self.transaction else {
            return self.say(503, "5.5.1 Need MAIL command");
        };
        let (address, _) = read_path(argument, "TO").unwrap_or_default();
        if domain(address, transaction.allows_utf8).is_none() {
            return self.refuse(
                address,
                &Answer::new(501, "5.1.3").message("Bad recipient address syntax"),
            );
        }
        if transaction.recipients.len() >= MAX_RECIPIENTS {
            return self.refuse(address, &Answer::new(452, "4.5.3").message("Too many recipients"));
        }
        let action = self.state.decide(Smtp, address, now_us());
        let next = match action.as_deref() {
            Some(Action::Answer(answer)) if answer.stage == Stage::Rcpt => {
                self.refuse(address, answer)
            }
            Some(Action::HangUp) if let Some(dead) = self.state.if_dead(Smtp, address) => {
                self.refuse(address, &dead);
                Next::Close
            }
            _ => {
                transaction.recipients.push(address.into());
                transaction.action = transaction.action.take().or(action);
                return self.say(250, "Ok");
            }
        };
        self.state.desk(Smtp).delay().await;
        next
    }

    pub async fn data(&mut self) -> anyhow::Result<Next> {
        let Some(transaction) = self.transaction.take_if(|mail| !mail.recipients.is_empty()) else {
            return Ok(self.say(503, "5.5.1 Need RCPT command"));
        };
        self.say(354, "End data with <CR><LF>.<CR><LF>");
        let (mail, framing) = message::read(&mut self.wire).await?;
        let mut head = empty_head();
        let parsing = message::read_fields(&mail, transaction.allows_utf8, &mut head.headers);
        head.headers.insert("return-path", HeaderValue::from_bytes(transaction.sender.as_bytes())?);
        let request = self.state.request(head, mail.into(), now_us());
        let (checked, refusal) = self.state.check(
            Smtp,
            request,
            &mut Session { id: self.connection, ..Session::default() },
        );

        let refusal = framing.and(parsing).err().or(refusal);
        let action = refusal
            .map(|answer| Action::Answer(*answer))
            .or(transaction.action.map(|action| *action));
        let (outcome, reply) = match &action {
            None | Some(Action::HangUp) => {
                (Outcome::Answered, Some(self.state.reply(&checked, None)))
            }
            Some(Action::Answer(answer)) => {
                (Outcome::Answered, Some(self.state.reply(&checked, Some(answer))))
            }
            Some(Action::Ignore) => (Outcome::Ignored, None),
            Some(Action::Reset) => (Outcome::Reset, None),
            Some(_) => (Outcome::Dropped, None),
        };
        for address in transaction.recipients {
            let findings = Findings { address, ..Findings::default() };
            self.state.record(
                Checked { request: checked.request.clone(), findings, ..checked },
                outcome,
                reply.as_ref(),
            );
        }
        let Some(reply) = reply else {
            if outcome == Outcome::Ignored {
                // Says nothing more, until the client gives up.
                while self.wire.read_command().await.is_ok() {}
            }
            return Ok(Next::Close);
        };
        self.state.desk(Smtp).delay().await;
        let next = self.send(&reply);
        Ok(if action == Some(Action::HangUp) { Next::Close } else { next })
    }

    /// Refuses a mail before it has a recipient.
    pub fn refuse_early(&mut self, code: u16, enhanced_code: &str, message: &str) -> Next {
        self.refuse("", &Answer::new(code, enhanced_code).message(message))
    }

    /// Refuses a mail before its text has come, and records that.
    pub fn refuse(&mut self, address: &str, answer: &Answer) -> Next {
        let checked = Checked {
            provider: Smtp,
            request: self.state.request(empty_head(), Bytes::new(), now_us()),
            findings: Findings { address: address.into(), ..Findings::default() },
            connection: self.connection,
        };
        let reply = self.state.reply(&checked, Some(answer));
        self.state.record(checked, Outcome::Answered, Some(&reply));
        self.send(&reply)
    }

    fn send(&mut self, reply: &Response<Bytes>) -> Next {
        self.say(reply.status().as_u16(), &String::from_utf8_lossy(reply.body()))
    }
}
