//! Splits a stream of JSON into requests, holding one at a time.

use std::{
    cell::Cell,
    fmt,
    io::{self, BufRead, BufReader, Read},
};

use anyhow::{Result, anyhow, bail, ensure};
use bellwire_processors::LARGEST_REQUEST;
use serde::{
    Deserializer as _,
    de::{Error as _, SeqAccess, Visitor},
};
use serde_json::{Deserializer, value::RawValue};

use crate::text;

/// Leaves room for indentation and escapes, which the server does not count.
const LONGEST_TEXT: usize = 3 * LARGEST_REQUEST;

pub struct Item {
    pub json: Box<RawValue>,
    /// Both count from 1.
    pub number: usize,
    pub line: usize,
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} (request {})", self.line, self.number)
    }
}

/// Reads one array of objects, or objects one after another, until the end or an error from `take`.
pub fn split(bytes: impl Read, mut take: impl FnMut(Item) -> Result<()>) -> Result<()> {
    let mut bytes = BufReader::new(text::decode(bytes));
    let (blank, first) = skip_blank(&mut bytes)?;
    let Some(first) = first else { bail!("it is empty") };

    let progress = Progress::default();
    let blank = io::repeat(b'\n').take(blank);
    let metered = Metered { bytes: BufReader::new(blank.chain(bytes)), progress: &progress };
    let mut parser = Deserializer::from_reader(metered);
    let mut number = 0;
    let mut found = |json: Box<RawValue>| {
        number += 1;
        progress.length.set(0);
        let line = 1 + progress.lines.get() - json.get().matches('\n').count();
        let item = Item { json, number, line };
        ensure!(item.json.get().starts_with('{'), "{item}: a request is a JSON object");
        take(item)
    };
    let explain = |error: serde_json::Error| match error.is_io() {
        true => anyhow!("line {}: {}", 1 + progress.lines.get(), io::Error::from(error)),
        false => anyhow!("not valid JSON: {error}"),
    };

    if first != b'[' {
        return parser.into_iter().try_for_each(|json| found(json.map_err(explain)?));
    }
    let mut refusal = Ok(());
    let parsed = parser.deserialize_seq(Elements(|json| {
        refusal = found(json);
        refusal.is_ok()
    }));
    refusal?;
    parsed.and_then(|()| parser.end()).map_err(explain)
}

/// Returns how many lines it passed, and the next byte.
fn skip_blank(bytes: &mut impl BufRead) -> io::Result<(u64, Option<u8>)> {
    let mut lines = 0;
    loop {
        match bytes.fill_buf()?.first() {
            Some(byte) if byte.is_ascii_whitespace() => lines += u64::from(*byte == b'\n'),
            next => return Ok((lines, next.copied())),
        }
        bytes.consume(1);
    }
}

#[derive(Default)]
struct Progress {
    lines: Cell<usize>,
    /// Since the end of the last request.
    length: Cell<usize>,
}

/// The parser reads no further than an object's end, so this knows where each ends.
struct Metered<'a, R> {
    bytes: R,
    progress: &'a Progress,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Progress { lines, length } = self.progress;
        if length.get() > LONGEST_TEXT {
            return Err(io::Error::other(format!("a request is at most {LARGEST_REQUEST} bytes")));
        }
        let count = self.bytes.read(buffer)?;
        length.update(|length| length + count);
        lines.update(|lines| lines + buffer[..count].iter().filter(|it| **it == b'\n').count());
        Ok(count)
    }
}

/// Hands over each element, until told to stop.
struct Elements<F>(F);

impl<'de, F: FnMut(Box<RawValue>) -> bool> Visitor<'de> for Elements<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an array of requests")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut elements: A) -> Result<(), A::Error> {
        while let Some(json) = elements.next_element()? {
            if !self.0(json) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(bytes: impl Read) -> Result<Vec<usize>> {
        let mut lines = Vec::new();
        split(bytes, |item| {
            lines.push(item.line);
            Ok(())
        })?;
        Ok(lines)
    }

    #[test]
    fn each_form_gives_its_requests_with_their_first_lines() {
        let cases: [(&str, &[usize]); 5] = [
            ("{\n\"a\": 1\n}", &[1]),
            ("\u{feff}{}\r\n\r\n{}\r\n", &[1, 3]),
            ("\n [\n{\n},\n{\"a\": \"]\\n\"}, {}\n]\n", &[3, 5, 5]),
            ("{\n}\n{\n}{}", &[1, 3, 4]),
            ("[]", &[]),
        ];
        for (text, expected) in cases {
            assert_eq!(lines(text.as_bytes()).unwrap(), expected, "{text:?}");
        }
    }

    #[test]
    fn errors_name_the_line() {
        let cases = [
            ("\n{}\n{]", "at line 3"),
            ("[{},\n{}", "at line 2"),
            ("[{}]\n{}", "at line 2"),
            ("[{},\n[]]", "line 2 (request 2): a request is a JSON object"),
            (" \n", "it is empty"),
        ];
        for (text, expected) in cases {
            let error = lines(text.as_bytes()).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
        }
    }

    #[test]
    fn an_endless_request_is_refused() {
        let error = lines(b"{}\n{\"id\": \"".chain(io::repeat(b'x'))).unwrap_err().to_string();
        assert!(error.starts_with("line 2: a request is at most"), "{error}");
    }
}
