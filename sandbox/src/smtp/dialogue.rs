//! One SMTP connection: STARTTLS, then AUTH, then any number of mails.

use std::sync::Arc;

use base64::{Engine, prelude::BASE64_STANDARD};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpStream,
};

use super::{message, transaction::Transaction, wire::Wire};
use crate::{Credentials, Provider, credentials::Tls, listener, provider::StandIn, state::State};

pub(super) struct Dialogue<'a, Io> {
    pub state: &'a State,
    pub connection: u64,
    pub wire: Wire<Io>,
    pub transaction: Option<Transaction>,
    is_secure: bool,
    is_greeted: bool,
    pub is_authenticated: bool,
}

/// What follows a command's reply.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Next {
    Command,
    StartTls,
    Close,
}

pub(crate) async fn serve(
    socket: TcpStream,
    id: u64,
    tls: Tls,
    state: Arc<State>,
) -> anyhow::Result<()> {
    let config = listener::admit(&state, Provider::Smtp, tls).await?;
    let serving = async {
        let mut plain = Dialogue::new(&state, id, socket, false);
        plain.wire.reply(220, "localhost ESMTP Bellwire sandbox");
        if plain.run().await? == Next::StartTls {
            let hello = listener::read_hello(plain.wire.into_inner()).await?;
            let stream = listener::finish_handshake(hello, config).await?;
            Dialogue::new(&state, id, stream, true).run().await?;
        }
        Ok(())
    };
    listener::until_outage(&state, Provider::Smtp, serving).await
}

impl<'a, Io: AsyncRead + AsyncWrite + Unpin> Dialogue<'a, Io> {
    fn new(state: &'a State, connection: u64, io: Io, is_secure: bool) -> Self {
        let wire = Wire::new(io);
        Self {
            state,
            connection,
            wire,
            transaction: None,
            is_secure,
            is_greeted: false,
            is_authenticated: false,
        }
    }

    async fn run(&mut self) -> anyhow::Result<Next> {
        loop {
            let line = self.wire.read_command().await?;
            listener::ensure_up(self.state, Provider::Smtp).await?;
            let next = match line.strip_suffix("\r\n") {
                Some(command) => self.obey(command).await?,
                None => self.say(500, "5.5.2 A line must end in CRLF"),
            };
            if next != Next::Command {
                self.wire.flush().await?;
                return Ok(next);
            }
        }
    }

    pub fn say(&mut self, code: u16, text: &str) -> Next {
        self.wire.reply(code, text);
        if matches!(code, 221 | 421) { Next::Close } else { Next::Command }
    }

    async fn obey(&mut self, command: &str) -> anyhow::Result<Next> {
        let (verb, argument) = command.split_once(' ').unwrap_or((command, ""));
        Ok(match verb.to_ascii_uppercase().as_str() {
            "EHLO" | "HELO" if argument.is_empty() => {
                self.say(501, "5.5.4 A host name is required")
            }
            "EHLO" | "HELO" => self.greet(),
            "NOOP" => self.say(250, "Ok"),
            "RSET" => {
                self.transaction = None;
                self.say(250, "Ok")
            }
            "QUIT" => self.say(221, "Bye"),
            _ if !self.is_greeted => self.say(503, "5.5.1 Send EHLO first"),
            "STARTTLS" if !self.is_secure => {
                self.say(220, "Ready to start TLS");
                Next::StartTls
            }
            "AUTH" | "MAIL" if !self.is_secure => {
                self.refuse_early(530, "5.7.0", "Must issue a STARTTLS command first")
            }
            "AUTH" if !self.is_authenticated => self.authenticate(argument).await?,
            "STARTTLS" | "AUTH" => self.say(503, "5.5.1 Bad sequence of commands"),
            "MAIL" => self.mail(argument),
            "RCPT" => self.recipient(argument).await,
            "DATA" => self.data().await?,
            _ => self.say(500, "5.5.2 Command not recognized"),
        })
    }

    fn greet(&mut self) -> Next {
        (self.is_greeted, self.transaction) = (true, None);
        let next_step = if self.is_secure { "AUTH PLAIN LOGIN" } else { "STARTTLS" };
        let size = message::MAX_BYTES;
        self.say(
            250,
            &format!("localhost\n8BITMIME\nPIPELINING\nSIZE {size}\nSMTPUTF8\n{next_step}\nOk"),
        )
    }

    async fn authenticate(&mut self, argument: &str) -> anyhow::Result<Next> {
        let mut words = argument.split(' ');
        let (mechanism, initial) = (words.next().unwrap_or_default(), words.next());
        let given = match mechanism.to_ascii_uppercase().as_str() {
            // An identity to act for comes first.
            "PLAIN" => self.ask("", initial).await?.split('\0').skip(1).map(String::from).collect(),
            "LOGIN" => {
                vec![self.ask("Username:", initial).await?, self.ask("Password:", None).await?]
            }
            _ => return Ok(self.say(504, "5.5.4 Unrecognized authentication type")),
        };
        let smtp = &self.state.stand_ins.smtp;
        let scripted = self.state.desk(Provider::Smtp).player.lock().behaviour.credentials;
        self.is_authenticated =
            scripted.is_none() && given == [smtp.account.username, &smtp.account.password];
        Ok(if self.is_authenticated {
            self.say(235, "Authentication successful.")
        } else {
            self.refuse("", &smtp.bad_credentials(Credentials::Revoked))
        })
    }

    /// What cannot be decoded is empty, and so matches no credentials.
    async fn ask(&mut self, prompt: &str, initial: Option<&str>) -> anyhow::Result<String> {
        let response = match initial {
            Some(response) => response.into(),
            None => {
                self.say(334, &BASE64_STANDARD.encode(prompt));
                self.wire.read_command().await?
            }
        };
        let decoded = BASE64_STANDARD.decode(response.trim_end()).unwrap_or_default();
        Ok(String::from_utf8(decoded).unwrap_or_default())
    }
}
