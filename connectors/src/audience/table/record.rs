//! Splits one record of CSV, and notices the broken quoting that a CSV parser lets pass.

use csv_core::ReadRecordResult;

use crate::audience::{LONGEST_ROW, MOST_COLUMNS, columns, text};

/// A spreadsheet pads rows with empty cells, up to this many in all.
const MOST_CELLS: usize = 16_384;

pub struct Record {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
    count: usize,
    /// Of the record as written.
    pub length: usize,
    /// The file ended before the line did.
    pub is_unterminated: bool,
}

impl Record {
    pub fn new(delimiter: u8) -> Self {
        Self {
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            bytes: vec![0; LONGEST_ROW + 3],
            ends: vec![0; MOST_CELLS],
            count: 0,
            length: 0,
            is_unterminated: false,
        }
    }

    /// Reads the record at the start of `window`. After a failure, no one can tell where the next
    /// one starts.
    pub fn read(&mut self, window: &[u8]) -> Result<(), String> {
        const UNCLOSED: &str = "a quote opens a cell and is not closed at the cell's end; \
                                write a quote inside a quoted cell twice";
        self.parser.reset();
        let (mut result, length, written, count) =
            self.parser.read_record(window, &mut self.bytes, &mut self.ends);
        (self.length, self.count) = (length, count);
        self.is_unterminated = result == ReadRecordResult::InputEmpty && length <= LONGEST_ROW;
        if self.is_unterminated {
            let (bytes, ends) = (&mut self.bytes[written..], &mut self.ends[count..]);
            let (last, _, _, more) = self.parser.read_record(b"\n", bytes, ends);
            (result, self.count) = (last, count + more);
        }
        let spans_lines = memchr::memchr2(b'\n', b'\r', &self.bytes[..written]).is_some();
        match result {
            ReadRecordResult::Record if spans_lines && !self.is_well_quoted(&window[..length]) => {
                Err(UNCLOSED.to_owned())
            }
            ReadRecordResult::Record => Ok(()),
            ReadRecordResult::OutputEndsFull => Err(columns::too_many()),
            _ if self.is_unterminated => Err(UNCLOSED.to_owned()),
            _ if spans_lines => Err(format!("{}, or {UNCLOSED}", text::too_long())),
            _ => Err(text::too_long()),
        }
    }

    /// A stray quote swallows the lines up to the next quote, and then more text follows in the
    /// same cell. Quoting such a cell again does not give what was written.
    fn is_well_quoted(&self, written: &[u8]) -> bool {
        self.cells().filter(|cell| cell.iter().copied().any(text::is_line_break)).all(|cell| {
            let pieces: Vec<_> = cell.trim_ascii_end().split(|byte| *byte == b'"').collect();
            let opened = [b"\"", &pieces.join(&b"\"\""[..])[..]].concat();
            memchr::memmem::find_iter(written, &opened)
                .any(|at| written[at + opened.len()..].trim_ascii_start().starts_with(b"\""))
        })
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn cell(&self, index: usize) -> &[u8] {
        if index >= self.count {
            return &[];
        }
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.bytes[start..self.ends[index]]
    }

    /// The number of cells, without the blank ones at the end.
    pub fn width(&self) -> usize {
        (0..self.count).rfind(|at| !self.cell(*at).trim_ascii().is_empty()).map_or(0, |at| at + 1)
    }

    pub fn cells(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.width()).map(|index| self.cell(index))
    }

    /// The cells taken as a header, of which one past the limit is enough to refuse it.
    pub fn names(&self) -> impl Iterator<Item = std::borrow::Cow<'_, str>> {
        self.cells().take(MOST_COLUMNS + 1).map(String::from_utf8_lossy)
    }
}
