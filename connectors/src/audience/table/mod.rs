//! CSV, with any of the usual delimiters.

mod header;
mod record;

use anyhow::{Context, Result, anyhow, ensure};
use bellwire_schemas::{Place, Row, spreadsheet};

use self::record::Record;
use super::{
    Entries, Entry, cell,
    columns::{self, Column},
    text::{self, NOT_UTF8, Text},
};

pub struct Table {
    text: Text,
    record: Record,
    columns: Vec<Column>,
    /// The first column with a user or an address.
    key: usize,
}

impl Table {
    pub fn new(mut text: Text) -> Result<Self> {
        let record = Record::new(header::find(&mut text)?);
        let mut table = Self { text, record, columns: Vec::new(), key: 0 };
        let place = table.advance()?.context("the header is missing")?;
        ensure!(table.record.cells().all(|it| str::from_utf8(it).is_ok()), "{place}: {NOT_UTF8}");
        table.adopt(table.as_header()).context(place)?;
        Ok(table)
    }

    fn advance(&mut self) -> Result<Option<Place>> {
        if self.text.skip(text::is_line_break)?.is_none() {
            return Ok(None);
        }
        let place = self.text.place().clone();
        self.record.read(self.text.window()).map_err(|problem| anyhow!("{place}: {problem}"))?;
        self.text.consume(self.record.length);
        Ok(Some(place))
    }

    fn as_header(&self) -> Vec<Column> {
        Column::all(self.record.names())
    }

    fn adopt(&mut self, columns: Vec<Column>) -> Result<()> {
        columns::check(&columns)?;
        self.key = columns.iter().take_while(|column| !column.is_recipient()).count();
        self.columns = columns;
        Ok(())
    }

    /// Follows the header of a file that was appended to this one, if the record is that.
    fn follow_header(&mut self) -> Result<bool> {
        let key = self.record.cell(self.key);
        if key.is_empty() || key.iter().any(|byte| byte.is_ascii_digit() || *byte == b'@') {
            return Ok(false);
        }
        let key = Column::all([String::from_utf8_lossy(key)]).remove(0);
        if !key.is_field() && !self.columns.contains(&key) {
            return Ok(false);
        }
        let found = self.as_header();
        if found.len() == self.columns.len() && self.columns.iter().all(|it| found.contains(it)) {
            return self.adopt(found).map(|()| true);
        }
        // Somebody's id may be `user`, but nobody's address is `email`.
        let is_id = self.columns[self.key] == Column::User
            && found.iter().filter(|column| column.is_field()).count() < 2;
        ensure!(
            is_id || !found.iter().any(Column::is_recipient),
            "this is a second header, with other columns; keep such files apart, in one folder"
        );
        Ok(false)
    }

    fn misfit(&self, width: usize) -> Option<String> {
        let (count, expected) = (self.record.count(), self.columns.len());
        let (cells, advice) = if width > expected {
            (width, "put quotes around a cell that holds the delimiter")
        } else if count == 1 && expected > 1 {
            (count, "is this a note, or a row with another delimiter?")
        } else if count < expected && self.record.is_unterminated {
            (count, "the file may be cut short")
        } else {
            return None;
        };
        let noun = if cells == 1 { "cell" } else { "cells" };
        Some(format!("the row has {cells} {noun} and the header has {expected}; {advice}"))
    }

    fn entry(&self, place: Place, width: usize) -> Entry {
        if let Some(problem) = self.misfit(width) {
            return Entry::bad(place, "", problem);
        }
        let mut row = Row { place, ..Row::default() };
        // An unnamed first column is the row numbers that R and pandas write.
        let first = usize::from(self.columns[0] == Column::Unnamed);
        for (index, column) in self.columns.iter().enumerate().take(width).skip(first) {
            let text = str::from_utf8(self.record.cell(index)).map_err(|_| NOT_UTF8);
            if let Err(problem) = text.and_then(|it| cell::put(&mut row, column, unwrapped(it))) {
                return Entry::bad(row.place, column.name(), problem);
            }
        }
        Entry::Row(row)
    }
}

/// Undoes what CSV has no syntax for: a database's null, quotes after a space, and the `="007"` or
/// `'007` that keeps a spreadsheet from seeing a number.
fn unwrapped(cell: &str) -> &str {
    match cell.as_bytes() {
        b"NULL" | b"\\N" => "",
        [b' ' | b'=', b'"', .., b'"'] => &cell[2..cell.len() - 1],
        _ => spreadsheet::unguard(cell),
    }
}

impl Entries for Table {
    fn next_entry(&mut self) -> Result<Option<Entry>> {
        while let Some(place) = self.advance()? {
            let width = self.record.width();
            if width > 0 && !self.follow_header().with_context(|| place.clone())? {
                return Ok(Some(self.entry(place, width)));
            }
        }
        Ok(None)
    }
}
