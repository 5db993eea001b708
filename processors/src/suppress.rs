//! A worker's copy of opt-outs and dead addresses, and the question that it answers.

use std::time::Duration;

use bellwire_schemas::{Channel, Digest, Millis, Reason, Suppression, SuppressionKind};
use foldhash::{HashMap, HashSet};

use crate::{ChoiceTable, Scopes};

pub const DEAD_FOR: Duration = Duration::from_secs(30 * 24 * 3600);
/// Longer than any provider repeats a callback (an SQS queue keeps one for 14 days), and than
/// word of a message sent before a START can take to come.
const HEARD_FOR: Duration = Duration::from_hours(30 * 24);

#[derive(Debug, Default)]
pub struct Suppressions {
    pub choices: ChoiceTable,
    /// STOPs and moved addresses, which hold for transactional messages too.
    bans: HashSet<Digest>,
    erased_at: HashMap<Digest, Millis>,
    dead_since: HashMap<Digest, Millis>,
    heard_at: HashMap<Digest, Millis>,
}

/// Saves hashing the scopes for every message.
#[derive(Debug, Default)]
pub struct ScopeCache(HashMap<bellwire_schemas::Name, [Scopes; Channel::ALL.len()]>);

impl ScopeCache {
    pub fn get(&mut self, category: &str, channel: Channel) -> Scopes {
        if let Some(known) = self.0.get(category) {
            return known[channel as usize];
        }
        let all = Channel::ALL.map(|channel| Scopes::new(category, channel));
        self.0.entry(category.into()).or_insert(all)[channel as usize]
    }
}

/// One address about to be used.
#[derive(Clone, Copy, Debug)]
pub struct Candidate<'a> {
    pub user: Option<&'a str>,
    pub address: Digest,
    pub registered_at: Option<Millis>,
    /// As in [`Message::known_at`](bellwire_schemas::Message::known_at).
    pub known_at: Millis,
    /// Absent for transactional messages, which opt-outs do not govern.
    pub scopes: Option<Scopes>,
    pub needs_consent: bool,
}

impl Suppressions {
    pub fn insert(&mut self, key: Digest, Suppression { kind, at }: Suppression) {
        let keep_latest = |times: &mut HashMap<Digest, Millis>| {
            let known = times.entry(key).or_insert(at);
            *known = at.max(*known);
        };
        match kind {
            SuppressionKind::Stop | SuppressionKind::Moved => drop(self.bans.insert(key)),
            SuppressionKind::Dead => keep_latest(&mut self.dead_since),
            SuppressionKind::Erased => keep_latest(&mut self.erased_at),
            SuppressionKind::Heard => keep_latest(&mut self.heard_at),
        }
    }

    /// Keys of different kinds never meet, so a tombstone need not say which it is.
    pub fn remove(&mut self, key: Digest) {
        self.bans.remove(&key);
        self.erased_at.remove(&key);
        self.dead_since.remove(&key);
    }

    /// Whether the user has been erased since something about them was handed in.
    pub fn erased_since(&self, user: &str, known_at: Millis) -> bool {
        let key = || SuppressionKind::Erased.key(Digest::of_user(user));
        !self.erased_at.is_empty() && self.erased_at.get(&key()).is_some_and(|at| *at >= known_at)
    }

    pub fn has_moved(&self, address: Digest, user: &str) -> bool {
        !self.bans.is_empty()
            && self.bans.contains(&SuppressionKind::Moved.key(address.with(Digest::of_user(user))))
    }

    /// See [`SuppressionKind::Heard`].
    pub fn heard_at(&self, subject: Digest) -> Option<Millis> {
        self.heard_at.get(&SuppressionKind::Heard.key(subject)).copied()
    }

    pub fn forget_lapsed(&mut self, now: Millis) {
        self.dead_since.retain(|_, since| *since + DEAD_FOR > now);
        self.heard_at.retain(|_, at| *at + HEARD_FOR > now);
    }

    pub fn is_marked_dead(&self, address: Digest) -> bool {
        self.dead_since.contains_key(&address)
    }

    /// Why nothing may go to this address, if anything forbids it.
    pub fn forbids(&self, candidate: &Candidate, now: Millis) -> Option<Reason> {
        let Candidate { address, .. } = *candidate;
        if candidate.user.is_some_and(|user| self.erased_since(user, candidate.known_at)) {
            return Some(Reason::Erased);
        }
        if let Some(scopes) = candidate.scopes {
            let subjects = [address]
                .into_iter()
                .chain(std::iter::once_with(|| candidate.user.map(Digest::of_user)).flatten());
            if let Some(reason) = self.choices.forbids(subjects, scopes, candidate.needs_consent) {
                return Some(reason);
            }
        }
        if !self.bans.is_empty() {
            if self.bans.contains(&SuppressionKind::Stop.key(address)) {
                return Some(Reason::SmsStop);
            }
            if candidate.user.is_some_and(|user| self.has_moved(address, user)) {
                return Some(Reason::AddressMoved);
            }
        }
        let since = *self.dead_since.get(&candidate.address)?;
        let revived = candidate.registered_at.is_some_and(|registered| registered > since);
        (!revived && since + DEAD_FOR > now).then_some(Reason::DeadAddress)
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Choice, SuppressionRequest};
    use serde_json::json;

