//! One request's way through route.

use anyhow::Result;
use bellwire_connectors::log::{Position, Record};
use bellwire_processors::{Admitted, Arrival, Batcher, LONGEST_NAME, Selector, admit};
use bellwire_schemas::{
    Message, Millis, Name, Origin, Outcome, Reason, Rejection, Source, Status, Subject, internal,
};

use super::{
    Route,
    decode::{Claim, Decoded},
};
use crate::{
    runner::{Desk, Flow, Queue},
    topics::RouteGroup,
};

impl Route {
    pub(super) fn take_record(
        &mut self,
        desk: &mut Desk,
        origin: Origin,
        record: Record,
        now: Millis,
    ) -> Result<()> {
        desk.outbox.expect(record.bytes().len());
        // A producer's clock that runs ahead must not lengthen a lifetime.
        let at = record.timestamp.min(now);
        let arrival = Arrival { origin, at, partitions: self.plant.topics.partitions };
        let admitted = match self.decoder.decode(record.bytes()) {
            Decoded::Request(request) => admit(request, &self.plant.settings.rules, arrival),
            Decoded::Rejected(rejection) => Err(rejection),
            Decoded::AwaitsSchema(id) => {
                let entry = internal::encode(&(origin, &record));
                return desk.state(origin.partition)?.park(&Queue::Schema(id), Millis(0), entry);
            }
        };
        match admitted {
            Ok(request) => {
                let Subject { lane, home, .. } = request.message.subject;
                let owner = (RouteGroup::of(lane), home);
                if owner == (self.group, origin.partition) {
                    return self.take_request(desk, request, now);
                }
                self.forwards.entry(owner).or_default().push(request);
            }
            Err(rejection) => self.reject(desk, arrival, record, &rejection, now),
        }
        Ok(())
    }

    /// Writes a dead letter, and a receipt too if the record says whose it is.
    fn reject(
        &mut self,
        desk: &mut Desk,
        arrival: Arrival,
        record: Record,
        why: &Rejection,
        now: Millis,
    ) {
        let Origin { source: Source::Send(lane), partition, offset } = arrival.origin else {
            return;
        };
        if let Some(Claim { service, id, category, to }) = self.decoder.claim(record.bytes()) {
            let clip = |name: Name| Name::from(&name[..name.floor_char_boundary(LONGEST_NAME)]);
            let subject = Subject {
                service: clip(service),
                id: clip(id),
                category: clip(category),
                lane,
                taken_at: arrival.at,
                origin: arrival.origin,
                home: partition,
                generation: 0,
            };
            let user = to.user.filter(|user| !user.is_empty()).map(clip);
            let outcome = Outcome::new(user, Status::Rejected, Some(why.reason), now);
            let detail = Some(why.field.as_str().into()).filter(|_| !why.field.is_empty());
            desk.outbox.report(&subject, Outcome { detail, ..outcome });
        }
        let topic = self.plant.topics.send[lane as usize].clone();
        desk.outbox.dead_letter(record, &Position { topic, partition, offset }, why);
    }

    /// On the partition that owns the person.
    pub(super) fn take_request(
        &mut self,
        desk: &mut Desk,
        request: Admitted,
        now: Millis,
    ) -> Result<()> {
        let subject = &request.message.subject;
        let report = |desk: &mut Desk, status, reason| {
            desk.outbox
                .report(subject, Outcome::new(request.person.user.clone(), status, reason, now));
        };
        // Before dedupe, since a rejected request does not use up its id.
        if let Some(reason) = self.plant.directory.unreachable(&request.person, &request.channels) {
            report(desk, Status::Rejected, Some(reason));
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
            desk.state(subject.home)?.park(&Queue::Scheduled, due, internal::encode(&request))?;
        } else {
            self.dispatch(desk, request, now);
        }
        Ok(())
    }

    /// Chooses the channel, and adds the message to the batches being gathered.
    pub(super) fn dispatch(&mut self, desk: &mut Desk, request: Admitted, now: Millis) {
        let Admitted { message, person, channels, .. } = request;
        // The providers may have changed while it was scheduled.
        if let Some(reason) = self.plant.directory.unreachable(&person, &channels) {
            let outcome = Outcome::new(person.user, Status::Failed, Some(reason), now);
            return desk.outbox.report(&message.subject, outcome);
        }
        let (directory, suppressions) =
            (&self.plant.directory, self.plant.mirror.suppressions.read());
        Selector { directory, suppressions: &suppressions, scopes: &mut self.scopes, now }.select(
            &message,
            &channels,
            person,
            0,
            &mut self.selection,
        );
        drop(suppressions);

        if message.expires_at <= now {
            self.selection.end(Status::Expired, Reason::LifetimeOver);
        }
        for outcome in self.selection.outcomes.drain(..) {
            desk.outbox.report(&message.subject, outcome);
        }
        self.gather(message);
    }

    /// Takes the recipients from the selection.
    fn gather(&mut self, mut message: Message) {
        let chosen = &mut self.selection.chosen;
        while let Some((channel, _)) = chosen.first() {
            let channel = *channel;
            let same = chosen.extract_if(.., |(other, _)| *other == channel);
            let recipients = same.map(|(_, recipient)| recipient).collect();
            let part = if chosen.is_empty() {
                Message { recipients, ..std::mem::take(&mut message) }
            } else {
                message.for_recipients(recipients)
            };
            let Some(provider) = self.plant.directory.provider(channel).cloned() else { continue };
            let Subject { lane, service, category, home, .. } = &part.subject;
            let flow = Flow {
                provider,
                lane: *lane,
                service: service.clone(),
                category: category.clone(),
            };
            (self.gathered.entry((*home, flow)))
                .or_insert_with_key(|(_, flow)| Batcher::new(self.release.batch_size(flow)))
                .push(part);
        }
    }
}
