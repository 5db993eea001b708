//! Who is sent to again, at which addresses, and why the others are not.

use bellwire_schemas::{
    Channel, Endpoint, Name, Outcome, Person, Reason, Status, Subject, operations::Skip,
};

use crate::{Account, Plan, campaign::tally::Line};

/// What one outcome of an address must match.
#[derive(Clone, Debug, Default)]
pub struct Sieve {
    pub status: Option<Status>,
    pub reason: Option<Reason>,
    pub provider: Option<Name>,
}

/// A person to try again.
#[derive(Debug)]
pub struct Redo {
    /// In its next generation.
    pub subject: Subject,
    /// Empty if no address was ever chosen.
    addresses: Vec<Line>,
    accepted_on: Vec<Channel>,
}

impl Sieve {
    fn matches(&self, outcome: &Outcome) -> bool {
        let provider = outcome.target.as_ref().map(|target| &target.provider);
        self.status.is_none_or(|status| outcome.status == status)
            && (self.reason.is_none() || outcome.reason == self.reason)
            && (self.provider.is_none() || provider == self.provider.as_ref())
    }

    /// A suppression was a decision, so it is looked at again only if it is asked for.
    fn may_redo(&self, line: &Line) -> bool {
        let asked = self.status == Some(Status::Suppressed)
            || self.reason.is_some() && self.reason == line.standing.reason;
        match line.standing.status {
            Status::Failed | Status::Rejected => true,
            Status::Suppressed => {
                asked && !matches!(line.standing.reason, Some(Reason::Digested | Reason::Erased))
            }
            _ => false,
        }
    }

    /// `None` if the person is not among those asked for.
    pub fn sift(&self, account: Account) -> Option<Result<Redo, Skip>> {
        account.events.iter().find(|(_, outcome)| self.matches(outcome))?;
        if account.is_pending() {
            return Some(Err(Skip::Pending));
        }
        let tried = account.lines().any(Line::has_address);
        let wanted = account.lines().filter(|line| {
            line.has_address() == tried
                && self.may_redo(line)
                && account.of_line(line).any(|outcome| self.matches(outcome))
        });
        let mut addresses: Vec<_> = wanted.copied().collect();
        if addresses.is_empty() {
            return Some(Err(match account.status() {
                Status::Opened | Status::Delivered | Status::Accepted => Skip::Accepted,
                Status::Queued | Status::Deferred => Skip::Pending,
                Status::Failed | Status::Suppressed => Skip::Suppressed,
                Status::Expired => Skip::Expired,
                Status::Cancelled => Skip::Cancelled,
                Status::Rejected => Skip::Rejected,
                Status::Duplicate => Skip::Duplicate,
            }));
        }
        addresses.retain(Line::has_address);
        let accepted = account.lines().filter(|line| line.standing.status <= Status::Accepted);
        let targets = accepted.filter_map(|line| account.of_line(line).next()?.target.as_ref());
        let accepted_on = targets.map(|target| target.channel).collect();
        let mut subject = account.subject().clone();
        subject.generation = subject.generation.saturating_add(1);
        Some(Ok(Redo { subject, addresses, accepted_on }))
    }
}

impl Redo {
    /// It was turned away, so its id is not used up.
    pub fn is_new(&self) -> bool {
        self.addresses.is_empty()
    }

    /// Frequency caps have counted it.
    pub fn was_counted(&self) -> bool {
        self.addresses.iter().any(|line| line.standing.status == Status::Failed)
    }

    /// The generation in which the address ended. It names that ending, whoever replays it.
    pub fn ended_in(&self, endpoint: &Endpoint) -> u16 {
        let line = self.addresses.iter().find(|line| line.is_for(endpoint.address.digest()));
        line.map_or(self.subject.generation - 1, |line| line.standing.generation)
    }

    /// Leaves the person only the addresses to try again. Another device of the channel that
    /// reached them is one; any other channel is not.
    pub fn narrow(&self, plan: &Plan, person: &mut Person) -> Result<(), Skip> {
        let turn = |channel| plan.channels.iter().position(|choice| choice.covers(channel));
        person.endpoints.retain(|endpoint| {
            let (channel, digest) = (endpoint.address.channel, endpoint.address.digest());
            (self.is_new() || self.addresses.iter().any(|line| line.is_for(digest)))
                && self.accepted_on.iter().all(|accepted| turn(*accepted) == turn(channel))
        });
        match (person.endpoints.is_empty(), self.accepted_on.is_empty()) {
            (false, _) => Ok(()),
            (true, false) => Err(Skip::OtherChannel),
            (true, true) => Err(Skip::Rejected),
        }
    }
}

