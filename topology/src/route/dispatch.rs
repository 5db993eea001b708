//! From a plan and its people to messages in batches. Requests and campaigns both come this way.

use std::sync::Arc;

use bellwire_processors::{Batcher, Pick, Plan, ScopeCache, Selector};
use bellwire_schemas::{Message, Millis, Name, Outcome, Person, Reason, Recipient, Status};
use foldhash::HashMap;

use crate::{
    plant::Plant,
    runner::{Flow, Outbox},
};

/// Nothing is sent, and everyone who could have been gets this.
pub type Ending = (Status, Reason);

pub struct Dispatcher {
    plant: Arc<Plant>,
    scopes: ScopeCache,
    picks: Vec<Pick>,
    /// By provider.
    recipients: Vec<(Name, Vec<Recipient>)>,
    /// By partition and flow.
    pub gathered: HashMap<(u32, Flow), Batcher>,
}

impl Dispatcher {
    pub fn new(plant: Arc<Plant>) -> Self {
        let (scopes, gathered) = (ScopeCache::default(), HashMap::default());
        Self { plant, scopes, picks: Vec::new(), recipients: Vec::new(), gathered }
    }

    /// `people` come with their seats.
    pub fn dispatch(
        &mut self,
        outbox: &mut Outbox,
        plan: Plan,
        people: impl IntoIterator<Item = (u32, Person)>,
        ending: Option<Ending>,
        now: Millis,
    ) {
        let Self { plant, scopes, picks, recipients, .. } = self;
        let subject = &plan.message.subject;
        let ending =
            ending
                .or((plan.message.expires_at <= now)
                    .then_some((Status::Expired, Reason::LifetimeOver)));
        let suppressions = plant.mirror.suppressions.read();
        let mut selector =
            Selector { directory: &plant.directory, suppressions: &suppressions, scopes, now };

        for (seat, mut person) in people {
            let outcome = |status, reason| Outcome {
                seat,
                ..Outcome::new(person.user.clone(), status, reason, now)
            };
            selector.select(&plan, &person, picks);
            if picks.is_empty() {
                outbox.report(
                    subject,
                    outcome(Status::Rejected, plant.directory.unreachable(&plan, &person)),
                );
            }
            // A campaign's audience already says who is queued. Its tally needs to hear only of
            // people whose status hangs on several addresses.
            let tells_queued = subject.campaign().is_none() || picks.len() > 1;
            for Pick { endpoint, target, blocked } in picks.drain(..) {
                let end = blocked.map(|reason| (Status::Suppressed, reason)).or(ending);
                if end.is_none() {
                    let endpoint = &mut person.endpoints[endpoint];
                    let recipient = Recipient {
                        user: person.user.clone(),
                        address: std::mem::take(&mut endpoint.address.text),
                        registered_at: endpoint.registered_at,
                        seat,
                        ..Recipient::default()
                    };
                    match recipients.iter_mut().find(|(provider, _)| *provider == target.provider) {
                        Some((_, others)) => others.push(recipient),
                        None => recipients.push((target.provider.clone(), vec![recipient])),
                    }
                }
                if end.is_some() || tells_queued {
                    let (status, reason) = end
                        .map_or((Status::Queued, None), |(status, reason)| (status, Some(reason)));
                    outbox.report(
                        subject,
                        Outcome { target: Some(target), ..outcome(status, reason) },
                    );
                }
            }
        }
        drop(suppressions);
        self.gather(plan.message);
    }

    fn gather(&mut self, mut message: Message) {
        while let Some((provider, recipients)) = self.recipients.pop() {
            let part = if self.recipients.is_empty() {
                Message { recipients, ..std::mem::take(&mut message) }
            } else {
                message.for_recipients(recipients)
            };
            (self.gathered.entry((part.subject.home, Flow::of(provider, &part.subject))))
                .or_insert_with_key(|(_, flow)| {
                    Batcher::new(super::release::batch_size(&self.plant, flow))
                })
                .push(part);
        }
    }
}
