//! Keeps each person's open digest in partition state until its window closes.

use anyhow::Result;
use bellwire_processors::{Category, DigestRule, Gathering, Plan};
use bellwire_schemas::{Digest, Millis, Outcome, Reason, Status, campaign::Member, internal};

use super::Route;
use crate::runner::{Desk, Queue, Space};

/// Ends the event with a receipt that names the digest.
pub fn gather(
    desk: &mut Desk,
    event: &Plan,
    rule: (&Category, &DigestRule),
    (seat, member): (u32, Member),
    now: Millis,
) -> Result<()> {
    let (subject, user) = (&event.message.subject, member.person.user.clone());
    let whose = Digest::of_parts(
        &[&subject.service, &subject.category, member.person.key()].map(str::as_bytes),
    );
    let key = [&Space::Digest.key(&[])[..], &whose.0].concat();
    let state = desk.state(subject.home)?;
    let mut gathering = match state.load(&key)? {
        Some(open) => open,
        None => {
            let (mut new, until) = (Gathering::open(event, rule, now), now + rule.1.window.0);
            // A campaign's chunk is the origin of many, and a watch is found by its origin.
            new.plan.message.subject.origin.offset = state.serial();
            state.park(&Queue::Digests, until, key.clone())?;
            let waiting =
                Outcome::new(user.clone(), Status::Deferred, Some(Reason::Gathering), now);
            desk.outbox
                .report(&new.plan.message.subject, Outcome { until: Some(until), ..waiting });
            new
        }
    };
    gathering.add(event, member);
    let entry = internal::encode(&gathering);
    desk.outbox.expect(entry.len());
    desk.state(subject.home)?.set(key, Some(entry))?;

    let ended = Outcome::new(user, Status::Suppressed, Some(Reason::Digested), now);
    desk.outbox.report(
        subject,
        Outcome { seat, detail: Some(gathering.plan.message.subject.id), ..ended },
    );
    Ok(())
}

impl Route {
    pub(super) fn close_digest(
        &mut self,
        desk: &mut Desk,
        partition: u32,
        key: Vec<u8>,
        now: Millis,
    ) -> Result<()> {
        let state = desk.state(partition)?;
        let Some(gathering) = state.load::<Gathering>(&key)? else { return Ok(()) };
        state.set(key, None)?;
        let (plan, member) = gathering.close();
        self.dispatcher.dispatch(desk, plan, [(0, member)], None, now)
    }
}
