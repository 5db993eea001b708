//! Mutation fuzzing of the decoders and parsers, and what it has found. See docs/testing.md.

mod audiences;
mod avro;
mod callbacks;
mod records;

use allocation_counter::AllocationInfo;

/// Runs a decoder, which may allocate only in proportion to its input. Counting all that it
/// allocates, and not the peak, bounds its work too.
#[track_caller]
fn bounded<T>(input: &[u8], decode: impl FnOnce() -> T) -> T {
    within_bounds(input, decode, |counts| counts.bytes_total)
}

/// Counts only the peak.
#[track_caller]
fn held_within_bounds<T>(input: &[u8], decode: impl FnOnce() -> T) -> T {
    within_bounds(input, decode, |counts| counts.bytes_max)
}

#[track_caller]
fn within_bounds<T>(
    input: &[u8],
    decode: impl FnOnce() -> T,
    cost: fn(AllocationInfo) -> u64,
) -> T {
    let mut decoded = None;
    let allocated = cost(allocation_counter::measure(|| decoded = Some(decode())));
    let allowed = (32 << 20) + 1024 * input.len() as u64;
    assert!(allocated <= allowed, "{} bytes in, and {allocated} allocated", input.len());
    decoded.unwrap()
}
