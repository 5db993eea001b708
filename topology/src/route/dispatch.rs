//! From a plan and its people to messages in batches. Requests, campaigns and fallbacks all come
//! this way: channel, time, caps, then the outcomes and the batches.

use std::sync::Arc;

use anyhow::Result;
use bellwire_processors::{
    Batcher, Category, Gathering, Pick, Plan, Rules, ScopeCache, Timing, URGENT_PATIENCE, Watched,
    Writer,
};
use bellwire_schemas::{
    Channel, Content, Lane, Message, Millis, Name, Outcome, Person, Reason, Recipient, Rejection,
    Status, campaign::Member, operations::Path,
};
use foldhash::HashMap;

use super::{digests, release::batch_size, spending::Spending, watches::Watches};
use crate::{
    plant::Plant,
    runner::{Desk, Flow},
    topics::RouteGroup,
};

/// Nothing is sent, and everyone who could have been gets this.
pub type Ending = (Status, Reason);

/// Batches that may leave at once have this due time.
pub const AT_ONCE: Millis = Millis(0);

/// The recipients of one plan who can share a message.
#[derive(PartialEq)]
struct Lot {
    provider: Name,
    due: Millis,
    expires_at: Millis,
    yields_at: Option<Millis>,
    /// Absent: the plan's.
    content: Option<Content>,
}

/// Personalised messages are all different, so only the last few are worth comparing with.
const LOTS_COMPARED: usize = 16;

pub struct Dispatcher {
    plant: Arc<Plant>,
    scopes: ScopeCache,
    picks: Vec<Pick>,
    lots: Vec<(Lot, Vec<Recipient>)>,
    watched: Vec<Watched>,
    pub watches: Watches,
    pub spending: Spending,
    /// By partition, flow and due time.
    pub gathered: HashMap<(u32, Flow, Millis), Batcher>,
}

/// What holds for everyone in one call.
struct Context<'a> {
    plan: &'a Plan,
    rules: &'a Rules,
    category: Option<&'a Category>,
    writer: Result<Option<Writer<'a>>, Rejection>,
    ending: Option<Ending>,
    now: Millis,
}

impl Dispatcher {
    pub fn new(plant: Arc<Plant>, group: RouteGroup) -> Self {
        Self {
            plant,
            scopes: ScopeCache::default(),
            picks: Vec::new(),
            lots: Vec::new(),
            watched: Vec::new(),
            watches: Watches::default(),
            spending: Spending::new(group),
            gathered: HashMap::default(),
        }
    }

    /// `people` come with their seats.
    pub fn dispatch(
        &mut self,
        desk: &mut Desk,
        plan: Plan,
        people: impl IntoIterator<Item = (u32, Member)>,
        ending: Option<Ending>,
        now: Millis,
    ) -> Result<()> {
        let (rules, subject) = (self.plant.rules(), &plan.message.subject);
        let cancelled = self.plant.mirror.controls.read().is_cancelled(subject);
        let ending = ending.or(cancelled.then_some((Status::Cancelled, Reason::Cancelled)));
        let category = rules.categories().get(&subject.category);
        let writer = Writer::new(&plan, &rules);
        let context = Context { plan: &plan, rules: &rules, category, writer, ending, now };
        for (seat, member) in people {
            self.dispatch_one(desk, &context, seat, member)?;
        }
        drop(context);
        if !self.watched.is_empty() {
            self.watches.add(desk, &plan, std::mem::take(&mut self.watched))?;
        }
        self.gather(plan.message);
        Ok(())
    }

