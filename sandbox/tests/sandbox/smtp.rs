use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use bellwire_sandbox::{
    Action, Answer, Behaviour, Credentials, Fault, Outcome, Provider::Smtp, RateLimit, Rule, Stage,
};
use lettre::{
    Message, SmtpTransport, Transport,
    transport::smtp::{
        authentication::Mechanism,
        client::{Certificate, Tls, TlsParameters},
    },
};
use rustls::{ClientConnection, StreamOwned};

use crate::client::Fixture;

const FIELDS: &str = "From: hello@example.com\r\nDate: Thu, 01 Jan 2026 00:00:00 +0000\r\n";

fn transport(sandbox: &Fixture, url: &str, mechanism: Mechanism) -> SmtpTransport {
    let tls = TlsParameters::builder("127.0.0.1".into())
        .add_root_certificate(Certificate::from_pem(&sandbox.ca()).unwrap());
    let builder = SmtpTransport::from_url(url).unwrap().authentication(vec![mechanism]);
    builder.tls(Tls::Required(tls.build().unwrap())).build()
}

pub fn mailer(sandbox: &Fixture) -> SmtpTransport {
    transport(sandbox, &sandbox.smtp().url, Mechanism::Plain)
}

/// The reply's text, or the error in words.
pub fn send(sandbox: &Fixture, mailer: &SmtpTransport, to: &str) -> Result<String, String> {
    let mail =
        Message::builder().from(sandbox.smtp().from.parse().unwrap()).to(to.parse().unwrap());
    let mail = mail.subject("Hello ".repeat(20)).body(String::from("One\r\n.\r\nThree")).unwrap();
    mailer.send(&mail).map(|reply| reply.message().collect()).map_err(|error| error.to_string())
}

/// A client that sends what it is told.
struct Raw<Io>(BufReader<Io>);

impl<Io: Read + Write> Raw<Io> {
    /// Sends the text in one write, and gives the codes of so many replies. Those of a closed connection are 0.
    fn talk<const REPLIES: usize>(&mut self, text: &str) -> [u16; REPLIES] {
        self.0.get_mut().write_all(text.as_bytes()).unwrap();
        let lines = self.0.by_ref().lines().map_while(Result::ok);
        let mut codes = lines.filter_map(|line| line.split_once(' ')?.0.parse().ok());
        [(); REPLIES].map(|()| codes.next().unwrap_or(0))
    }

    fn mail(&mut self, to: &str, text: &str) -> u16 {
        assert_eq!(
            self.talk(&format!("MAIL FROM:<hello@example.com>\r\nRCPT TO:<{to}>\r\nDATA\r\n")),
            [250, 250, 354]
        );
        self.talk::<1>(&format!("{text}\r\n.\r\n"))[0]
    }
}

fn greeted(sandbox: &Fixture) -> Raw<TcpStream> {
    let socket = TcpStream::connect(sandbox.smtp().address).unwrap();
    socket.set_read_timeout(Some(Duration::from_secs(30))).unwrap();
    let mut client = Raw(BufReader::new(socket));
    assert_eq!(client.talk("EHLO test\r\n"), [220, 250]);
    client
}

fn secured(sandbox: &Fixture) -> Raw<StreamOwned<ClientConnection, TcpStream>> {
    let mut plain = greeted(sandbox);
    assert_eq!(plain.talk("STARTTLS\r\n"), [220]);
    let tls = ClientConnection::new(
        sandbox.tls_builder().with_no_client_auth().into(),
        "localhost".try_into().unwrap(),
    );
    let mut client = Raw(BufReader::new(StreamOwned::new(tls.unwrap(), plain.0.into_inner())));
    assert_eq!(client.talk("EHLO test\r\n"), [250]);
    client
}

fn logged_in(sandbox: &Fixture) -> Raw<impl Read + Write + use<>> {
    let (mut client, account) = (secured(sandbox), sandbox.smtp());
    let credentials =
        BASE64_STANDARD.encode(format!("\0{}\0{}", account.username, account.password));
    assert_eq!(client.talk(&format!("AUTH PLAIN {credentials}\r\n")), [235]);
    client
}

#[test]
fn lettre_sends_with_either_mechanism_and_gets_the_id() {
    let sandbox = Fixture::start();
    for mechanism in [Mechanism::Plain, Mechanism::Login] {
        let reply =
            send(&sandbox, &transport(&sandbox, &sandbox.smtp().url, mechanism), "an@example.com");
        let mail = sandbox.last();
        assert_eq!(reply, Ok(format!("Ok {}", mail.reply_id.unwrap())));
        assert_eq!(
            (&*mail.address, &*mail.headers["return-path"]),
            ("an@example.com", "hello@example.com")
        );
        assert_eq!(mail.headers["subject"], "Hello ".repeat(20).trim_end());
        assert!(mail.body.contains("\r\n\r\nOne\r\n.\r\nThree"));
    }
    let wrong = sandbox.smtp().url.replace(&sandbox.smtp().password, "other");
    assert!(
        send(&sandbox, &transport(&sandbox, &wrong, Mechanism::Plain), "an@example.com")
            .unwrap_err()
            .contains("535")
    );
    assert_eq!((sandbox.counters().smtp.requests, sandbox.counters().smtp.accepted), (3, 2));
}

