//! People's opt-outs and consents, in 13 bytes each. Of those that cover a message, the latest holds.

use bellwire_schemas::{Channel, Choice, Choices, Digest, Reason, Suppression};

/// With the shard, 80 bits of a digest: among ten million, a false match once in 10^17 look-ups.
type Key = [u8; 8];

/// The place in the log, then whether it is a consent, so that later sorts higher.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry([u8; 5]);

impl Entry {
    fn new(place: u64, consents: bool) -> Self {
        let bytes = (place << 1 | u64::from(consents)).to_be_bytes();
        Self(std::array::from_fn(|index| bytes[index + 3]))
    }

    fn consents(self) -> bool {
        self.0[4] & 1 == 1
    }
}

/// The four scopes that can cover one category on one channel. The last two name the category.
#[derive(Clone, Copy, Debug)]
pub struct Scopes([Digest; 4]);

impl Scopes {
    pub fn new(category: &str, channel: Channel) -> Self {
        let (category, channel) = (Some(category), Some(channel));
        let pairs = [(None, None), (None, channel), (category, None), (category, channel)];
        Self(pairs.map(|(category, channel)| Suppression::scope(category, channel)))
    }
}

#[derive(Debug, Default)]
pub struct ChoiceTable {
    /// Each is short and sorted. A hash table would stand half empty, and stall senders to grow.
    shards: Vec<Vec<(Key, Entry)>>,
}

fn locate(Digest(bytes): Digest) -> (usize, Key) {
    (u16::from_le_bytes([bytes[14], bytes[15]]).into(), std::array::from_fn(|index| bytes[index]))
}

fn search(shard: &[(Key, Entry)], key: Key) -> Result<usize, usize> {
    shard.binary_search_by_key(&u64::from_ne_bytes(key), |(key, _)| u64::from_ne_bytes(*key))
}

impl ChoiceTable {
    /// `place` grows with each record of the log.
    pub fn apply(&mut self, choices: &Choices, place: u64) {
        self.shards.resize_with(1 << u16::BITS, Vec::new);
        let entry = Entry::new(place, choices.choice == Choice::Consent);
        let lifts = choices.choice == Choice::Lift;
        for scope in choices.scopes() {
            for (shard, key) in choices.subjects.iter().map(|subject| locate(subject.with(scope))) {
                let shard = &mut self.shards[shard];
                match search(shard, key) {
                    Ok(found) if !lifts => shard[found].1 = entry,
                    Ok(found) if !shard[found].1.consents() => drop(shard.remove(found)),
                    Err(gap) if !lifts => {
                        if shard.len() == shard.capacity() {
                            shard.reserve_exact(shard.len() / 4 + 4);
                        }
                        shard.insert(gap, (key, entry));
                    }
                    _ => {}
                }
            }
        }
    }

    fn get(&self, subject: Digest, scope: Digest) -> Option<Entry> {
        let (shard, key) = locate(subject.with(scope));
        let shard = self.shards.get(shard)?;
        search(shard, key).ok().map(|found| shard[found].1)
    }

    pub fn is_empty(&self) -> bool {
        self.shards.is_empty()
    }

    /// Whether the subject's last word in exactly this scope is an opt-out.
    pub fn has_opt_out(&self, subject: Digest, scope: Digest) -> bool {
        self.get(subject, scope).is_some_and(|it| !it.consents())
    }

    /// `subjects` are the user and the address, and neither's consent overrides the other's opt-out.
    /// Consent to everything is not consent to a category that needs its own.
    pub fn forbids(
        &self,
        subjects: impl Iterator<Item = Digest>,
        scopes: Scopes,
        needs_consent: bool,
    ) -> Option<Reason> {
        let mut consented = false;
        for subject in subjects.take_while(|_| !self.is_empty()) {
            let entries = scopes.0.into_iter().enumerate().filter_map(|(index, scope)| {
                self.get(subject, scope).filter(|it| !(needs_consent && it.consents() && index < 2))
            });
            match entries.max() {
                Some(latest) if !latest.consents() => return Some(Reason::OptedOut),
                latest => consented |= latest.is_some(),
            }
        }
        (needs_consent && !consented).then_some(Reason::NoConsent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_choice_that_covers_a_message_holds() {
        use Choice::*;
        let (out, none) = (Some(Reason::OptedOut), Some(Reason::NoConsent));
        let news = Some("news");
        type History<'a> = &'a [(Choice, Option<&'a str>)];
        let cases: [(History, _, _); 7] = [
            (&[], None, none),
            (&[(Consent, None)], None, none),
            (&[(OptOut, None), (Consent, news)], None, None),
            (&[(Consent, news), (OptOut, None)], out, out),
            (&[(Consent, news), (OptOut, None), (Consent, None)], None, None),
            (&[(Consent, news), (Lift, news)], None, None),
            (&[(Consent, news), (OptOut, news), (Lift, news)], None, none),
        ];
        for (history, ordinary, opt_in) in cases {
            let (mut table, user) = (ChoiceTable::default(), Digest::of_user("u"));
            for (place, (choice, category)) in (250..).zip(history) {
                let category = category.map(Into::into);
                table.apply(
                    &Choices {
                        choice: *choice,
                        category,
                        subjects: vec![user],
                        ..Choices::default()
                    },
                    place,
                );
            }
            let ask = |needs_consent| {
                table.forbids([user].into_iter(), Scopes::new("news", Channel::Fcm), needs_consent)
            };
            assert_eq!((ask(false), ask(true)), (ordinary, opt_in), "{history:?}");
        }
    }
}