    fn dispatch_one(
        &mut self,
        desk: &mut Desk,
        context: &Context,
        seat: u32,
        mut member: Member,
    ) -> Result<()> {
        let &Context { plan, category, now, .. } = context;
        let (subject, directory) = (&plan.message.subject, &self.plant.directory);
        self.plant.select((plan, &member.person), &mut self.scopes, now, &mut self.picks);

        let user = member.person.user.clone();
        let outcome =
            |status, reason| Outcome { seat, ..Outcome::new(user.clone(), status, reason, now) };
        let is_erased = |user: &Name| {
            self.plant.mirror.suppressions.read().erased_since(user, plan.message.known_at)
        };
        if self.picks.is_empty() && user.as_ref().is_some_and(is_erased) {
            desk.outbox.report(subject, outcome(Status::Suppressed, Some(Reason::Erased)));
            return Ok(());
        } else if self.picks.is_empty() {
            let reason =
                context.ending.map(|(_, reason)| reason).filter(|_| plan.channels.is_empty());
            let reason = reason.or(directory.unreachable(plan, &member.person));
            desk.outbox.report(subject, outcome(Status::Rejected, reason));
            return Ok(());
        }

        let usable = self.picks.iter().filter(|pick| pick.blocked.is_none());
        let sendable = context.ending.is_none()
            && now < plan.message.expires_at
            && usable.clone().next().is_some();
        let gathered = Gathering::of(plan, (&member.person, &member.vars), context.rules, now);
        let mut contents = match gathered
            .and_then(|gathered| Ok((gathered, self.word(context, &member)?)))
        {
            Ok((Some(alone), _)) if sendable => {
                return digests::gather((&self.plant, desk), plan, alone, (seat, member), now);
            }
            Err(why) if sendable => {
                let rejected = outcome(Status::Rejected, Some(why.reason));
                desk.outbox.report(subject, Outcome { detail: Some(why.field.into()), ..rejected });
                return Ok(());
            }
            worded => worded.unwrap_or_default().1,
        };

        let timing =
            Timing::of(plan, category, &member.person, usable.map(|pick| pick.target.channel), now);
        let mut ending = context.ending.or(timing.expired.map(|reason| (Status::Expired, reason)));
        let mut cap = None;
        if ending.is_none()
            && let Some((reason, name)) = self.charge(desk, context, &member.person, timing.due)?
        {
            (ending, cap) = (Some((Status::Suppressed, reason)), name);
        }

        // A campaign's audience already says who is queued. Its tally needs to hear only of people
        // whose status hangs on several addresses.
        let tells_queued =
            subject.campaign().is_none() || self.picks.len() > 1 || plan.falling_back;
        let tried = self.take_tried(&mut member.person);
        let falls_back = ending.is_none()
            && category.is_some_and(|category| category.fallback)
            && self.plant.directory.unreachable(plan, &member.person).is_none();
        // Giving up on a provider is no gain unless there is somewhere else to go.
        let everywhere =
            Path { lane: Some(subject.lane), service: Some(&subject.service), ..Path::default() };
        let yields = falls_back
            && subject.lane == Lane::Urgent
            && !self.plant.mirror.controls.read().is_paused(everywhere)
            && self.can_reach(context, &member.person);
        let accept_by = yields.then(|| timing.due + URGENT_PATIENCE);
        let mut addresses = Vec::new();

        for (Pick { target, blocked, .. }, endpoint) in self.picks.drain(..).zip(tried) {
            let outcome = match (
                blocked.map(|reason| (Status::Suppressed, reason)).or(ending),
                timing.held,
            ) {
                (Some((status, reason)), _) => {
                    let detail = cap.clone().filter(|_| blocked.is_none());
                    Outcome { detail, ..outcome(status, Some(reason)) }
                }
                (None, Some(reason)) => {
                    Outcome { until: Some(timing.due), ..outcome(Status::Deferred, Some(reason)) }
                }
                (None, None) => outcome(Status::Queued, None),
            };
            if outcome.status.is_pending() {
                desk.outbox
                    .expect(endpoint.address.text.len() * usize::from(timing.held.is_some()));
                addresses.extend(falls_back.then_some(target.address_hash));
                let recipient = Recipient {
                    user: user.clone(),
                    address: endpoint.address.text,
                    registered_at: endpoint.registered_at,
                    time_zone: member.person.time_zone.clone(),
                    seat,
                    deferred_for: timing.held,
                    ..Recipient::default()
                };
                let due = if timing.held.is_some() { timing.due } else { AT_ONCE };
                let lot = Lot {
                    provider: target.provider.clone(),
                    due,
                    expires_at: timing.expires_at,
                    yields_at: accept_by,
                    content: contents
                        .iter()
                        .position(|(of, _)| *of == target.channel)
                        .map(|it| contents.swap_remove(it).1),
                };
                desk.outbox.expect(lot.content.as_ref().map_or(0, Content::size));
                match self
                    .lots
                    .iter_mut()
                    .rev()
                    .take(LOTS_COMPARED)
                    .find(|(other, _)| *other == lot)
                {
                    Some((_, others)) => others.push(recipient),
                    None => self.lots.push((lot, vec![recipient])),
                }
            }
            if outcome.status != Status::Queued || tells_queued || falls_back {
                let outcome = Outcome { target: Some(target), has_fallback: falls_back, ..outcome };
                desk.outbox.report(subject, outcome);
            }
        }
        if !addresses.is_empty() {
            let deliver_within =
                category.and_then(|category| category.fallback_after).map(|span| span.0);
            let expires_at = timing.expires_at;
            self.watched.push(Watched {
                seat,
                member,
                addresses,
                accept_by,
                deliver_within,
                expires_at,
                accepted_at: None,
            });
        }
        Ok(())
    }

