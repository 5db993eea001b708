//! Chooses the first channel that can reach a person.

use bellwire_schemas::{Millis, Person, Reason, Target};

use crate::{Candidate, Directory, Plan, ScopeCache, Suppressions};

pub struct Selector<'a> {
    pub directory: &'a Directory,
    pub suppressions: &'a Suppressions,
    pub scopes: &'a mut ScopeCache,
    pub now: Millis,
}

/// One address that was considered.
#[derive(Clone, Debug)]
pub struct Pick {
    /// Among the person's endpoints.
    pub endpoint: usize,
    pub target: Target,
    /// Why it was passed over, if it was.
    pub blocked: Option<Reason>,
}

impl Selector<'_> {
    /// Replaces `picks` with the addresses of each channel up to the first that has a usable one.
    pub fn select(&mut self, plan: &Plan, person: &Person, picks: &mut Vec<Pick>) {
        let Plan { message, channels, app, .. } = plan;
        picks.clear();
        for (tried, choice) in channels.iter().enumerate() {
            for (index, endpoint) in person.endpoints.iter().enumerate() {
                let channel = endpoint.address.channel;
                if !choice.covers(channel) || channels[..tried].iter().any(|it| it.covers(channel))
                {
                    continue;
                }
                let Some(provider) = self.directory.provider(endpoint, app.as_deref()) else {
                    continue;
                };
                let governed = !message.transactional;
                let candidate = Candidate {
                    user: person.user.as_deref(),
                    address: endpoint.address.digest(),
                    registered_at: endpoint.registered_at,
                    known_at: message.known_at,
                    needs_consent: message.needs_consent,
                    scopes: governed.then(|| self.scopes.get(&message.subject.category, channel)),
                };
                picks.push(Pick {
                    endpoint: index,
                    target: Target {
                        channel,
                        provider: provider.clone(),
                        address_hash: candidate.address,
                    },
                    blocked: self.suppressions.forbids(&candidate, self.now),
                });
            }
            if picks.iter().any(|pick| pick.blocked.is_none()) {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Channel, Digest, Suppression, SuppressionKind};
    use serde_json::json;

    use super::*;

    fn select(dead: &[&str]) -> Vec<(Channel, bool)> {
        let mut directory = Directory::default();
        for channel in [Channel::Apns, Channel::Fcm, Channel::Sms] {
            directory.add("p".into(), channel, None, false).unwrap();
        }
        let mut suppressions = Suppressions::default();
        for address in dead {
            let mark = Suppression { kind: SuppressionKind::Dead, at: Millis(0) };
            suppressions.insert(Digest::of_address(address), mark);
        }
        let to =
            json!({"apns": ["ab"], "fcm": ["x"], "sms": "+84901234567", "email": "a@b.example"});
        let person = Person::new(serde_json::from_value(to).unwrap()).unwrap();
        let channels = ["email", "push", "sms"].map(|name| name.parse().unwrap()).to_vec();
        let (scopes, mut picks) = (&mut ScopeCache::default(), Vec::new());
        Selector { directory: &directory, suppressions: &suppressions, scopes, now: Millis(1) }
            .select(&Plan { channels, ..Plan::default() }, &person, &mut picks);
        picks.into_iter().map(|pick| (pick.target.channel, pick.blocked.is_none())).collect()
    }

    #[test]
    fn only_the_first_channel_that_can_reach_the_person_is_used() {
        use Channel::*;
        assert_eq!(select(&[]), [(Apns, true), (Fcm, true)]);
        assert_eq!(select(&["ab"]), [(Apns, false), (Fcm, true)]);
        assert_eq!(select(&["ab", "x"]), [(Apns, false), (Fcm, false), (Sms, true)]);
    }
}
