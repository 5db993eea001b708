//! Text files as editors save them.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// Honours a byte order mark. Bytes that are not UTF-8 pass through, for the parser to refuse.
pub fn decode(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}
