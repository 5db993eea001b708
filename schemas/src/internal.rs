//! The encoding of records that only Bellwire reads: a format byte, then postcard.

use serde::{Deserialize, Serialize};

/// See docs/formats.md before changing any type that is stored.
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

/// The bytes that a value adds to a record.
pub fn size(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, postcard::ser_flavors::Size::default())
        .expect("as in encode")
}

pub fn decode<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T, DecodeError> {
    match bytes.split_first() {
        Some((&FORMAT, rest)) => postcard::from_bytes(rest).map_err(|_| DecodeError::Foreign),
        // Formats stay below 9, the first byte that text can start with.
        Some((&format @ 2..9, _)) => Err(DecodeError::NewerFormat(format)),
        _ => Err(DecodeError::Foreign),
    }
}

/// Encodes one of a run of values that never leave this process, reusing the buffer.
pub fn pack<'a>(buffer: &'a mut Vec<u8>, value: &impl Serialize) -> &'a [u8] {
    buffer.clear();
    *buffer = postcard::to_extend(value, std::mem::take(buffer)).expect("as in encode");
    buffer
}

/// The values that were [packed](pack) one after another.
pub fn unpack<'a, T: Deserialize<'a>>(
    mut bytes: &'a [u8],
) -> impl Iterator<Item = Result<T, DecodeError>> {
    std::iter::from_fn(move || {
        let whole = Some(std::mem::take(&mut bytes)).filter(|it| !it.is_empty())?;
        Some(postcard::take_from_bytes(whole).map_err(|_| DecodeError::Foreign).map(
            |(value, rest)| {
                bytes = rest;
                value
            },
        ))
    })
}
