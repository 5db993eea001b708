//! A worker's copy of opt-outs and dead addresses, and the question that it answers.

use std::time::Duration;

use bellwire_schemas::{Channel, Digest, Millis, Reason, Suppression, SuppressionKind};
use foldhash::{HashMap, HashSet};

pub const DEAD_FOR: Duration = Duration::from_secs(30 * 24 * 3600);

#[derive(Debug, Default)]
pub struct Suppressions {
    opt_outs: HashSet<Digest>,
    dead_since: HashMap<Digest, Millis>,
}

/// The four scopes of opt-out that can cover one category on one channel.
#[derive(Clone, Copy, Debug)]
pub struct Scopes([Digest; 4]);

impl Scopes {
    pub fn new(category: &str, channel: Channel) -> Self {
        let (category, channel) = (Some(category), Some(channel));
        let pairs = [(None, None), (category, None), (None, channel), (category, channel)];
        Self(pairs.map(|(category, channel)| Suppression::scope(category, channel)))
    }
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
    /// Absent for transactional messages, which opt-outs do not govern.
    pub scopes: Option<Scopes>,
}

impl Suppressions {
    /// Applies one record of the topic of that kind; `None` is a tombstone.
    pub fn apply(&mut self, kind: SuppressionKind, key: Digest, since: Option<Millis>) {
        match (kind, since) {
            (SuppressionKind::OptOut, Some(_)) => drop(self.opt_outs.insert(key)),
            (SuppressionKind::OptOut, None) => drop(self.opt_outs.remove(&key)),
            (SuppressionKind::Dead, Some(since)) => {
                let known = self.dead_since.entry(key).or_insert(since);
                *known = since.max(*known);
            }
            (SuppressionKind::Dead, None) => drop(self.dead_since.remove(&key)),
        }
    }

    pub fn forget_lapsed(&mut self, now: Millis) {
        self.dead_since.retain(|_, since| *since + DEAD_FOR > now);
    }

    pub fn is_marked_dead(&self, address: Digest) -> bool {
        self.dead_since.contains_key(&address)
    }

    /// Why nothing may go to this address, if anything forbids it.
    pub fn forbids(&self, candidate: &Candidate, now: Millis) -> Option<Reason> {
        if let Some(Scopes(scopes)) = candidate.scopes.filter(|_| !self.opt_outs.is_empty()) {
            let covered =
                |who: Digest| scopes.iter().any(|it| self.opt_outs.contains(&who.with(*it)));
            if covered(candidate.address)
                || candidate.user.map(Digest::of_user).is_some_and(covered)
            {
                return Some(Reason::OptedOut);
            }
        }
        let since = *self.dead_since.get(&candidate.address)?;
        let revived = candidate.registered_at.is_some_and(|registered| registered > since);
        (!revived && since + DEAD_FOR > now).then_some(Reason::DeadAddress)
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::SuppressionRequest;
    use serde_json::json;

    use super::*;

    fn candidate(category: &str, channel: Channel) -> Candidate<'static> {
        Candidate {
            user: Some("u1"),
            address: Digest::of_address("an@example.com"),
            registered_at: None,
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
            for key in request.keys().unwrap() {
                list.apply(SuppressionKind::OptOut, key, Some(Millis(0)));
            }
            let forbidden = |it: Candidate| list.forbids(&it, Millis(0)).is_some();
            let seen = sends.map(|(category, channel)| forbidden(candidate(category, channel)));
            assert_eq!(seen, expected, "{request:?}");
            assert!(!forbidden(Candidate { scopes: None, ..candidate("news", Channel::Email) }));
        }
    }

    #[test]
    fn a_dead_mark_holds_until_a_newer_registration_or_thirty_days() {
        let mut list = Suppressions::default();
        let plain = Candidate { scopes: None, ..candidate("news", Channel::Email) };
        list.apply(SuppressionKind::Dead, plain.address, Some(Millis(100)));
        let registered = |at| Candidate { registered_at: Some(Millis(at)), ..plain };
        assert_eq!(list.forbids(&plain, Millis(200)), Some(Reason::DeadAddress));
        assert_eq!(list.forbids(&registered(99), Millis(200)), Some(Reason::DeadAddress));
        assert_eq!(list.forbids(&registered(101), Millis(200)), None);
        assert_eq!(list.forbids(&plain, Millis(100) + DEAD_FOR), None);
    }
}
