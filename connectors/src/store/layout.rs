//! Where an outcome is filed, in either kind of store. Stored rows depend on all of it.

use std::{ops::Range, time::Duration};

use bellwire_schemas::{Digest, Millis, Name, Outcome, Report, Subject, internal};

use super::settings::DAY;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Index {
    ById,
    ByUser,
}

impl Index {
    pub const ALL: [Self; 2] = [Self::ById, Self::ByUser];

    /// An id is read oldest first, so that a flood of repeats cannot hide the original.
    pub fn order(self) -> &'static str {
        match self {
            Self::ById => "ASC",
            Self::ByUser => "DESC",
        }
    }
}

/// The id or the user that a look-up asks for.
#[derive(Clone, Copy, Debug)]
pub struct Owner {
    pub index: Index,
    pub digest: Digest,
    /// For a user, the hash by which Kafka chooses their partition.
    pub spread: u32,
}

impl Owner {
    pub fn id(service: &str, id: &str) -> Self {
        let digest = Digest::of_parts(&[service.as_bytes(), id.as_bytes()]);
        Self { index: Index::ById, digest, spread: u128::from_be_bytes(digest.0) as u32 }
    }

    pub fn user(user: &str) -> Self {
        let spread = murmur2::murmur2(user.as_bytes(), murmur2::KAFKA_SEED) & 0x7fff_ffff;
        Self { index: Index::ByUser, digest: Digest::of_user(user), spread }
    }
}

/// A position among one owner's rows: when the message was taken in, then a tie-break. In a user's
/// history all the outcomes of a notification have one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place(pub i64);

impl Place {
    const TIE_BITS: u32 = 20;

    fn new(taken_at: Millis, tie: u32) -> Self {
        let time = taken_at.0.clamp(0, i64::MAX >> Self::TIE_BITS);
        Self(time << Self::TIE_BITS | i64::from(tie % (1 << Self::TIE_BITS)))
    }

    pub fn taken_at(self) -> Millis {
        Millis(self.0 >> Self::TIE_BITS)
    }
}

/// The retention period at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub start: Millis,
    pub now: Millis,
}

impl Period {
    pub fn ending_now(retention: Duration) -> Self {
        let now = Millis::now();
        Self { start: Millis(now.0 - retention.as_millis() as i64), now }
    }

    /// Reaches a day ahead, for messages stamped by a clock that runs fast.
    pub fn places(self) -> Range<Place> {
        Place::new(self.start, 0)..Place::new(self.now + DAY, 0)
    }
}

/// An outcome on its way in.
pub struct Entry<'a> {
    pub subject: &'a Subject,
    pub outcome: &'a Outcome,
    id: Owner,
}

impl<'a> Entry<'a> {
    pub fn new(subject: &'a Subject, outcome: &'a Outcome) -> Self {
        Self { subject, outcome, id: Owner::id(&subject.service, &subject.id) }
    }

    pub fn filed_under(&self) -> impl Iterator<Item = (Owner, Place)> {
        let place = Place::new(self.subject.taken_at, self.outcome.status as u32);
        // A campaign is one id with millions of people.
        let by_id = self.subject.campaign().is_none().then_some((self.id, place));
        by_id.into_iter().chain(self.in_history())
    }

    pub fn in_history(&self) -> Option<(Owner, Place)> {
        let place = Place::new(self.subject.taken_at, self.id.spread);
        self.outcome.user.as_ref().map(|user| (Owner::user(user), place))
    }

    pub fn body(&self) -> Vec<u8> {
        internal::encode(&(self.subject, self.outcome))
    }
}

/// The outcomes that some look-up could find.
pub fn entries(reports: &[Report], period: Period) -> impl Iterator<Item = Entry<'_>> {
    let retained = reports.iter().filter(move |report| report.subject.taken_at >= period.start);
    retained.flat_map(|Report { subject, outcomes }| {
        let id = Owner::id(&subject.service, &subject.id);
        let findable = |user: &Option<Name>| user.is_some() || subject.campaign().is_none();
        let outcomes = outcomes.iter().filter(move |outcome| findable(&outcome.user));
        outcomes.map(move |outcome| Entry { subject, outcome, id })
    })
}

/// An outcome on its way out.
pub struct Row {
    pub place: Place,
    pub subject: Subject,
    pub outcome: Outcome,
}

impl Row {
    pub fn decode(place: Place, body: &[u8]) -> anyhow::Result<Self> {
        let (subject, outcome) = internal::decode(body)?;
        Ok(Self { place, subject, outcome })
    }
}
