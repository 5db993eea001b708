//! Reads the mail that follows DATA, and holds it to RFC 5321 and RFC 5322.

use http::{HeaderMap, HeaderName, HeaderValue};
use tokio::io::{AsyncRead, AsyncWrite};

use super::wire::Wire;
use crate::{
    Answer,
    provider::{Verdict, ensure},
};

pub(super) const MAX_BYTES: usize = 10 << 20;
const MAX_LINE_BYTES: usize = 1000;
const MAX_FIELDS: usize = 1000;
const REQUIRED_FIELDS: [&str; 2] = ["date", "from"];
const SINGLE_FIELDS: [&str; 9] =
    ["bcc", "cc", "date", "from", "list-unsubscribe", "message-id", "reply-to", "subject", "to"];

fn malformed(why: &str) -> Answer {
    Answer::new(554, "5.6.0").message(format!("Transaction failed: {why}"))
}

/// Reads to the final dot whatever the mail is like. Gives it without its stuffed dots, and its first flaw.
pub(super) async fn read<Io: AsyncRead + AsyncWrite + Unpin>(
    wire: &mut Wire<Io>,
) -> anyhow::Result<(Vec<u8>, Verdict)> {
    let (mut mail, mut verdict, mut after_crlf) = (Vec::with_capacity(2048), Ok(()), true);
    loop {
        let start = mail.len();
        wire.read_line(&mut mail).await?;
        let line = &mail[start..];
        if after_crlf && line == b".\r\n" {
            mail.truncate(start);
            return Ok((mail, verdict));
        }
        after_crlf = line.ends_with(b"\r\n");
        let is_clean = after_crlf && memchr::memchr(b'\r', line) == Some(line.len() - 2);
        if line.starts_with(b".") {
            mail.remove(start);
        }
        verdict = verdict
            .and(ensure(is_clean, || malformed("bare CR or LF")))
            .and(ensure(mail.len() - start <= MAX_LINE_BYTES, || malformed("line too long")));
        if mail.len() > MAX_BYTES {
            mail.truncate(start);
            verdict = Err(Answer::new(552, "5.3.4").message("Message is too long").into());
        }
    }
}

/// Unfolds the header's fields into `fields`. Text beyond ASCII needs the client to have asked for SMTPUTF8.
pub(super) fn read_fields(mail: &[u8], allows_utf8: bool, fields: &mut HeaderMap) -> Verdict {
    let end = memchr::memmem::find(mail, b"\r\n\r\n").unwrap_or(mail.len());
    let header =
        str::from_utf8(&mail[..end]).ok().filter(|header| allows_utf8 || header.is_ascii());
    let header = header.ok_or_else(|| malformed("the header is not ASCII"))?;
    for line in header.replace("\r\n ", " ").replace("\r\n\t", "\t").lines() {
        let field = line.split_once(':').and_then(|(name, value)| {
            Some((
                HeaderName::try_from(name).ok()?,
                HeaderValue::from_bytes(value.trim().as_bytes()).ok()?,
            ))
        });
        let (name, value) = field.ok_or_else(|| malformed("illegal header"))?;
        ensure(fields.len() < MAX_FIELDS, || malformed("too many headers"))?;
        fields.append(name, value);
    }
    Ok(())
}

pub(super) fn check_fields(fields: &HeaderMap) -> Verdict {
    for name in REQUIRED_FIELDS {
        ensure(fields.contains_key(name), || malformed(&format!("missing header '{name}'")))?;
    }
    for name in SINGLE_FIELDS {
        ensure(fields.get_all(name).iter().count() <= 1, || {
            malformed(&format!("duplicate header '{name}'"))
        })?;
    }
    Ok(())
}
