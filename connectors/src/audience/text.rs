//! A window over a file's text, in which the next row always lies whole.

use std::{
    io::{Cursor, Read},
    sync::Arc,
};

use anyhow::{Context, Result, anyhow};
use bellwire_schemas::Place;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::LONGEST_ROW;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
pub const NOT_UTF8: &str = "the text is not UTF-8; save the file as UTF-8";
const GZIP: [u8; 2] = [0x1f, 0x8b];
/// A row and the byte that ends it.
const WINDOW: usize = LONGEST_ROW + 1;

pub struct Text {
    input: Box<dyn Read + Send>,
    is_gzip: bool,
    buffer: Vec<u8>,
    start: usize,
    exhausted: bool,
    place: Place,
    after_carriage_return: bool,
}

impl Text {
    pub fn new(mut stored: impl Read + Send + 'static, file: Option<Arc<str>>) -> Result<Self> {
        let place = Place { file, line: 1 };
        let mut magic = Vec::new();
        let peeked = stored.by_ref().take(2).read_to_end(&mut magic);
        peeked.with_context(|| format!("{place}: cannot read"))?;
        let is_gzip = magic == GZIP;
        let stored = Cursor::new(magic).chain(stored);
        let bytes: Box<dyn Read + Send> =
            if is_gzip { Box::new(MultiGzDecoder::new(stored)) } else { Box::new(stored) };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Self {
            input: Box::new(text),
            is_gzip,
            buffer: Vec::new(),
            start: 0,
            exhausted: false,
            place,
            after_carriage_return: false,
        })
    }

    /// Drops the bytes that `is_filler` picks, and the marks that joining files leaves behind.
    /// Returns the byte after them, with the window full unless the file ends in it.
    pub fn skip(&mut self, is_filler: impl Fn(u8) -> bool) -> Result<Option<u8>> {
        loop {
            if self.buffer.len() - self.start < WINDOW && !self.exhausted {
                self.refill()?;
            }
            let window = self.window();
            match window.iter().take_while(|byte| is_filler(**byte)).count() {
                0 if window.starts_with(BYTE_ORDER_MARK) => self.consume(BYTE_ORDER_MARK.len()),
                0 => return Ok(window.first().copied()),
                filler => self.consume(filler),
            }
        }
    }

    fn refill(&mut self) -> Result<()> {
        self.buffer.drain(..self.start);
        self.start = 0;
        let wanted = 3 * WINDOW;
        let read = self.input.by_ref().take(wanted as u64).read_to_end(&mut self.buffer);
        let read = read.map_err(|error| {
            // A decoder passes on the failures of what it reads, which are of other kinds.
            use std::io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
            self.consume(self.buffer.len());
            let cause = match error.kind() {
                UnexpectedEof if self.is_gzip => "the gzip data is cut short",
                InvalidData | InvalidInput if self.is_gzip => "the gzip data is damaged",
                _ => "cannot read",
            };
            anyhow!(error).context(format!("{}: {cause}", self.place))
        })?;
        self.exhausted = read < wanted;
        Ok(())
    }

    pub fn window(&self) -> &[u8] {
        let rest = &self.buffer[self.start..];
        &rest[..rest.len().min(WINDOW)]
    }

    /// If so, what does not end in the window is too long. If not, the file ends there.
    pub fn window_is_full(&self) -> bool {
        self.window().len() == WINDOW
    }

    pub fn consume(&mut self, length: usize) {
        let gone = &self.buffer[self.start..][..length];
        for at in memchr::memchr2_iter(b'\n', b'\r', gone) {
            let after_return =
                if at == 0 { self.after_carriage_return } else { gone[at - 1] == b'\r' };
            self.place.line += u64::from(gone[at] == b'\r' || !after_return);
        }
        self.after_carriage_return =
            gone.last().map_or(self.after_carriage_return, |it| *it == b'\r');
        self.start += length;
    }

    /// Of the window's first byte.
    pub fn place(&self) -> &Place {
        &self.place
    }
}

pub fn is_line_break(byte: u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub fn too_long() -> String {
    format!("the row is longer than the limit of {} KiB", LONGEST_ROW / 1024)
}