    /// A content for each usable address, or none if the plan's own serves.
    fn word(
        &self,
        context: &Context,
        member: &Member,
    ) -> Result<Vec<(Channel, Content)>, Rejection> {
        let Some(writer) = context.writer.as_ref().map_err(Clone::clone)? else {
            return Ok(Vec::new());
        };
        let channels =
            self.picks.iter().filter(|pick| pick.blocked.is_none()).map(|pick| pick.target.channel);
        channels
            .map(|channel| Ok((channel, writer.write(channel, &member.person, &member.vars)?)))
            .collect()
    }

    /// Removes the picked endpoints from the person, and puts the picks in the same order.
    fn take_tried(&mut self, person: &mut Person) -> Vec<bellwire_schemas::Endpoint> {
        self.picks.sort_unstable_by_key(|pick| pick.endpoint);
        if self.picks.len() == person.endpoints.len() {
            return std::mem::take(&mut person.endpoints);
        }
        let (mut picked, mut places) =
            (self.picks.iter().map(|pick| pick.endpoint).peekable(), 0..);
        person
            .endpoints
            .extract_if(.., |_| {
                places.next().is_some_and(|place| picked.next_if_eq(&place).is_some())
            })
            .collect()
    }

    fn can_reach(&mut self, &Context { plan, now, .. }: &Context, person: &Person) -> bool {
        let mut picks = Vec::new();
        self.plant.select((plan, person), &mut self.scopes, now, &mut picks);
        picks.iter().any(|pick| pick.blocked.is_none())
    }

    /// Counts the message against the service's daily cap and the person's frequency caps, unless
    /// one of them is used up. Gives that one's reason, and a frequency cap's name.
    fn charge(
        &mut self,
        desk: &mut Desk,
        context: &Context,
        person: &Person,
        due: Millis,
    ) -> Result<Option<(Reason, Option<Name>)>> {
        let &Context { plan, rules, now, .. } = context;
        let subject = &plan.message.subject;
        let channels =
            self.picks.iter().filter(|pick| pick.blocked.is_none()).map(|pick| pick.target.channel);
        let daily_caps = &rules.service(&subject.service).daily_caps;
        let accounts = channels.clone().filter_map(|channel| {
            Some(((subject.service.clone(), channel), *daily_caps.get(&channel)?))
        });
        if accounts
            .clone()
            .any(|(account, cap)| self.spending.total(&self.plant.mirror, &account, now) >= cap)
        {
            return Ok(Some((Reason::DailyCap, None)));
        }

        let mut free_slots = Vec::new();
        for (name, cap) in rules.caps().iter().filter(|_| !plan.counted) {
            let Some(channel) = channels.clone().find(|it| cap.covers(&subject.category, *it))
            else {
                continue;
            };
            let slots = cap.slots(name, person.key(), channel);
            match cap.free_slot(slots, &desk.state(subject.home)?.seen_near(slots, now)?, due) {
                Some(slot) => free_slots.push((slot, due + cap.per.0)),
                None => return Ok(Some((Reason::FrequencyCap, Some(name.clone())))),
            }
        }
        for (slot, until) in free_slots {
            desk.state(subject.home)?.first_sight(slot, until, now)?;
        }
        accounts.for_each(|(account, _)| self.spending.spend(subject.home, account, now));
        Ok(None)
    }

    fn gather(&mut self, mut message: Message) {
        let (mut shared, count) = (std::mem::take(&mut message.content), self.lots.len());
        for (number, (Lot { provider, due, expires_at, yields_at, content }, recipients)) in
            (1..).zip(self.lots.drain(..))
        {
            let content = content.unwrap_or_else(|| {
                if number == count { std::mem::take(&mut shared) } else { shared.clone() }
            });
            let part =
                Message { content, expires_at, yields_at, ..message.for_recipients(recipients) };
            (self.gathered.entry((part.subject.home, Flow::of(provider, &part.subject), due)))
                .or_insert_with_key(|(_, flow, _)| Batcher::new(batch_size(&self.plant, flow)))
                .push(part);
        }
    }
}
