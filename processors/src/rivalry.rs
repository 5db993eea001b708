//! Whose a device is, when several users have registered it.

use std::collections::BTreeMap;

use bellwire_schemas::{
    Digest, Suppression, SuppressionKind,
    contact::{Card, Edit, Slot, Version},
};

/// The claims on one device that have been heard of. The latest wins.
#[derive(Debug)]
pub struct Rivalry {
    device: Digest,
    /// By the user's digest.
    claims: BTreeMap<Digest, Version>,
    /// The winner and the number of claims when marks were last given out.
    marked: Option<(Digest, usize)>,
}

impl Rivalry {
    pub fn new(device: Digest, user: Digest, version: Version) -> Self {
        Self { device, claims: BTreeMap::from([(user, version)]), marked: None }
    }

    pub fn claim(&mut self, user: Digest, version: Version) {
        let known = self.claims.entry(user).or_insert(version);
        *known = version.max(*known);
    }

    /// Takes in the device's card.
    pub fn hear(&mut self, card: &Card) {
        for entry in card.entries() {
            if let Slot::Member(user) = entry.slot {
                self.claim(user, entry.version);
            }
        }
    }

    fn winner(&self) -> (Version, Digest) {
        let claims = self.claims.iter().map(|(user, version)| (*version, *user));
        claims.max().expect("it starts with a claim")
    }

    fn is_contested(&self) -> bool {
        self.claims.len() > 1
    }

    /// For the device's card.
    pub fn winning_claim(&self) -> Edit {
        let (version, user) = self.winner();
        Edit::blank(Slot::Member(user), version)
    }

    /// Records for the opt-outs topic: a ban for each loser, and a lift for the winner. There are
    /// none if the last ones still stand.
    pub fn new_marks(&mut self) -> Vec<(Digest, Option<Suppression>)> {
        let (version, winner) = self.winner();
        let standing = Some((winner, self.claims.len()));
        if !self.is_contested() || std::mem::replace(&mut self.marked, standing) == standing {
            return Vec::new();
        }
        let ban = Suppression { kind: SuppressionKind::Moved, at: version.as_of() };
        let mark = |user: &Digest| {
            (ban.kind.key(self.device.with(*user)), (*user != winner).then_some(ban))
        };
        self.claims.keys().map(mark).collect()
    }

    /// For the losers' cards.
    pub fn removals(&self) -> impl Iterator<Item = (Digest, Edit)> {
        let (version, winner) = self.winner();
        let losers = self.claims.keys().filter(move |user| **user != winner);
        losers.map(move |user| (*user, Edit::blank(Slot::Member(self.device), version)))
    }

    /// For the device's card, once the marks and the removals are stored.
    pub fn settlement(&self) -> Option<Edit> {
        self.is_contested().then(|| Edit::Forget(self.winner().0.tick() - 1))
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Millis, Reason};

    use super::*;
    use crate::{Candidate, Suppressions};

    #[test]
    fn marks_follow_the_latest_claim_and_are_given_out_once() {
        let (device, now) = (Digest::of_address("ab"), Millis(1 << 40));
        let mut rivalry = Rivalry::new(device, Digest::of_user("an"), Version::new(None, now, 1));
        assert!(rivalry.new_marks().is_empty() && rivalry.settlement().is_none());

        let mut list = Suppressions::default();
        let undated = Some(Version::UNDATED);
        let claims = [
            ("bo", None, 2, "bo"),
            ("an", None, 3, "an"),
            ("cy", None, 0, "an"),
            ("di", undated, 9, "an"),
        ];
        for (claimant, as_of, serial, owner) in claims {
            rivalry.claim(Digest::of_user(claimant), Version::new(as_of, now, serial));
            for (key, mark) in rivalry.new_marks() {
                match mark {
                    Some(ban) => list.insert(key, ban),
                    None => list.remove(key),
                }
            }
            assert!(rivalry.new_marks().is_empty());
            for user in ["an", claimant] {
                let candidate = Candidate {
                    user: Some(user),
                    address: device,
                    registered_at: None,
                    known_at: now,
                    scopes: None,
                    needs_consent: false,
                };
                let expected = (user != owner).then_some(Reason::AddressMoved);
                assert_eq!(list.forbids(&candidate, now), expected);
            }
        }
        assert_eq!(rivalry.removals().count(), 3);
    }
}
