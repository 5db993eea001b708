//! One request's way through route.

use anyhow::Result;
use bellwire_connectors::{
    log::{Position, Record},
    telemetry::TRACEPARENT,
};
use bellwire_processors::{Admitted, Arrival, Rules, admit};
use bellwire_schemas::{
    LONGEST_NAME, Millis, Name, Origin, Outcome, Reason, Rejection, SendRequest, Source, Status,
    Subject, campaign::Member, internal,
};

use super::{Forwarded, Route, lookup};
use crate::{
    decode::{Claim, Decoded},
    runner::{Desk, Queue},
    topics::RouteGroup,
};

const LONG_WAIT: std::time::Duration = std::time::Duration::from_secs(24 * 3600);

impl Route {
    /// `owner` is the service whose own topic the record is from.
    pub(super) fn take_record(
        &mut self,
        desk: &mut Desk,
        (origin, owner, record): (Origin, Option<Name>, Record),
        now: Millis,
    ) -> Result<()> {
        desk.outbox.expect(record.bytes().len());
        // A producer's clock that runs ahead must not lengthen a lifetime.
        let at = record.timestamp.min(now);
        let arrival = Arrival { origin, at, partitions: self.plant.topics.partitions };
        let admitted = match self.decoder.decode(record.bytes()) {
            Decoded::Request(request) => {
                let rules = self.plant.rules();
                vouch(request, owner.as_ref(), &rules).and_then(|it| admit(it, &rules, arrival))
            }
            Decoded::Rejected(rejection) => Err(rejection),
            Decoded::AwaitsSchema(id) => {
                let entry = internal::encode(&(origin, &owner, &record));
                return desk.state(origin.partition)?.park(&Queue::Schema(id), Millis(0), entry, 1);
            }
        };
        match admitted {
            Ok(mut request) => {
                if let Some(tracer) = &self.plant.tracer {
                    let message = &mut request.plan.message;
                    message.trace = tracer.routed(record.header(TRACEPARENT), &message.subject);
                }
                let Subject { lane, home, .. } = *request.subject();
                let owner = (RouteGroup::of(lane), home);
                if owner == (self.group, origin.partition) {
                    return self.take_request(desk, request, now);
                }
                self.forwards.entry(owner).or_default().push(Forwarded::Request(request));
            }
            Err(rejection) => self.reject(desk, (arrival, owner), record, &rejection, now),
        }
        Ok(())
    }

    /// Writes a dead letter, and a receipt too if the record says whose it is.
    fn reject(
        &mut self,
        desk: &mut Desk,
        (arrival, owner): (Arrival, Option<Name>),
        record: Record,
        why: &Rejection,
        now: Millis,
    ) {
        let Origin { source: Source::Send(lane) | Source::OwnSend(lane), partition, offset } =
            arrival.origin
        else {
            return;
        };
        if let Some(Claim { service, id, category, user }) = self.decoder.claim(record.bytes()) {
            let clip = |name: Name| Name::from(&name[..name.floor_char_boundary(LONGEST_NAME)]);
            let subject = Subject {
                service: owner.clone().unwrap_or_else(|| clip(service)),
                id: clip(id),
                category: clip(category),
                lane,
                taken_at: if now.since(arrival.at) > LONG_WAIT { now } else { arrival.at },
                origin: arrival.origin,
                home: partition,
                generation: 0,
            };
            let user = user.filter(|user| !user.is_empty()).map(clip);
            let outcome = Outcome::new(user, Status::Rejected, Some(why.reason), now);
            let detail = Some(why.field.as_str().into()).filter(|_| !why.field.is_empty());
            desk.outbox.report(&subject, Outcome { detail, ..outcome });
        }
        let topic = self.plant.topics.send_topic(owner.as_deref(), lane).clone();
        desk.outbox.dead_letter(record, &Position { topic, partition, offset }, why);
    }

    /// On the partition that owns the person.
    pub(super) fn take_request(
        &mut self,
        desk: &mut Desk,
        request: Admitted,
        now: Millis,
    ) -> Result<()> {
        if request.person.endpoints.is_empty() {
            return lookup::park(desk, &request, now);
        }
        let subject = request.subject();
        let report = |desk: &mut Desk, status: Status, reason| {
            let until = request.send_at.filter(|_| status.is_pending());
            let outcome = Outcome::new(request.person.user.clone(), status, reason, now);
            desk.outbox.report(subject, Outcome { until, ..outcome });
        };
        // Before dedupe, since a rejected request does not use up its id.
        if let Some(reason) = self.plant.directory.unreachable(&request.plan, &request.person) {
            report(desk, Status::Rejected, Some(reason));
            return Ok(());
        }
        if let Err(why) = request.try_wording(&self.plant.rules()) {
            let outcome =
                Outcome::new(request.person.user.clone(), Status::Rejected, Some(why.reason), now);
            desk.outbox.report(subject, Outcome { detail: Some(why.field.into()), ..outcome });
            return Ok(());
        }
        let due = request.send_at.unwrap_or(now).max(now);
        if !desk.state(subject.home)?.first_sight(
            request.dedupe_key(),
            due + request.dedupe_for,
            now,
        )? {
            report(desk, Status::Duplicate, None);
        } else if due > now {
            report(desk, Status::Deferred, Some(Reason::Scheduled));
            desk.state(subject.home)?.park(
                &Queue::Scheduled,
                due,
                internal::encode(&request),
                1,
            )?;
        } else {
            self.send(desk, request, now)?;
        }
        Ok(())
    }

    pub(super) fn send(
        &mut self,
        desk: &mut Desk,
        mut request: Admitted,
        now: Millis,
    ) -> Result<()> {
        // The store keeps outcomes for a while from when a message was taken in, and one that waited
        // long must not be past that on the day that it is sent.
        let subject = &mut request.plan.message.subject;
        if now.since(subject.taken_at) > LONG_WAIT
            && !self.plant.mirror.controls.read().is_cancelled(subject)
        {
            subject.taken_at = now;
        }
        let member = Member { person: request.person, ..Member::default() };
        self.dispatcher.dispatch(desk, request.plan, [(0, member)], None, now)
    }
}

/// Any producer can write any service's name. A service with its own topics is believed only there.
pub fn vouch(
    mut request: SendRequest,
    owner: Option<&Name>,
    rules: &Rules,
) -> Result<SendRequest, Rejection> {
    let problem = match owner {
        Some(owner) if request.service.is_empty() || request.service == *owner => {
            request.service = owner.clone();
            return Ok(request);
        }
        Some(_) => "the topic is another service's",
        None if rules.service(&request.service).own_topics => {
            "the service sends only on its own topics"
        }
        None => return Ok(request),
    };
    Err(Rejection::new(Reason::NotAllowed, "service", problem))
}
