//! What each answer from a relay means.

use std::{error::Error as _, time::Duration};

use bellwire_schemas::{Fault, Name, Reason, Verdict};
use lettre::transport::smtp::{Error, response::Response};

use crate::providers::{dead, http1::root_cause, misconfigured, refused, retry, suspect, throttle};

const THROTTLE_WAIT: Duration = Duration::from_secs(1);
const DAILY_QUOTA_WAIT: Duration = Duration::from_mins(1);
/// How relays say that the account may not send, when the code alone could be any policy.
const ACCOUNT_TROUBLE: [&str; 7] = [
    "address is not verified",
    "access denied: user",
    "sending paused",
    "sending suspended",
    "relay access denied",
    "relaying denied",
    "unable to relay",
];

/// The command that was answered.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    Sender,
    Recipient,
    Data,
    Content,
}

pub fn accepted(response: &Response) -> Verdict {
    Verdict::accepted(response.message().last().and_then(queue_id))
}

/// Servers word this line freely. Where none labels it, the id is the longest word with a digit.
fn queue_id(line: &str) -> Option<Name> {
    let labelled = ["queued as ", "id="].iter().find_map(|label| line.split_once(label));
    let mut words = labelled.map_or(line, |(_, rest)| rest).split_whitespace();
    let could_be = |word: &&str| word.len() <= 128 && !word.contains('@');
    let id = match labelled {
        Some(_) => words.next().filter(could_be),
        None => (words.filter(could_be))
            .filter(|word| word.len() > 5 && word.contains(|c: char| c.is_ascii_digit()))
            .max_by_key(|word| word.len()),
    };
    id.map(|id| id.trim_matches(['<', '>', '(', ')', ',', ';']).into())
}

/// Why a session could not be opened.
pub fn not_connected(error: &Error) -> Fault {
    let cause = root_cause(error);
    let (ours, detail) = match Refusal::of(error) {
        Some(refusal) => (refusal.code >= 500, refusal.detail()),
        None if error.is_tls() || cause.is::<rustls::Error>() => (true, format!("TLS: {cause}")),
        // The server lacks STARTTLS, or any way to log in.
        None if error.is_client() => (true, cause.to_string()),
        None if error.is_response() => (false, "the server hung up, or does not speak SMTP".into()),
        None => (false, cause.to_string()),
    };
    let reason = if ours { Reason::ProviderMisconfigured } else { Reason::ProviderUnreachable };
    Fault::new(reason, &detail)
}

/// A 4xx or 5xx reply.
pub struct Refusal {
    code: u16,
    /// The subject and detail of an RFC 3463 code.
    enhanced: Option<(u16, u16)>,
    /// In lower case, and without addresses, whose wording anybody can choose.
    text: String,
}

impl Refusal {
    pub fn of(error: &Error) -> Option<Self> {
        let code = error.status()?.into();
        let text = error.source().map(|text| text.to_string().to_lowercase()).unwrap_or_default();
        let first_word = text.split_whitespace().next().unwrap_or_default();
        let enhanced = (first_word.strip_prefix(['4', '5']))
            .and_then(|rest| rest.strip_prefix('.')?.split_once('.'))
            .and_then(|(subject, detail)| subject.parse().ok().zip(detail.parse().ok()));
        let words: Vec<_> = text.split_whitespace().filter(|word| !word.contains('@')).collect();
        Some(Self { code, enhanced, text: words.join(" ") })
    }

    /// The server is closing the connection. SES says so with 451 4.4.2 when one has been idle.
    pub fn is_goodbye(&self) -> bool {
        self.code == 421 || self.enhanced == Some((4, 2))
    }

    fn detail(&self) -> String {
        match self.enhanced {
            Some((subject, detail)) => {
                format!("{} {}.{subject}.{detail}", self.code, self.code / 100)
            }
            None => self.code.to_string(),
        }
    }

    pub fn verdict(&self, stage: Stage) -> Verdict {
        let detail = &self.detail();
        // A trap: Gmail makes its daily quota a permanent error.
        let of_one_mailbox = matches!(self.enhanced, Some((1 | 2, _)));
        if !of_one_mailbox && self.text.contains("daily") && self.text.contains("exceeded") {
            return throttle(detail, DAILY_QUOTA_WAIT);
        }
        match (self.code, self.enhanced) {
            // One mailbox or its domain has trouble.
            (400..500, Some((1 | 2, _))) if self.code != 421 => {
                retry(Reason::ProviderError, detail)
            }
            (421 | 450 | 454, _) | (400..500, Some((7, _) | (4, 5))) => {
                throttle(detail, THROTTLE_WAIT)
            }
            (400..500, _) => retry(Reason::ProviderError, detail),

            (_, Some((2, 1 | 2))) => refused(Reason::BadAddress, detail),
            (552, None) | (_, Some((2, 3) | (3, 4))) => refused(Reason::PayloadTooLarge, detail),
            // Logging in, the sender's address, and SPF, DKIM or DMARC.
            (530 | 534 | 535 | 538, _) | (_, Some((1, 7 | 8) | (7, 8 | 20..=27))) => {
                misconfigured(detail)
            }
            _ if stage == Stage::Sender => misconfigured(detail),
            _ if ACCOUNT_TROUBLE.iter().any(|it| self.text.contains(it)) => misconfigured(detail),
            (_, Some((1, 1 | 2 | 3 | 6 | 10))) => dead(detail),
            // These are final only once the relay has taken other mail, and so does not refuse all.
            _ if stage == Stage::Recipient => suspect(detail),
            (_, Some((7, _))) => Verdict::Suspect(Fault::new(Reason::BadPayload, detail)),
            _ => refused(Reason::BadPayload, detail),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::queue_id;

    #[test]
    fn the_id_is_found_in_each_servers_wording_and_is_never_an_address() {
        let cases = [
            ("2.0.0 Ok: queued as BCDFG", Some("BCDFG")),
            ("OK id=1rXyzA-0004Qq-2B", Some("1rXyzA-0004Qq-2B")),
            ("Ok 0100018d-5f3a-000000", Some("0100018d-5f3a-000000")),
            ("2.0.0 OK  1700000000 d9443c01a7336-21f3.17 - gsmtp", Some("d9443c01a7336-21f3.17")),
            ("2.0.0 x9ABC123 Message accepted for delivery", Some("x9ABC123")),
            ("2.6.0 accepted for <an1@example.com>", None),
            ("2.0.0 OK", None),
        ];
        for (line, id) in cases {
            assert_eq!(queue_id(line).as_deref(), id, "{line}");
        }
    }
}
