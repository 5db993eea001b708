//! Brings each person's rows together and gives each address to one person, in flat memory.
//!
//! Rows are spilled to disk by person, and their addresses' digests by address. Each bucket is then
//! small enough to sort in memory.

use std::{path::Path, sync::mpsc, thread};

use anyhow::{Context, Result};
use bellwire_connectors::spill::Spill;
use bellwire_processors::Suppressions;
use bellwire_schemas::{Digest, Person, campaign::Member, internal};
use foldhash::{HashMap, HashMapExt, HashSet};

const BUCKETS: usize = 512;

/// A band's partitions are visited together, so that they can be written together.
pub fn band(partition: u32) -> usize {
    partition as usize / 12
}

/// An address, then who claims it. Claims sort so that the last of an address's wins: a user whom it
/// has left loses to anyone, a row with a user beats one without, which would escape the user's
/// opt-outs, and then the later row wins.
#[derive(PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize)]
struct Claim {
    address: Digest,
    still_theirs: bool,
    has_user: bool,
    row: u64,
    bucket: usize,
}

pub struct Sorter {
    partitions: u32,
    buckets_per_band: usize,
    rows: u64,
    /// For each partition, its rows and their size.
    load: Vec<(usize, usize)>,
    people: Spill,
    claims: Spill,
    /// By the bucket of the row that lost: the row and the address.
    losses: Spill,
    buffer: Vec<u8>,
}

impl Sorter {
    pub fn new(folder: &Path, partitions: u32) -> Result<Self> {
        let bands = band(partitions - 1) + 1;
        let buckets_per_band = (BUCKETS / bands).max(1);
        let buckets = buckets_per_band * bands;
        Ok(Self {
            partitions,
            buckets_per_band,
            rows: 0,
            load: vec![(0, 0); partitions as usize],
            people: Spill::new(folder, buckets)?,
            claims: Spill::new(folder, 256)?,
            losses: Spill::new(folder, buckets)?,
            buffer: Vec::new(),
        })
    }

    pub fn add(&mut self, member: &Member, suppressions: &Suppressions) -> Result<()> {
        let (row, person) = (self.rows, &member.person);
        self.rows += 1;
        let spread = person.partition(self.partitions * self.buckets_per_band as u32);
        let (partition, within) = (spread % self.partitions, spread / self.partitions);
        let bucket = band(partition) * self.buckets_per_band + within as usize;
        let load = &mut self.load[partition as usize];
        *load = (load.0 + 1, load.1 + member.size());
        self.people.push(bucket, internal::pack(&mut self.buffer, &(row, partition, member)))?;
        for endpoint in &person.endpoints {
            let address = endpoint.address.digest();
            let claim = Claim {
                address,
                still_theirs: !person
                    .user
                    .as_ref()
                    .is_some_and(|user| suppressions.has_moved(address, user)),
                has_user: person.user.is_some(),
                row,
                bucket,
            };
            self.claims
                .push(claim.address.0[0].into(), internal::pack(&mut self.buffer, &claim))?;
        }
        Ok(())
    }

    fn buckets(&self) -> usize {
        self.buckets_per_band * (band(self.partitions - 1) + 1)
    }

    /// The most rows, and the most bytes, that any partition has.
    pub fn heaviest(&self) -> (usize, usize) {
        self.load.iter().fold((0, 0), |most, load| (most.0.max(load.0), most.1.max(load.1)))
    }

    /// Visits every person once, with their partition, one [`band`] after another.
    pub fn finish(mut self, mut visit: impl FnMut(u32, Member) -> Result<()>) -> Result<()> {
        for bucket in 0..256 {
            let mut claims = internal::unpack::<Claim>(&self.claims.take(bucket)?)
                .collect::<Result<Vec<_>, _>>()?;
            let number = |claim: &Claim| u128::from_be_bytes(claim.address.0);
            claims.sort_unstable_by(|a, b| number(a).cmp(&number(b)).then_with(|| a.cmp(b)));
            for pair in claims.windows(2).filter(|pair| pair[0].address == pair[1].address) {
                // One row may hold the same text on two channels.
                if pair[0].row != pair[1].row {
                    let Claim { row, address, bucket, .. } = pair[0];
                    self.losses.push(bucket, internal::pack(&mut self.buffer, &(row, address)))?;
                }
            }
        }
        // The next bucket is merged while the last is visited.
        let (merged, to_visit) = mpsc::sync_channel(0);
        thread::scope(|scope| {
            thread::Builder::new().name("merge".into()).spawn_scoped(scope, move || {
                (0..self.buckets()).all(|bucket| merged.send(self.merge(bucket)).is_ok())
            })?;
            to_visit.into_iter().try_for_each(|members| {
                members?.into_iter().try_for_each(|(partition, it)| visit(partition, it))
            })
        })
    }

