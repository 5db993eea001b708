//! A replay's last steps: the checks that route would make, the count, and the paced hand-over.

use std::collections::BTreeMap;

use anyhow::Result;
use bellwire_connectors::log::{Outgoing, Record};
use bellwire_processors::{Admitted, Plan, Redo, ScopeCache, Writer, batch_size, runs};
use bellwire_schemas::{
    Batch, Millis, Name, Person, Rate, Subject,
    campaign::Member,
    internal,
    operations::{ReplayItem, ReplayReport, Skip},
};

use super::job::Progress;
use crate::{
    plant::Plant,
    route::{Forwarded, Replayed},
    topics::RouteGroup,
};

pub enum Candidate {
    Request(Admitted),
    /// With the seat.
    Member(Plan, u32, Member),
}

impl Candidate {
    fn parts(&mut self) -> (&mut Plan, &mut Person) {
        match self {
            Self::Request(request) => (&mut request.plan, &mut request.person),
            Self::Member(plan, _, member) => (plan, &mut member.person),
        }
    }
}

pub struct Resender<'a> {
    plant: &'a Plant,
    pub progress: &'a mut Progress<ReplayReport>,
    rate: Rate,
    listed: u64,
    scopes: ScopeCache,
    offered: Vec<(Option<Name>, Redo, Candidate)>,
    bytes: usize,
}

impl<'a> Resender<'a> {
    pub fn new(
        plant: &'a Plant,
        progress: &'a mut Progress<ReplayReport>,
        rate: Rate,
        listed: u64,
    ) -> Self {
        let scopes = ScopeCache::default();
        Self { plant, progress, rate, listed, scopes, offered: Vec::new(), bytes: 0 }
    }

    pub fn count(&mut self, subject: &Subject, user: Option<&Name>, skipped: Option<Skip>) {
        let report = &mut self.progress.report;
        let count = match skipped {
            Some(skip) => report.skipped.entry(skip).or_default(),
            None => &mut report.replayed,
        };
        *count += 1;
        if *count <= self.listed {
            let (service, id) = (subject.service.clone(), subject.id.clone());
            let user = self.plant.unless_erased(user);
            report.named.push(ReplayItem { service, id, user, skipped });
        }
    }

    pub fn offer(
        &mut self,
        user: Option<Name>,
        redo: Redo,
        candidate: Result<Candidate, Skip>,
    ) -> Result<()> {
        match candidate {
            Err(skip) => self.count(&redo.subject, user.as_ref(), Some(skip)),
            Ok(mut candidate) => {
                let (plan, person) = candidate.parts();
                self.bytes += plan.size() + person.size();
                self.offered.push((user, redo, candidate));
            }
        }
        let is_full =
            self.offered.len() >= batch_size(self.rate) || self.bytes > 8 * Batch::MOST_BYTES;
        if is_full { self.finish() } else { Ok(()) }
    }

    /// Deals with all who have been offered.
    pub fn finish(&mut self) -> Result<()> {
        self.look_up_contacts()?;
        let (mut by_owner, mut people) = (BTreeMap::<_, Vec<Forwarded>>::new(), 0);
        for (user, redo, candidate) in std::mem::take(&mut self.offered) {
            let prepared = self.prepare(&redo, candidate);
            self.count(&redo.subject, user.as_ref(), prepared.as_ref().err().copied());
            let Ok((owner, work)) = prepared else { continue };
            people += 1;
            let queue = by_owner.entry(owner).or_default();
            match (queue.last_mut(), work) {
                (Some(Forwarded::Replay(last, others)), Forwarded::Replay(plan, person))
                    if *last == plan =>
                {
                    others.extend(person)
                }
                (_, work) => queue.push(work),
            }
        }
        self.bytes = 0;
        if !self.progress.report.executed || people == 0 {
            return self.progress.tick();
        }
        let records = by_owner.iter().flat_map(|(&(group, partition), work)| {
            let topic = &self.plant.topics.forward[group as usize];
            runs(work, Batch::MOST_BYTES, Forwarded::size).map(move |run| {
                let record = Record::new(None, Some(internal::encode(run)));
                Outgoing { topic: topic.clone(), partition, record }
            })
        });
        self.progress.pace(people, self.rate)?;
        self.plant.runtime.block_on(self.plant.log.append(records.collect())).map(drop)
    }

