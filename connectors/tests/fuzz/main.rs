//! Mutation fuzzing of the decoders and parsers, and what it has found. See docs/testing.md.

mod audiences;
mod avro;
mod callbacks;
mod records;

/// Runs a decoder, which may allocate only in proportion to its input. Counting all that it
/// allocates, and not the peak, bounds its work too.
#[track_caller]
fn bounded<T>(input: &[u8], decode: impl FnOnce() -> T) -> T {
    let mut decoded = None;
    let allocated = allocation_counter::measure(|| decoded = Some(decode())).bytes_total;
    let allowed = (32 << 20) + 1024 * input.len() as u64;
    assert!(allocated <= allowed, "{} bytes in, and {allocated} allocated", input.len());
    decoded.unwrap()
}