#[cfg(test)]
mod tests {
    use bellwire_schemas::{Digest, Millis, Report, Target};
    use serde_json::json;

    use super::*;
    use crate::Story;

    const PHONE: &str = "+84901234567";

    /// Each event is a generation, an address or none, and a status; `+` marks a fallback.
    fn replayed(events: &str, sieve: &Sieve) -> Option<Result<(u16, Vec<Channel>), Skip>> {
        let report = |event: &str| {
            let words: Vec<_> = event.trim_end_matches('+').split(' ').collect();
            let address = match words[1] {
                "apns" => Some((Channel::Apns, "ab")),
                "fcm" => Some((Channel::Fcm, "x")),
                "sms" => Some((Channel::Sms, PHONE)),
                _ => None,
            };
            let target = address.map(|(channel, text)| Target {
                channel,
                provider: words[1].into(),
                address_hash: Digest::of_address(text),
            });
            let outcome = Outcome::new(None, words[2].parse().unwrap(), None, Millis(0));
            Report {
                subject: Subject { generation: words[0].parse().unwrap(), ..Subject::default() },
                outcomes: vec![Outcome { target, has_fallback: event.ends_with('+'), ..outcome }],
            }
        };
        let reports: Vec<_> = events.split(", ").map(report).collect();
        let to = json!({"apns": ["ab"], "fcm": ["x"], "sms": PHONE});
        let mut person = Person::new(serde_json::from_value(to).unwrap()).unwrap();
        let channels = ["push", "sms"].map(|name| name.parse().unwrap()).to_vec();
        Some(sieve.sift(Story::of(&reports).account(0)?)?.and_then(|redo| {
            redo.narrow(&Plan { channels, ..Plan::default() }, &mut person)?;
            let channels = person.endpoints.iter().map(|it| it.address.channel);
            Ok((redo.subject.generation, channels.collect()))
        }))
    }

    #[test]
    fn only_what_never_arrived_is_sent_again() {
        use Channel::*;
        let cases = [
            ("0 apns failed", Ok((1, vec![Apns]))),
            ("0 apns accepted, 0 apns failed", Ok((1, vec![Apns]))),
            ("0 apns accepted, 0 fcm failed", Ok((1, vec![Fcm]))),
            ("0 apns failed, 1 apns failed", Ok((2, vec![Apns]))),
            ("0 - deferred, 0 apns failed", Ok((1, vec![Apns]))),
            ("0 - deferred, 0 - rejected", Ok((1, vec![Apns, Fcm, Sms]))),
            ("0 - rejected, 1 apns accepted", Err(Skip::Accepted)),
            ("0 - rejected, 1 - duplicate", Err(Skip::Duplicate)),
            ("0 apns failed, 1 apns accepted", Err(Skip::Accepted)),
            ("0 apns failed, 0 apns delivered", Err(Skip::Accepted)),
            ("0 apns failed, 1 apns queued", Err(Skip::Pending)),
            ("0 apns failed, 0 fcm deferred", Err(Skip::Pending)),
            ("0 apns queued+, 0 apns failed", Err(Skip::Pending)),
            ("0 apns failed, 0 sms failed, 1 apns queued+, 1 apns failed", Err(Skip::Pending)),
            ("0 apns queued+, 0 apns failed, 0 sms accepted", Err(Skip::OtherChannel)),
            ("0 apns suppressed", Err(Skip::Suppressed)),
            ("0 apns expired", Err(Skip::Expired)),
        ];
        for (events, expected) in cases {
            assert_eq!(replayed(events, &Sieve::default()), Some(expected), "{events}");
        }
    }

    #[test]
    fn a_sieve_chooses_among_addresses() {
        let at_fcm = Sieve { provider: Some("fcm".into()), ..Sieve::default() };
        let only = |channel| Some(Ok((1, vec![channel])));
        assert_eq!(replayed("0 apns failed, 0 fcm failed", &at_fcm), only(Channel::Fcm));
        assert_eq!(replayed("0 apns failed", &at_fcm), None);
        let suppressed = Sieve { status: Some(Status::Suppressed), ..Sieve::default() };
        assert_eq!(replayed("0 apns suppressed, 0 fcm failed", &suppressed), only(Channel::Apns));
    }
}
