//! An audience's records on the audiences topic.

use anyhow::Result;
use bellwire_connectors::log::Record;
use bellwire_schemas::{
    campaign::{Audience, Member},
    internal,
};

use crate::{plant::Plant, scan::Scanner};

/// A chunk's number counts within its partition, so that the keys can be listed without reading.
pub fn key(audience: u64, number: u32) -> Vec<u8> {
    [&audience.to_be_bytes()[..], &number.to_be_bytes()].concat()
}

/// The cohort comes first in the value, so that other cohorts' readers skip it undecoded.
pub fn record(audience: u64, number: u32, cohort: u8, members: &[Member]) -> Record {
    Record::new(Some(key(audience, number)), Some(internal::encode(&(cohort, members))))
}

/// `None` for another audience's chunk or, if one is named, another cohort's.
pub fn members(record: &Record, audience: u64, cohort: Option<u8>) -> Result<Option<Vec<Member>>> {
    let ours = record.key.as_ref().is_some_and(|key| key.starts_with(&audience.to_be_bytes()));
    let Some(value) = record.value.as_deref().filter(|_| ours) else { return Ok(None) };
    if cohort.is_some_and(|wanted| internal::decode::<u8>(value).is_ok_and(|found| found != wanted))
    {
        return Ok(None);
    }
    Ok(Some(internal::decode::<(u8, Vec<Member>)>(value)?.1))
}

/// Visits each chunk of one partition, with its offset.
pub fn scan(
    plant: &Plant,
    scanner: &mut Scanner,
    (audience, partition): (&Audience, u32),
    mut visit: impl FnMut(u64, Vec<Member>) -> Result<()>,
) -> Result<()> {
    let spans = audience.cohorts.iter().filter_map(|cohort| cohort.offsets.get(partition as usize));
    let whole = spans.filter(|span| !span.is_empty()).cloned();
    let whole = whole.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default();
    scanner.scan((&plant.topics.audiences, partition), whole, |offset, record| {
        members(&record, audience.id, None)?.map_or(Ok(()), |members| visit(offset, members))
    })
}
