//! Finds the header of a table, below any titles, and with it the delimiter.

use std::cmp::Reverse;

use anyhow::{Result, bail};

use super::record::Record;
use crate::audience::{
    columns::{self, Column},
    text::{self, Text},
};

const DELIMITERS: [u8; 4] = *b",;\t|";
/// Empty lines do not count.
const LINES_SEARCHED: usize = 30;

/// A line, as one delimiter splits it.
struct Line {
    offset: usize,
    delimiter: u8,
    names: Vec<String>,
    fields: usize,
    has_recipient: bool,
}

impl Line {
    fn split(record: &Record, delimiter: u8, offset: usize) -> Self {
        let names: Vec<String> = record.names().map(Into::into).collect();
        let columns = Column::all(&names);
        Self {
            offset,
            delimiter,
            names,
            fields: columns.iter().filter(|column| column.is_field()).count(),
            has_recipient: columns.iter().any(Column::is_recipient),
        }
    }

    fn width(&self) -> usize {
        self.names.len()
    }

    /// A title such as `Email, March` looks like a header too, but is narrower than the real one.
    fn outranks(&self, above: &Self) -> bool {
        let is_all_fields = self.fields == self.width() && self.fields > above.fields;
        self.has_recipient
            && self.fields >= above.fields
            && (self.width() > above.width() || (self.width() == above.width() && is_all_fields))
    }

    /// As `1,user` is under `id,role`: one word that happens to name a field proves nothing.
    fn may_be_data_under(&self, above: &Self) -> bool {
        self.fields == 1
            && self.width() > 1
            && above.delimiter == self.delimiter
            && above.width() >= self.width()
    }
}

/// Moves `text` to the start of the header, and returns the delimiter.
pub fn find(text: &mut Text) -> Result<u8> {
    let lines = first_lines(text.window());
    let candidates = lines.iter().filter(|line| line.has_recipient);
    let header = candidates.reduce(|best, line| if line.outranks(best) { line } else { best });
    // The line `"apns": [` would pass for a header.
    let mut above = lines.iter().take_while(|line| header.is_none_or(|it| line.offset < it.offset));
    if let Some(json) = above.find(|line| opens_json(&text.window()[line.offset..])) {
        text.consume(json.offset);
        bail!("{}: JSON starts here; remove the text above it", text.place());
    }
    if let Some(header) = header
        && !lines.iter().any(|line| line.offset < header.offset && header.may_be_data_under(line))
    {
        text.consume(header.offset);
        return Ok(header.delimiter);
    }
    if text.window().iter().take(100).any(|byte| *byte == 0) {
        bail!("{}: {}", text.place(), text::NOT_UTF8);
    }
    if let Err(problem) = Record::new(b',').read(text.window()) {
        bail!("{}: {problem}", text.place());
    }
    let widest = lines.iter().min_by_key(|line| Reverse(line.width()));
    text.consume(widest.map_or(0, |line| line.offset));
    bail!("{}: {}", text.place(), columns::no_recipient(widest.iter().flat_map(|it| &it.names)))
}

fn opens_json(text: &[u8]) -> bool {
    let mut marks = text.iter().filter(|byte| !byte.is_ascii_whitespace());
    matches!((marks.next(), marks.next()), (Some(b'['), Some(b'{')) | (Some(b'{'), Some(b'"')))
}

/// Each with the delimiter that makes the most of it. That needs no help from a `sep=;` line,
/// which passes as a title.
fn first_lines(window: &[u8]) -> Vec<Line> {
    let mut records = DELIMITERS.map(|delimiter| (delimiter, Record::new(delimiter)));
    let starts_line = |at: &usize| {
        !text::is_line_break(window[*at]) && (*at == 0 || text::is_line_break(window[at - 1]))
    };
    let best_split = |offset| {
        let splits = records.iter_mut().filter_map(|(delimiter, record)| {
            record.read(&window[offset..]).ok()?;
            Some(Line::split(record, *delimiter, offset))
        });
        splits.min_by_key(|line| Reverse((line.fields, line.width())))
    };
    (0..window.len()).filter(starts_line).take(LINES_SEARCHED).filter_map(best_split).collect()
}
