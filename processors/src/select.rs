//! Chooses the first channel that can reach a person.

use bellwire_schemas::{
    Channel, ChannelChoice, Message, Millis, Name, Outcome, Reason, Recipient, Status, Target,
};

use crate::{Candidate, Person, ScopeCache, Suppressions};

/// The provider that serves each channel.
#[derive(Clone, Debug, Default)]
pub struct Directory([Option<Name>; Channel::ALL.len()]);

impl Directory {
    /// Fails with the provider that already serves the channel.
    pub fn add(&mut self, channel: Channel, provider: Name) -> Result<(), Name> {
        self.0[channel as usize].replace(provider).map_or(Ok(()), Err)
    }

    pub fn provider(&self, channel: Channel) -> Option<&Name> {
        self.0[channel as usize].as_ref()
    }

    /// Why none of these channels could ever reach the person, whatever is suppressed.
    pub fn unreachable(&self, person: &Person, channels: &[ChannelChoice]) -> Option<Reason> {
        let mut usable = (person.addresses.iter())
            .filter(|address| channels.iter().any(|choice| choice.covers(address.channel)))
            .peekable();
        if usable.peek().is_none() {
            return Some(Reason::NoAddress);
        }
        (!usable.any(|it| self.provider(it.channel).is_some())).then_some(Reason::NoProvider)
    }
}

pub struct Selector<'a> {
    pub directory: &'a Directory,
    pub suppressions: &'a Suppressions,
    pub scopes: &'a mut ScopeCache,
    pub now: Millis,
}

/// What selection found, for one person or gathered over many.
#[derive(Debug, Default)]
pub struct Selection {
    pub chosen: Vec<(Channel, Recipient)>,
    /// `queued` for each chosen address, and `suppressed` for each that was passed over.
    pub outcomes: Vec<Outcome>,
}

impl Selection {
    /// Nothing is to be sent after all.
    pub fn end(&mut self, status: Status, reason: Reason) {
        self.chosen.clear();
        for outcome in self.outcomes.iter_mut().filter(|it| it.status == Status::Queued) {
            (outcome.status, outcome.reason) = (status, Some(reason));
        }
    }
}

impl Selector<'_> {
    pub fn select(
        &mut self,
        message: &Message,
        channels: &[ChannelChoice],
        person: Person,
        seat: u32,
        found: &mut Selection,
    ) {
        let Person { user, mut addresses, registered_at } = person;
        let chosen_before = found.chosen.len();
        for choice in channels {
            for address in addresses.extract_if(.., |address| choice.covers(address.channel)) {
                let channel = address.channel;
                let Some(provider) = self.directory.provider(channel) else { continue };
                let governed = !message.transactional;
                let candidate = Candidate {
                    user: user.as_deref(),
                    address: address.digest(),
                    registered_at,
                    scopes: governed.then(|| self.scopes.get(&message.subject.category, channel)),
                };
                let reason = self.suppressions.forbids(&candidate, self.now);
                let status = if reason.is_some() { Status::Suppressed } else { Status::Queued };
                let address_hash = candidate.address;
                found.outcomes.push(Outcome {
                    seat,
                    target: Some(Target { channel, provider: provider.clone(), address_hash }),
                    ..Outcome::new(user.clone(), status, reason, self.now)
                });
                if reason.is_none() {
                    let (user, address) = (user.clone(), address.text);
                    let new =
                        Recipient { user, address, registered_at, seat, ..Recipient::default() };
                    found.chosen.push((channel, new));
                }
            }
            if found.chosen.len() > chosen_before {
                break;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Digest, SuppressionKind};
    use serde_json::json;

    use super::*;

    fn select(dead: &[&str]) -> Vec<(Channel, Status)> {
        let mut directory = Directory::default();
        for channel in [Channel::Apns, Channel::Fcm, Channel::Sms] {
            directory.add(channel, "p".into()).unwrap();
        }
        let mut suppressions = Suppressions::default();
        for address in dead {
            suppressions.apply(SuppressionKind::Dead, Digest::of_address(address), Some(Millis(0)));
        }
        let to =
            json!({"apns": ["ab"], "fcm": ["x"], "sms": "+84901234567", "email": "a@b.example"});
        let person = Person::new(serde_json::from_value(to).unwrap()).unwrap();
        let channels = ["email", "push", "sms"].map(|name| name.parse().unwrap());
        let (scopes, mut found) = (&mut ScopeCache::default(), Selection::default());
        Selector { directory: &directory, suppressions: &suppressions, scopes, now: Millis(1) }
            .select(&Message::default(), &channels, person, 0, &mut found);
        let queued = found.outcomes.iter().filter(|it| it.status == Status::Queued).count();
        assert_eq!(found.chosen.len(), queued);
        found.outcomes.into_iter().map(|it| (it.target.unwrap().channel, it.status)).collect()
    }

    #[test]
    fn only_the_first_channel_that_can_reach_the_person_is_used() {
        use {Channel::*, Status::*};
        assert_eq!(select(&[]), [(Apns, Queued), (Fcm, Queued)]);
        assert_eq!(select(&["ab"]), [(Apns, Suppressed), (Fcm, Queued)]);
        assert_eq!(select(&["ab", "x"]), [(Apns, Suppressed), (Fcm, Suppressed), (Sms, Queued)]);
    }
}
