//! What the book holds under one key. Each slot keeps its greatest value, and values sort by
//! version, so edits may be stored in any order and any number of times.

use serde::{Deserialize, Serialize};

use crate::{
    Digest, Endpoint, Millis, Name, Person,
    address::Address,
    internal::{self, DecodeError},
};

/// A card keeps this many devices and notes of removal, and forgets those that changed longest ago.
pub const MOST_DEVICES: usize = 500;

/// Orders updates: by when they were true, then by when they came.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    as_of: u64,
    arrived: u64,
    serial: u64,
}

/// A version in 64 bits, for a store's timestamps. A later version never has a lower one.
pub type Tick = i64;

impl Version {
    /// An `as_of` for what has no date. Any dated update beats it.
    pub const UNDATED: Millis = Millis(0);
    /// 1971: in microseconds, it is above any arrival in milliseconds.
    const FIRST_DATE: u64 = 365 * 24 * 3600 * 1000;

    /// `serial` orders updates that arrive in the same millisecond.
    pub fn new(as_of: Option<Millis>, arrived: Millis, serial: u64) -> Self {
        let number = |time: Millis| u64::try_from(time.0).unwrap_or(0);
        // A date in the future would beat every update until then.
        let as_of = number(as_of.unwrap_or(arrived).min(arrived));
        let as_of = if as_of < Self::FIRST_DATE { 0 } else { as_of };
        Self { as_of, arrived: number(arrived), serial }
    }

    pub fn as_of(self) -> Millis {
        Millis(self.as_of as i64)
    }

    fn date(self) -> Option<Millis> {
        Some(self.as_of()).filter(|date| *date != Self::UNDATED)
    }

    pub fn tick(self) -> Tick {
        self.date().map_or(self.arrived as Tick, |date| date.0 * 1000)
    }
}

/// Stored keys hold a variant's position, so new ones go last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Slot {
    /// On a user's card, a device or a removed address. On a device's card, a user who claims it.
    Member(Digest),
    /// Every older entry is void.
    Replaced,
    Email,
    Sms,
    Locale,
    TimeZone,
}

impl Slot {
    pub fn is_member(self) -> bool {
        matches!(self, Self::Member(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Fact {
    Address {
        address: Address,
        app: Option<Name>,
    },
    Text(Name),
    /// Last, so that it overwrites a fact of the same version.
    Nothing,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub slot: Slot,
    pub version: Version,
    pub fact: Fact,
}

impl Entry {
    pub fn blank(slot: Slot, version: Version) -> Self {
        Self { slot, version, fact: Fact::Nothing }
    }

    /// The slot and the value. Of two values for one slot, the greater bytes hold.
    pub fn encode(&self) -> (Vec<u8>, Vec<u8>) {
        let Version { as_of, arrived, serial } = self.version;
        let version = [as_of, arrived, serial].map(u64::to_be_bytes);
        (internal::encode(&self.slot), internal::encode(&(version, &self.fact)))
    }

    pub fn decode(slot: &[u8], value: &[u8]) -> Result<Self, DecodeError> {
        let (version, fact): ([[u8; 8]; 3], _) = internal::decode(value)?;
        let [as_of, arrived, serial] = version.map(u64::from_be_bytes);
        Ok(Self {
            slot: internal::decode(slot)?,
            version: Version { as_of, arrived, serial },
            fact,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Entries of one version, each in a slot of its own.
    Write(Vec<Entry>),
    /// Drops the members up to this tick. A store may also ignore any that come later.
    Forget(Tick),
}

impl Edit {
    pub fn blank(slot: Slot, version: Version) -> Self {
        Self::Write(vec![Entry::blank(slot, version)])
    }
}

/// One entry for each slot that has been written, in the order of the slots.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Card(Vec<Entry>);

impl Card {
    /// For a slot that it does not have yet.
    pub fn insert(&mut self, entry: Entry) {
        self.0.insert(self.0.partition_point(|other| other.slot < entry.slot), entry);
    }

    pub fn entries(&self) -> &[Entry] {
        &self.0
    }

    fn entry(&self, slot: Slot) -> Option<&Entry> {
        self.0.binary_search_by_key(&slot, |entry| entry.slot).ok().map(|index| &self.0[index])
    }

    /// Whether a later replacement or removal has undone the entry.
    fn voids(&self, entry: &Entry) -> bool {
        let later = |slot| self.entry(slot).is_some_and(|it| it.version > entry.version);
        match &entry.fact {
            // A device's removal takes the device's own slot.
            Fact::Address { address, .. } if !entry.slot.is_member() => {
                later(Slot::Replaced) || later(Slot::Member(address.digest()))
            }
            _ => later(Slot::Replaced),
        }
    }

    /// Whether the card says what the entry does, in whichever version.
    pub fn agrees_with(&self, entry: &Entry) -> bool {
        let held = self.entry(entry.slot).filter(|held| !self.voids(held));
        held.map_or(&Fact::Nothing, |held| &held.fact) == &entry.fact
    }

    /// `None` if nothing is known of the user.
    pub fn into_person(mut self, user: &Name) -> Option<Person> {
        let mut person = Person::default();
        for index in 0..self.0.len() {
            if self.voids(&self.0[index]) {
                continue;
            }
            let Entry { slot, version, fact } = &mut self.0[index];
            match (std::mem::replace(fact, Fact::Nothing), slot) {
                (Fact::Address { address, app }, _) => {
                    person.endpoints.push(Endpoint { address, app, registered_at: version.date() });
                }
                (Fact::Text(locale), Slot::Locale) => person.locale = Some(locale),
                (Fact::Text(zone), _) => person.time_zone = Some(zone),
                (Fact::Nothing, _) => {}
            }
        }
        person.tidy();
        (person != Person::default()).then(|| Person { user: Some(user.clone()), ..person })
    }

    /// The edits that take void addresses out of storage, and keep the card within its bound.
    pub fn tidying(&self) -> Vec<Edit> {
        let members = self.0.iter().filter(|entry| entry.slot.is_member());
        let mut ticks: Vec<_> = members.map(|entry| entry.version.tick()).collect();
        ticks.sort_unstable();
        let replaced = self.entry(Slot::Replaced).map(|entry| entry.version.tick() - 1);
        let replaced = replaced.filter(|tick| ticks.first().is_some_and(|first| first <= tick));
        let cut = replaced.max(ticks.iter().nth_back(MOST_DEVICES).copied());

        let is_cut = |entry: &Entry| entry.slot.is_member() && Some(entry.version.tick()) <= cut;
        let void = self.0.iter().filter(|it| it.fact != Fact::Nothing && self.voids(it));
        let blanks = void.filter(|it| !is_cut(it)).map(|it| Edit::blank(it.slot, it.version));
        blanks.chain(cut.map(Edit::Forget)).collect()
    }
}