    /// For the requests that named only a user.
    fn look_up_contacts(&mut self) -> Result<()> {
        let people = self.offered.iter_mut().filter_map(|(.., candidate)| match candidate {
            Candidate::Request(it) if it.person.endpoints.is_empty() => Some(&mut it.person),
            _ => None,
        });
        let people: Vec<_> = people.collect();
        if !people.is_empty() {
            let users: Vec<Name> = people.iter().map(|person| person.key().into()).collect();
            let contacts = self.plant.runtime.block_on(self.plant.store.contacts(&users))?;
            people
                .into_iter()
                .zip(contacts)
                .for_each(|(it, more)| it.absorb(more.unwrap_or_default()));
        }
        Ok(())
    }

    fn prepare(
        &mut self,
        redo: &Redo,
        mut candidate: Candidate,
    ) -> Result<((RouteGroup, u32), Forwarded), Skip> {
        let is_new = redo.is_new() && matches!(candidate, Candidate::Request(_));
        let ((plan, person), now) = (candidate.parts(), Millis::now());
        match is_new {
            // It may never have had a lane or an owner.
            true => plan.message.subject.generation = redo.subject.generation,
            false => plan.message.subject = redo.subject.clone(),
        }
        plan.counted = redo.was_counted();
        let subject = &plan.message.subject;
        let owner = (RouteGroup::of(subject.lane), subject.home);
        if self.plant.mirror.controls.read().is_cancelled(subject) {
            return Err(Skip::Cancelled);
        }
        if self.expires_at(plan) <= now {
            return Err(Skip::Expired);
        }
        redo.narrow(plan, person)?;
        let mut picks = Vec::new();
        self.plant.select((plan, person), &mut self.scopes, now, &mut picks);
        if picks.iter().all(|pick| pick.blocked.is_some()) {
            return Err(if picks.is_empty() { Skip::Rejected } else { Skip::Suppressed });
        }
        let ended_in = person.endpoints.iter().map(|it| redo.ended_in(it)).collect();
        let work = match candidate {
            // Dedupe is all that knows whether its sender has tried again.
            Candidate::Request(it) if is_new && it.subject().taken_at + it.dedupe_for <= now => {
                return Err(Skip::Expired);
            }
            Candidate::Request(mut request) if is_new => {
                // Its dead letter may be requeued for as long as it lives.
                let left = request.plan.message.expires_at.since(now);
                request.dedupe_for = request.dedupe_for.max(left);
                Forwarded::Request(request)
            }
            Candidate::Request(Admitted { plan, person, .. }) => {
                let member = Member { person, ..Member::default() };
                Forwarded::Replay(plan, vec![Replayed { seat: 0, member, ended_in }])
            }
            Candidate::Member(plan, seat, member) => {
                if redo.is_new() && !self.can_word(&plan, &member) {
                    return Err(Skip::Rejected);
                }
                Forwarded::Replay(plan, vec![Replayed { seat, member, ended_in }])
            }
        };
        Ok((owner, work))
    }

    fn can_word(&self, plan: &Plan, Member { person, vars, .. }: &Member) -> bool {
        let rules = self.plant.rules();
        Writer::new(plan, &rules)
            .is_ok_and(|writer| writer.is_none_or(|it| it.try_for(plan, person, vars).is_ok()))
    }

    /// A campaign with a local time lasts until its last zone's lifetime is over.
    fn expires_at(&self, plan: &Plan) -> Millis {
        let campaigns = self.plant.mirror.campaigns.read();
        let campaign = plan.message.subject.campaign_id().and_then(|id| campaigns.get(id));
        campaign
            .and_then(|it| it.expires_at(&self.plant.rules()))
            .unwrap_or(plan.message.expires_at)
    }
}
