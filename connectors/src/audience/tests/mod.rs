mod files;
mod json;
mod postgres;
mod s3;
mod table;

use std::io::{Cursor, Write};

use bellwire_schemas::{Name, To};
use flate2::{Compression, write::GzEncoder};

use super::*;

type Person = (To, Vec<(Name, String)>);

/// With nothing from the environment of whoever runs the tests.
fn options<'a>(environment: impl IntoIterator<Item = (&'a str, &'a str)>) -> Options {
    let secret = |(name, value): (&str, &str)| (name.to_owned(), Secret::new(value));
    Options { environment: environment.into_iter().map(secret).collect(), ..Options::default() }
}

fn piped(content: impl Into<Vec<u8>>) -> Result<Audience> {
    super::files::read_stream(Cursor::new(content.into()), None)
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The people of an audience that has no bad row.
#[track_caller]
fn people(audience: Result<Audience>) -> Vec<Person> {
    let person = |entry: Result<Entry>| match entry.unwrap() {
        Entry::Row(row) => (row.to, row.vars),
        Entry::Bad(bad) => panic!("{bad}"),
    };
    audience.unwrap().map(person).collect()
}

/// For each entry, its place and then its user or its problem.
#[track_caller]
fn outline(audience: Result<Audience>) -> Vec<String> {
    let line = |entry: Result<Entry>| match entry.unwrap() {
        Entry::Row(row) => format!("{} {}", row.place, row.to.user.unwrap_or_default()),
        Entry::Bad(bad) => bad.to_string(),
    };
    audience.unwrap().map(line).collect()
}

#[track_caller]
fn assert_outline(audience: Result<Audience>, beginnings: &[&str]) {
    let lines = outline(audience);
    assert_eq!(lines.len(), beginnings.len(), "{lines:#?}");
    for (line, beginning) in lines.iter().zip(beginnings) {
        assert!(line.starts_with(beginning), "`{line}` does not begin with `{beginning}`");
    }
}

/// Gives the whole message.
#[track_caller]
fn assert_broken(audience: Result<Audience>, cause: &str) -> String {
    let ending = audience.and_then(|mut entries| entries.try_for_each(|entry| entry.map(drop)));
    let message = format!("{:#}", ending.expect_err(cause));
    assert!(message.contains(cause), "`{message}` does not say `{cause}`");
    message
}

/// The people that each format's clean sample holds.
fn sample() -> Vec<Person> {
    let an = To {
        user: Some("1042".into()),
        apns: vec!["9f2c".into(), "0a11".into()],
        sms: Some("+84 90 123 4567".into()),
        time_zone: Some("Asia/Ho_Chi_Minh".into()),
        ..To::default()
    };
    let zoe =
        To { user: Some("u2".into()), email: Some("zoe@example.com".into()), ..To::default() };
    vec![(an, vec![("first_name".into(), "Ân".into())]), (zoe, vec![])]
}

const SAMPLE: &str = "user,apns,sms,time_zone,first_name,email\n\
                      1042,9f2c 0a11,+84 90 123 4567,Asia/Ho_Chi_Minh,Ân,\n\
                      u2,,,,,zoe@example.com\n";

/// A table of the users `u{n}`, in rows of about 100 bytes.
fn numbered(users: std::ops::Range<usize>) -> String {
    let rows = users.map(|n| format!("u{n},{n:090}\r\n"));
    ["user,fcm\r\n".to_owned()].into_iter().chain(rows).collect()
}
