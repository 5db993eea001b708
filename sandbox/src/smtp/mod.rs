//! A mail relay in the manner of Amazon SES.
//!
//! A mail passes through the same steps as an HTTP request: its header fields are the headers, and the reply's code
//! is the status.

mod dialogue;
mod message;
mod transaction;
mod wire;

use bytes::Bytes;
use http::{Response, StatusCode};

pub(crate) use dialogue::serve;

use crate::{
    Answer, Credentials, SmtpAccount,
    provider::{Findings, Request, Session, StandIn, Verdict, uuid},
};

pub(crate) struct Smtp {
    pub account: SmtpAccount,
}

fn message_id(serial: u64) -> String {
    format!("{serial:016x}-{}-000000", uuid(serial))
}

/// The text of an answer, after its code.
fn wording(answer: &Answer) -> String {
    let message = answer.message.as_deref().unwrap_or("Requested action not taken");
    answer
        .reason
        .as_ref()
        .map_or_else(|| message.into(), |enhanced| format!("{enhanced} {message}"))
}

impl StandIn for Smtp {
    fn check(&self, request: &Request, _: &mut Session, _: i64, _: &mut Findings) -> Verdict {
        message::check_fields(&request.head.headers)
    }

    fn accept(&self, request: &Request, _: &Findings) -> Response<Bytes> {
        let mut reply = Response::new(format!("Ok {}", message_id(request.serial)).into());
        *reply.status_mut() = StatusCode::from_u16(250).expect("250 has three digits");
        reply
    }

    fn refuse(&self, _: &Request, answer: &Answer) -> Response<Bytes> {
        Response::new(wording(answer).into())
    }

    fn message_id(&self, serial: u64) -> Option<String> {
        Some(message_id(serial))
    }

    fn dead_address(&self, address: &str) -> Answer {
        Answer::new(550, "5.1.1")
            .message(format!("<{address}>: Recipient address rejected: User unknown"))
    }

    fn over_rate_limit(&self) -> Answer {
        Answer::new(450, "4.7.1").message("Maximum sending rate exceeded")
    }

    fn bad_credentials(&self, _: Credentials) -> Answer {
        Answer::new(535, "5.7.8").message("Authentication Credentials Invalid")
    }
}
