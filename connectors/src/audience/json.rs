//! JSON objects, one after another or in an array.

use std::{borrow::Cow, fmt};

use anyhow::{Result, bail, ensure};
use bellwire_schemas::{Name, Place, Row};
use serde::{
    Deserialize, Deserializer,
    de::{IgnoredAny, MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Entries, Entry, LONGEST_ROW,
    cell::{self, Problem},
    columns::{self, Column},
    text::{self, NOT_UTF8, Text},
};

/// Objects leave keys out, so it takes many to show that none has a user or an address.
const ROWS_SEARCHED: usize = 1000;
const SHAPES_KEPT: usize = 32;

pub struct Json {
    text: Text,
    shapes: Shapes,
    in_array: bool,
    rows: usize,
    /// What is wrong with the first row, as long as no row has had a recipient's key.
    complaint: Option<String>,
}

impl Json {
    pub fn new(text: Text) -> Self {
        Self { text, shapes: Shapes::default(), in_array: false, rows: 0, complaint: None }
    }

    /// Whether there is another row.
    fn advance(&mut self) -> Result<bool> {
        loop {
            match self.text.skip(|byte| byte.is_ascii_whitespace() || byte == b',')? {
                Some(b'[') if !self.in_array => self.in_array = true,
                Some(b']') if self.in_array => self.in_array = false,
                None if self.in_array => {
                    bail!("{}: the array is not closed; the file is cut short", self.text.place())
                }
                next => return Ok(next.is_some()),
            }
            self.text.consume(1);
        }
    }

    fn read_row(&mut self) -> Result<Entry> {
        let place = self.text.place().clone();
        let (length, entry) = match first_value::<Object>(self.text.window()) {
            Ok((length, object)) => (length, self.shapes.entry(place, &object)),
            Err(_) => {
                let (length, problem) = self.diagnose()?;
                (length, Entry::bad(place, "", problem))
            }
        };
        ensure!(length <= LONGEST_ROW, "{}: {}", self.text.place(), text::too_long());
        self.text.consume(length);
        Ok(entry)
    }

    /// The length and the fault of what is not an object; an error if its end cannot be found.
    fn diagnose(&self) -> Result<(usize, String)> {
        let (window, mut place) = (self.text.window(), self.text.place().clone());
        let line = window.split(|byte| text::is_line_break(*byte)).next().unwrap_or_default();
        let is_one_line = !self.in_array && line.trim_ascii() != b"{";
        let scope = if is_one_line { line } else { window };
        let error = match first_value::<IgnoredAny>(scope) {
            Ok((length, _)) => {
                let length = if is_one_line { line.len() } else { length };
                let is_text = str::from_utf8(&scope[..length]).is_ok();
                return Ok((
                    length,
                    if is_text { "expected a JSON object" } else { NOT_UTF8 }.into(),
                ));
            }
            Err(error) => error,
        };
        if error.is_eof() && scope.len() > LONGEST_ROW {
            bail!("{place}: {}; each person is one object, in no outer object", text::too_long());
        }
        // The parser counts lines and columns from the start of the row.
        let message = error.to_string();
        let problem = format!("not valid JSON: {}", message.split(" at line").next().unwrap_or(""));
        place.line += error.line().saturating_sub(1) as u64;
        ensure!(is_one_line, "{place}: {problem}");
        Ok((line.len(), problem))
    }
}

impl Entries for Json {
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        let entry = if self.advance()? { Some(self.read_row()?) } else { None };
        if !self.shapes.saw_recipient {
            self.rows += 1;
            match (&self.complaint, &entry) {
                (None, Some(Entry::Bad(bad))) => self.complaint = Some(bad.to_string()),
                (None, Some(Entry::Row(row))) => {
                    let keys = self.shapes.known.iter().flat_map(|shape| &shape.keys);
                    self.complaint =
                        Some(format!("{}: {}", row.place, columns::no_recipient(keys)));
                }
                (Some(complaint), _) if entry.is_none() || self.rows >= ROWS_SEARCHED => {
                    bail!("{complaint}")
                }
                _ => {}
            }
        }
        Ok(entry)
    }
}

/// With the number of bytes that it takes.
fn first_value<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> serde_json::Result<(usize, T)> {
    let mut values = serde_json::Deserializer::from_slice(bytes).into_iter();
    let value = values.next().unwrap_or_else(|| serde_json::from_slice(bytes))?;
    Ok((values.byte_offset(), value))
}

/// The columns of each sequence of keys seen lately, so that keys are not interpreted per row.
#[derive(Default)]
pub struct Shapes {
    known: Vec<Shape>,
    saw_recipient: bool,
}

struct Shape {
    keys: Vec<Name>,
    columns: Vec<Column>,
}

impl Shapes {
    pub fn entry(&mut self, place: Place, object: &Object) -> Entry {
        let columns = match self.columns(object) {
            Ok(columns) => columns,
            Err(problem) => return Entry::bad(place, "", problem),
        };
        let mut row = Row { place, ..Row::default() };
        for (column, (_, value)) in columns.iter().zip(&object.0) {
            if let Err(problem) = put(&mut row, column, value.get(), true) {
                return Entry::bad(row.place, column.name(), problem);
            }
        }
        Entry::Row(row)
    }

    fn columns(&mut self, object: &Object) -> Result<&[Column]> {
        let keys = || object.0.iter().map(|(key, _)| &*key.0);
        let fits = |shape: &Shape| shape.keys.iter().map(Name::as_str).eq(keys());
        if let Some(index) = self.known.iter().position(fits) {
            return Ok(&self.known[index].columns);
        }
        let columns = Column::all(keys());
        self.saw_recipient |= columns.iter().any(Column::is_recipient);
        columns::check(&columns)?;
        self.known.truncate(SHAPES_KEPT - 1);
        Ok(&self.known.push_mut(Shape { keys: keys().map(Name::from).collect(), columns }).columns)
    }
}

/// Numbers stay as they are written, so that a long id keeps every digit.
fn put(row: &mut Row, column: &Column, json: &str, may_be_list: bool) -> Result<(), Problem> {
    const BAD_ESCAPE: Problem = "a \\u escape is half of a character";
    let takes_objects = *column == Column::Address(bellwire_schemas::Channel::Webpush);
    match json.as_bytes() {
        b"null" => Ok(()),
        [b'"', ..] if !json.contains('\\') => cell::put(row, column, &json[1..json.len() - 1]),
        [b'"', ..] => {
            cell::put(row, column, &serde_json::from_str::<String>(json).map_err(|_| BAD_ESCAPE)?)
        }
        [b'[', ..] if column.is_field() && may_be_list => {
            let items: Vec<&RawValue> = serde_json::from_str(json).map_err(|_| BAD_ESCAPE)?;
            items.iter().try_for_each(|item| put(row, column, item.get(), false))
        }
        [b'[' | b'{' | b't' | b'f', ..] if column.is_field() && !takes_objects => {
            Err("expected text")
        }
        _ => cell::put(row, column, json),
    }
}

/// The members of an object in their order, repeated keys included.
pub struct Object<'a>(Vec<(Key<'a>, &'a RawValue)>);

#[derive(Deserialize)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::with_capacity(8)))
    }
}

impl<'de> Visitor<'de> for Object<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut members: A) -> Result<Self, A::Error> {
        while let Some(member) = members.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}
