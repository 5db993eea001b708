//! The encoding of records that only Bellwire reads: a format byte, then postcard.

use serde::{Deserialize, Serialize};

const FORMAT: u8 = 1;

#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the record is in format {0}, and this Bellwire reads format {FORMAT}: upgrade it")]
    NewerFormat(u8),
    #[error("the record is not one that Bellwire wrote")]
    Foreign,
}

pub fn encode<T: Serialize + ?Sized>(record: &T) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(256);
    bytes.push(FORMAT);
    postcard::to_extend(record, bytes).expect("internal records have sequences of known length")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    match bytes.split_first() {
        Some((&FORMAT, rest)) => postcard::from_bytes(rest).map_err(|_| DecodeError::Foreign),
        // Formats stay below 9, the first byte that text can start with.
        Some((&format @ 2..9, _)) => Err(DecodeError::NewerFormat(format)),
        _ => Err(DecodeError::Foreign),
    }
}
