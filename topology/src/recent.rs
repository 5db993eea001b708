//! The requests that this process last took in, so that a look-up finds them before the store does.

use std::{
    hash::{BuildHasher, RandomState},
    mem,
    time::Duration,
};

use bellwire_processors::Suppressions;
use bellwire_schemas::{Lane, Millis, Name, Notification, Status, Subject};
use foldhash::HashMap;
use parking_lot::Mutex;

/// A lane remembers at least this many, and at most twice as many.
const GENERATION: usize = 28_000;
/// Or else those of this long, for which the store may give way to a burst.
const GENERATION_LASTS: Duration = Duration::from_mins(5);

pub struct Acceptance {
    /// Of the service and the id, which may be long.
    hash: u64,
    category: Name,
    user: Option<Name>,
    pub lane: Lane,
    taken_at: Millis,
}

#[derive(Default)]
struct Generations {
    newer: HashMap<u64, Acceptance>,
    older: HashMap<u64, Acceptance>,
    began_at: Millis,
}

pub struct Recent {
    hasher: RandomState,
    retention: Duration,
    /// Apart, so that a bulk flood does not push out a login code.
    lanes: Mutex<[Generations; Lane::ALL.len()]>,
}

impl Recent {
    /// `retention` is the store's: what it has dropped must not come back as queued.
    pub fn new(retention: Duration) -> Self {
        Self { hasher: RandomState::new(), retention, lanes: Mutex::default() }
    }

    pub fn acceptance(&self, subject: &Subject, user: Option<Name>) -> Acceptance {
        Acceptance {
            hash: self.hash(&subject.service, &subject.id),
            category: subject.category.clone(),
            user,
            lane: subject.lane,
            taken_at: subject.taken_at,
        }
    }

    pub fn remember(&self, accepted: impl IntoIterator<Item = Acceptance>) {
        let mut lanes = self.lanes.lock();
        for acceptance in accepted {
            let Generations { newer, older, began_at } = &mut lanes[acceptance.lane as usize];
            if newer.len() == GENERATION || acceptance.taken_at.since(*began_at) > GENERATION_LASTS
            {
                *began_at = acceptance.taken_at;
                mem::swap(newer, older);
                newer.clear();
            }
            newer.insert(acceptance.hash, acceptance);
        }
    }

    pub fn queued(
        &self,
        service: &str,
        id: &str,
        suppressions: &Suppressions,
        now: Millis,
    ) -> Option<Notification> {
        let (hash, lanes) = (self.hash(service, id), self.lanes.lock());
        let found = lanes
            .iter()
            .filter_map(|lane| lane.newer.get(&hash).or_else(|| lane.older.get(&hash)))
            .filter(|it| {
                !it.user.as_ref().is_some_and(|user| suppressions.erased_since(user, it.taken_at))
            })
            .find(|it| now.since(it.taken_at) < self.retention)?;
        Some(Notification {
            service: service.into(),
            id: id.into(),
            campaign: None,
            category: found.category.clone(),
            lane: found.lane,
            status: Status::Queued,
            reason: None,
            taken_at: found.taken_at,
            receipts: Vec::new(),
        })
    }

    fn hash(&self, service: &str, id: &str) -> u64 {
        self.hasher.hash_one((service, id))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_forgets_a_lanes_oldest_and_what_is_past_retention() {
        let recent = Recent::new(Duration::from_secs(1));
        let accept = |id: &str, lane, at| {
            let hash = recent.hash("shop", id);
            recent.remember([Acceptance {
                hash,
                category: "c".into(),
                user: None,
                lane,
                taken_at: Millis(at),
            }]);
        };
        accept("code", Lane::Urgent, 0);
        (0..=2 * GENERATION).for_each(|n| accept(&n.to_string(), Lane::Bulk, 0));

        let knows = |id: &str, at| {
            recent.queued("shop", id, &Suppressions::default(), Millis(at)).is_some()
        };
        assert!(knows("code", 999) && knows(&GENERATION.to_string(), 0));
        assert!(!knows("0", 0) && !knows("code", 1000));

        accept("later", Lane::Urgent, 300_001);
        assert!(knows("code", 0));
        accept("much later", Lane::Urgent, 600_002);
        assert!(!knows("code", 0) && knows("later", 0));
    }
}