#[test]
fn lettre_reads_the_refusals() {
    let sandbox = Fixture::start();
    let refusal = |behaviour, to| {
        sandbox.behave(Smtp, behaviour);
        send(&sandbox, &mailer(&sandbox), to).unwrap_err()
    };
    let spam = Answer { stage: Stage::Data, ..Answer::new(554, "5.7.1").message("Spam") };
    let plain = Behaviour::default;
    for (behaviour, to, expected, saw_the_text) in [
        (plain(), "dead1@example.com", "(550): 5.1.1", false),
        (
            Behaviour { rate_limit: Some(RateLimit::default()), ..plain() },
            "an@example.com",
            "(450): 4.7.1",
            false,
        ),
        (
            Behaviour { credentials: Some(Credentials::Revoked), ..plain() },
            "an@example.com",
            "(535)",
            false,
        ),
        (Behaviour::rules([Rule::new(spam)]), "an@example.com", "(554): 5.7.1 Spam", true),
    ] {
        let error = refusal(behaviour, to);
        assert!(error.contains(expected), "{error}");
        assert_eq!(!sandbox.last().body.is_empty(), saw_the_text);
    }
    for fault in [Fault::Down, Fault::FailTls] {
        refusal(Behaviour { fault: Some(fault), ..plain() }, "an@example.com");
    }
    assert_eq!((sandbox.counters().smtp.connections, sandbox.counters().smtp.requests), (6, 4));
}

#[test]
fn tls_and_authentication_come_before_mail() {
    let sandbox = Fixture::start();
    let mail = "MAIL FROM:<hello@example.com>\r\n";
    assert_eq!(
        greeted(&sandbox).talk(&format!("AUTH PLAIN\r\n{mail}NOOP\nQUIT\r\n")),
        [530, 530, 500, 221, 0]
    );
    assert_eq!(
        secured(&sandbox).talk(&format!("{mail}RCPT TO:<an@example.com>\r\nDATA\r\n")),
        [530, 503, 503]
    );
    let senders = "MAIL FROM:<a@notexample.com>\r\nMAIL FROM:a@example.com\r\nMAIL FROM:<a@news.example.com>\r\n";
    assert_eq!(logged_in(&sandbox).talk(senders), [554, 501, 250]);
}

#[test]
fn a_pipelined_mail_is_recorded_for_each_recipient() {
    let sandbox = Fixture::start();
    let recipients = ["an@example.com", "dead@example.com", "ơ@example.com", "bo@example.com"];
    let commands = recipients.map(|address| format!("RCPT TO:<{address}>\r\n")).concat();
    let mut client = logged_in(&sandbox);
    assert_eq!(
        client.talk(&format!("MAIL FROM:<hello@example.com>\r\n{commands}DATA\r\n")),
        [250, 250, 550, 501, 250, 354]
    );
    assert_eq!(client.talk(&format!("{FIELDS}\r\nHello\r\n.\r\nQUIT\r\n")), [250, 221]);
    let accepted =
        sandbox.received().into_iter().filter(|mail| mail.accepted()).map(|mail| mail.address);
    assert_eq!(accepted.collect::<Vec<_>>(), ["an@example.com", "bo@example.com"]);
}

#[test]
fn checks_the_text_of_a_mail() {
    let sandbox = Fixture::start();
    let mut client = logged_in(&sandbox);
    for (index, (text, code)) in [
        (format!("{FIELDS}\r\n{}", "a".repeat(998)), 250),
        (format!("{FIELDS}\r\n{}", "a".repeat(999)), 554),
        (format!("{FIELDS}\r\nbare\n.\r\nend"), 554),
        (format!("{FIELDS}Subject: ơ\r\n\r\nHello"), 554),
        (format!("{FIELDS}Subject: a\r\nSubject: b\r\n\r\nHello"), 554),
        (format!("{FIELDS}no colon\r\n\r\nHello"), 554),
        ("From: hello@example.com\r\n\r\nHello".into(), 554),
        (format!("{FIELDS}\r\n{}", ("a".repeat(998) + "\r\n").repeat(10_500)), 552),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(client.mail("an@example.com", &text), code, "case {index}");
    }
}

#[test]
fn rules_end_the_connection_after_the_reply_or_in_place_of_it() {
    let sandbox = Fixture::scripted(Smtp, Behaviour::rules([Rule::new(Action::HangUp).every(3)]));
    let (mut client, text) = (logged_in(&sandbox), format!("{FIELDS}\r\nHello"));
    assert_eq!([(); 3].map(|()| client.mail("an@example.com", &text)), [250; 3]);
    assert_eq!((client.talk(""), sandbox.counters().smtp.accepted), ([0], 3));

    sandbox.behave(Smtp, Behaviour::rules([Rule::new(Action::DropConnection)]));
    assert_eq!(
        (logged_in(&sandbox).mail("an@example.com", &text), sandbox.last().outcome),
        (0, Outcome::Dropped)
    );
    sandbox.behave(Smtp, Behaviour::rules([Rule::new(Answer::new(421, "4.3.2"))]));
    assert_eq!(
        logged_in(&sandbox).talk("MAIL FROM:<a@example.com>\r\nRCPT TO:<an@example.com>\r\n"),
        [250, 421, 0]
    );
}
