//! The headers that hold a caller's text, written so that it stays text.

use base64::{Engine, prelude::BASE64_STANDARD as BASE64};
use bellwire_schemas::{Content, Fault};
use lettre::message::{
    Mailbox, Mailboxes,
    header::{HeaderName, HeaderValue, Headers, ReplyTo},
};
use serde_json::Value;

use crate::providers::push::{bad_payload, check_nothing_left, check_size, take_object, take_text};

/// Leaves room for a header's name in a line of 998.
const LONGEST_WORD: usize = 900;
const LONGEST_SUBJECT: usize = 4096;
/// Of a subject that is taken from the body.
const EXCERPT_CHARACTERS: usize = 78;
/// The most that an encoded word holds, if it is to fit a line of 76 after `Subject: `.
const ENCODED_WORD_BYTES: usize = 39;
const MOST_RAW_HEADERS: usize = 50;
/// Besides those that start with `X-`. None of them changes who sends or receives.
const RAW_HEADERS: [&str; 6] =
    ["in-reply-to", "references", "list-id", "feedback-id", "auto-submitted", "precedence"];

/// Adds the subject, and whatever `content.email` gives.
pub fn add_callers(head: &mut Headers, content: &Content) -> Result<(), Fault> {
    let mut raw = content.email.as_ref().map(|raw| raw.fields()).unwrap_or_default();
    let excerpt = || {
        let line = content.body.as_ref()?.trim_start().lines().next()?;
        Some(line.chars().take(EXCERPT_CHARACTERS).collect())
    };
    if let Some(text) = take_text(&mut raw, "subject")?.or(content.title.clone()).or_else(excerpt) {
        check_size(text.len(), LONGEST_SUBJECT)?;
        head.insert_raw(subject(&text));
    }
    if let Some(text) = take_text(&mut raw, "reply_to")? {
        let mailbox = Some(text).filter(|it| is_one_line(it)).and_then(|it| it.parse().ok());
        let mailbox = mailbox.filter(|it: &Mailbox| it.email.to_string().is_ascii());
        let mailbox = mailbox.ok_or_else(|| bad_payload("`reply_to` must be one ASCII address"))?;
        head.set(ReplyTo::from(Mailboxes::from(mailbox)));
    }
    let extra = take_object(&mut raw, "headers")?;
    if extra.len() > MOST_RAW_HEADERS {
        return Err(bad_payload("a mail takes at most 50 raw headers"));
    }
    for (name, value) in extra {
        head.insert_raw(raw_header(name, value)?);
    }
    check_nothing_left(&raw, "`content.email` takes only `subject`, `reply_to` and `headers`")
}

fn is_one_line(text: &str) -> bool {
    text.len() <= LONGEST_WORD && !text.contains(char::is_control)
}

fn subject(text: &str) -> HeaderValue {
    let name = HeaderName::new_from_ascii_str("Subject");
    let text = text.replace(char::is_control, " ").trim().to_owned();
    // lettre leaves ASCII as it is, even where a reader would decode it or a line cannot hold it.
    if text.is_ascii() && !text.contains("=?") && text.len() <= LONGEST_WORD {
        return HeaderValue::new(name, text);
    }
    let (mut words, mut rest) = (Vec::new(), &*text);
    while !rest.is_empty() {
        let word;
        (word, rest) = rest.split_at(rest.floor_char_boundary(ENCODED_WORD_BYTES));
        words.push(format!("=?utf-8?b?{}?=", BASE64.encode(word)));
    }
    HeaderValue::dangerous_new_pre_encoded(name, text, words.join("\r\n "))
}

fn raw_header(name: String, value: Value) -> Result<HeaderValue, Fault> {
    let lower = name.to_ascii_lowercase();
    let is_allowed = RAW_HEADERS.contains(&&*lower)
        || (lower.starts_with("x-") && !lower.starts_with("x-bellwire-"));
    let name = HeaderName::new_from_ascii(name).ok().filter(|_| is_allowed).ok_or_else(|| {
        bad_payload(&format!("the raw headers are x-*, {}", RAW_HEADERS.join(", ")))
    })?;
    match value {
        Value::String(text) if is_one_line(&text) => Ok(HeaderValue::new(name, text.trim().into())),
        _ => Err(bad_payload("a raw header's value must be one line of up to 900 bytes")),
    }
}

/// For ASCII whose readers ignore white space. Only the longest names make a link that needs it.
pub fn break_long_word(word: &str) -> String {
    let parts = word.as_bytes().chunks(LONGEST_WORD).map(String::from_utf8_lossy);
    parts.collect::<Vec<_>>().join("\r\n ")
}