    use super::*;

    fn candidate(category: &str, channel: Channel) -> Candidate<'static> {
        Candidate {
            user: Some("u1"),
            address: Digest::of_address("an@example.com"),
            registered_at: None,
            known_at: Millis(50),
            needs_consent: false,
            scopes: Some(Scopes::new(category, channel)),
        }
    }

    #[test]
    fn an_opt_out_covers_its_scope_and_no_more() {
        let cases = [
            (json!({"user": "u1"}), [true, true, true]),
            (json!({"user": "u2"}), [false, false, false]),
            (json!({"address": "AN@example.com"}), [true, true, true]),
            (json!({"user": "u1", "category": "news"}), [true, true, false]),
            (json!({"user": "u1", "channel": "push"}), [false, true, false]),
            (json!({"user": "u1", "category": "news", "channel": "email"}), [true, false, false]),
        ];
        let sends = [("news", Channel::Email), ("news", Channel::Fcm), ("tips", Channel::Email)];
        for (request, expected) in cases {
            let mut list = Suppressions::default();
            let request: SuppressionRequest = serde_json::from_value(request).unwrap();
            list.choices.apply(&request.choices(Choice::OptOut, "".into()).unwrap(), 0);
            let forbidden = |it: Candidate| list.forbids(&it, Millis(0)).is_some();
            let seen = sends.map(|(category, channel)| forbidden(candidate(category, channel)));
            assert_eq!(seen, expected, "{request:?}");
            assert!(!forbidden(Candidate { scopes: None, ..candidate("news", Channel::Email) }));
        }
    }

    #[test]
    fn stops_moves_and_erasures_hold_for_transactional_messages_until_lifted() {
        let code = Candidate { scopes: None, ..candidate("code", Channel::Sms) };
        let user = Digest::of_user("u1");
        let cases = [
            (SuppressionKind::Stop, code.address, Reason::SmsStop, code),
            (
                SuppressionKind::Moved,
                code.address.with(user),
                Reason::AddressMoved,
                Candidate { user: Some("u2"), ..code },
            ),
            (
                SuppressionKind::Erased,
                user,
                Reason::Erased,
                Candidate { known_at: Millis(101), ..code },
            ),
        ];
        for (kind, subject, reason, other) in cases {
            let mut list = Suppressions::default();
            list.insert(kind.key(subject), Suppression { kind, at: Millis(100) });
            assert_eq!(list.forbids(&code, Millis(200)), Some(reason));
            assert_eq!(list.forbids(&other, Millis(200)).is_some(), kind == SuppressionKind::Stop);
            list.remove(kind.key(subject));
            assert_eq!(list.forbids(&code, Millis(200)), None);
        }
    }

    #[test]
    fn a_callbacks_id_lapses_and_the_stop_that_it_brought_does_not() {
        let (mut list, text) = (Suppressions::default(), candidate("code", Channel::Sms));
        for kind in [SuppressionKind::Stop, SuppressionKind::Heard] {
            list.insert(kind.key(text.address), Suppression { kind, at: Millis(100) });
        }
        for (now, heard_at) in [(99, Some(Millis(100))), (100, None)] {
            let now = Millis(now) + HEARD_FOR;
            list.forget_lapsed(now);
            assert_eq!(list.heard_at(text.address), heard_at);
            assert_eq!(list.forbids(&text, now), Some(Reason::SmsStop));
        }
    }

    #[test]
    fn a_dead_mark_holds_until_a_newer_registration_or_thirty_days() {
        let mut list = Suppressions::default();
        let plain = Candidate { scopes: None, ..candidate("news", Channel::Email) };
        list.insert(plain.address, Suppression { kind: SuppressionKind::Dead, at: Millis(100) });
        let registered = |at| Candidate { registered_at: Some(Millis(at)), ..plain };
        assert_eq!(list.forbids(&plain, Millis(200)), Some(Reason::DeadAddress));
        assert_eq!(list.forbids(&registered(99), Millis(200)), Some(Reason::DeadAddress));
        assert_eq!(list.forbids(&registered(101), Millis(200)), None);
        assert_eq!(list.forbids(&plain, Millis(100) + DEAD_FOR), None);
    }
}