    /// A row keeps its partition even if it loses the address that chose it, or bands would mix.
    fn merge(&mut self, bucket: usize) -> Result<Vec<(u32, Member)>> {
        let lost: HashSet<(u64, Digest)> =
            internal::unpack(&self.losses.take(bucket)?).collect::<Result<_, _>>()?;
        let expected = self.rows as usize / self.buckets() * 9 / 8;
        let mut members = Vec::<(u32, Member)>::with_capacity(expected);
        let mut places = HashMap::with_capacity(expected);
        for entry in internal::unpack::<(u64, u32, Member)>(&self.people.take(bucket)?) {
            let (row, partition, mut member) = entry.context("reading a temporary file")?;
            let endpoints = &mut member.person.endpoints;
            if !lost.is_empty() && !endpoints.is_empty() {
                endpoints.retain(|endpoint| !lost.contains(&(row, endpoint.address.digest())));
                // A user stays, to be accounted for.
                if endpoints.is_empty() && member.person.user.is_none() {
                    continue;
                }
            }
            let place =
                member.person.user.clone().map(|user| *places.entry(user).or_insert(members.len()));
            let fits = |(_, first): &&mut (u32, Member)| {
                first.person.endpoints.len() + member.person.endpoints.len()
                    <= Person::MOST_ADDRESSES
            };
            match place.and_then(|place| members.get_mut(place)).filter(fits) {
                Some((_, first)) => {
                    first.person.absorb(member.person);
                    first.from_contacts &= member.from_contacts;
                }
                None => {
                    // Beyond the limit a user counts as a further person, and loses no address.
                    if place.is_some_and(|place| place < members.len()) {
                        places.extend(member.person.user.clone().map(|user| (user, members.len())));
                    }
                    members.push((partition, member));
                }
            }
        }
        Ok(members)
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::Channel;
    use serde_json::json;

    use super::*;

    #[test]
    fn repeated_people_merge_and_a_shared_address_goes_to_one_of_them() {
        let folder = tempfile::tempdir().unwrap();
        let mut sorter = Sorter::new(folder.path(), 30).unwrap();
        let rows = [
            json!({"user": "a", "apns": ["0a"]}),
            json!({"user": "a", "apns": ["0A", "0b"]}),
            json!({"user": "b", "apns": ["0c", "0d"]}),
            json!({"user": "c", "apns": ["0d"]}),
            json!({"apns": ["0c"]}),
            json!({"apns": ["0e"]}),
            json!({"apns": ["0e"]}),
        ];
        let filler = (0..20_000)
            .map(|n| json!({"user": format!("n{}", n % 10_000), "fcm": [format!("{n:0>900}")]}));
        let losers = (0..20).flat_map(|n| {
            [json!({"sns": [format!("a{n}"), format!("b{n}")]}), json!({"sns": [format!("a{n}")]})]
        });
        for to in rows.into_iter().chain(filler).chain(losers) {
            let person = Person::new(serde_json::from_value(to).unwrap()).unwrap();
            sorter.add(&Member { person, ..Member::default() }, &Suppressions::default()).unwrap();
        }
        let (mut found, mut bands, mut fillers) = (Vec::new(), Vec::new(), 0);
        let visit = |partition, Member { person, .. }| {
            bands.push(band(partition));
            if person.endpoints[0].address.channel == Channel::Sns {
                return Ok(());
            }
            assert_eq!(partition, person.partition(30));
            let texts: Vec<_> =
                person.endpoints.iter().map(|it| it.address.text.as_str()).collect();
            match person.user.as_deref().unwrap_or("-") {
                user if user.starts_with('n') => fillers += usize::from(texts.len() == 2),
                user => found.push(format!("{user} {}", texts.join(" "))),
            }
            Ok(())
        };
        sorter.finish(visit).unwrap();
        bands.dedup();
        assert_eq!(bands, [0, 1, 2]);
        found.sort();
        assert_eq!(found, ["- 0e", "a 0a 0b", "b 0c", "c 0d"]);
        assert_eq!(fillers, 10_000);
    }
}
