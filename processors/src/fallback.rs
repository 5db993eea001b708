//! Follows people who have another channel left, and says when to use it.

use std::time::Duration;

use bellwire_schemas::{Digest, Millis, Outcome, Status, campaign::Member};
use serde::{Deserialize, Serialize};

use crate::Plan;

/// An urgent message that no provider has accepted by then goes on to the next channel.
pub const URGENT_PATIENCE: Duration = Duration::from_secs(15);

/// The people of one request, or of one chunk of an audience, in order of seat.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watch {
    pub plan: Plan,
    people: Vec<Watched>,
    /// When the earliest timer that has been set goes off.
    alarm: Option<Millis>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Watched {
    pub seat: u32,
    /// With only the addresses that have not been tried.
    pub member: Member,
    /// Being tried now.
    pub addresses: Vec<Digest>,
    pub accept_by: Option<Millis>,
    pub deliver_within: Option<Duration>,
    pub expires_at: Millis,
    /// By a provider that will report on it.
    pub accepted_at: Option<Millis>,
}

impl Watched {
    fn falls_back_at(&self) -> Option<Millis> {
        match self.accepted_at {
            None => self.accept_by,
            Some(accepted_at) => Some(accepted_at + self.deliver_within?),
        }
    }

    /// Before acceptance it never is, since look-ups and tallies wait to hear of the next channel.
    fn is_over(&self, now: Millis) -> bool {
        self.accepted_at.is_some() && self.expires_at <= now
    }

    /// Until acceptance an outcome is sure to come. After it, a callback may never.
    fn next_look(&self) -> Option<Millis> {
        self.falls_back_at().into_iter().chain(self.accepted_at.map(|_| self.expires_at)).min()
    }
}

impl Watch {
    pub fn new(plan: Plan) -> Self {
        Self { plan, ..Self::default() }
    }

    pub fn is_empty(&self) -> bool {
        self.people.is_empty()
    }

    pub fn add(&mut self, person: Watched) {
        self.people.insert(self.people.partition_point(|it| it.seat < person.seat), person);
    }

    /// Gives the person if they are to fall back now. `bounces` says whether a provider reports
    /// failures after it has accepted a message.
    pub fn hear(&mut self, outcome: &Outcome, bounces: impl Fn(&str) -> bool) -> Option<Watched> {
        let place = self.people.binary_search_by_key(&outcome.seat, |it| it.seat).ok()?;
        let (person, target) = (&mut self.people[place], outcome.target.as_ref()?);
        let tried = person.addresses.iter().position(|it| *it == target.address_hash)?;
        match outcome.status {
            Status::Queued | Status::Deferred | Status::Duplicate | Status::Rejected => {}
            Status::Accepted if outcome.delivery_tracked => {
                person.accepted_at.get_or_insert(outcome.at);
            }
            // No `delivered` will come, so its absence says nothing.
            Status::Accepted if bounces(&target.provider) => {
                (person.accepted_at, person.deliver_within) = (Some(outcome.at), None);
            }
            Status::Failed | Status::Suppressed => {
                person.addresses.swap_remove(tried);
                return person.addresses.is_empty().then(|| self.people.remove(place));
            }
            Status::Accepted
            | Status::Delivered
            | Status::Opened
            | Status::Expired
            | Status::Cancelled => {
                self.people.remove(place);
            }
        }
        None
    }

    /// A timer has gone off. Gives those who are to fall back.
    pub fn ring(&mut self, now: Millis) -> Vec<Watched> {
        self.alarm.take_if(|alarm| *alarm <= now);
        self.people.retain(|person| !person.is_over(now));
        self.people
            .extract_if(.., |person| person.falls_back_at().is_some_and(|at| at <= now))
            .collect()
    }

    /// A timer to set, if none that is set goes off soon enough.
    pub fn new_alarm(&mut self) -> Option<Millis> {
        let wanted = self.people.iter().filter_map(Watched::next_look).min()?;
        self.alarm.is_none_or(|set| wanted < set).then(|| *self.alarm.insert(wanted))
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Channel, Target};

    use super::*;

    fn watching(change: impl FnOnce(&mut Watched)) -> Watch {
        let addresses = vec![Digest([1; 16]), Digest([2; 16])];
        let mut person = Watched { addresses, expires_at: Millis(1000), ..Watched::default() };
        change(&mut person);
        Watch { people: vec![person], ..Watch::default() }
    }

    fn hear(watch: &mut Watch, address: u8, status: Status, delivery_tracked: bool) -> bool {
        let target = Some(Target {
            channel: Channel::Apns,
            provider: "p".into(),
            address_hash: Digest([address; 16]),
        });
        watch
            .hear(
                &Outcome {
                    target,
                    delivery_tracked,
                    ..Outcome::new(None, status, None, Millis(10))
                },
                |_| false,
            )
            .is_some()
    }

    #[test]
    fn it_falls_back_once_and_only_when_every_device_has_failed() {
        let mut watch = watching(|_| ());
        let falls = [1, 1, 2, 2].map(|address| hear(&mut watch, address, Status::Failed, false));
        assert_eq!(falls, [false, false, true, false]);

        let mut watch = watching(|_| ());
        hear(&mut watch, 1, Status::Accepted, false);
        assert!(watch.is_empty());
    }

    #[test]
    fn a_bounce_after_a_tracked_acceptance_falls_back_and_silence_does_not() {
        let mut watch = watching(|person| person.accept_by = Some(Millis(15)));
        assert_eq!(watch.new_alarm(), Some(Millis(15)));
        hear(&mut watch, 1, Status::Accepted, true);
        assert_eq!((watch.ring(Millis(15)), watch.new_alarm()), (vec![], Some(Millis(1000))));
        let mut silent = watch.clone();
        assert!(silent.ring(Millis(1000)).is_empty() && silent.is_empty());
        assert_eq!(
            [2, 1].map(|address| hear(&mut watch, address, Status::Failed, true)),
            [false, true]
        );
    }

    #[test]
    fn deadlines_fall_back() {
        assert_eq!(
            watching(|person| person.accept_by = Some(Millis(15))).ring(Millis(15)).len(),
            1
        );
        let mut watch = watching(|person| person.deliver_within = Some(Duration::from_millis(100)));
        assert_eq!(watch.new_alarm(), None);
        hear(&mut watch, 1, Status::Accepted, true);
        assert_eq!((watch.new_alarm(), watch.ring(Millis(110)).len()), (Some(Millis(110)), 1));
    }
}
