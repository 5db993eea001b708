//! Keeps each person's open digest in partition state until its window closes.

use anyhow::Result;
use bellwire_processors::{Gathering, Plan};
use bellwire_schemas::{Digest, Millis, Outcome, Reason, Status, campaign::Member, internal};

use super::Route;
use crate::{
    plant::Plant,
    runner::{Desk, Queue, Space},
};

/// Ends the event with a receipt that names the digest. `alone` is the digest of just this event.
pub fn gather(
    (plant, desk): (&Plant, &mut Desk),
    event: &Plan,
    mut alone: Gathering,
    (seat, Member { person, .. }): (u32, Member),
    now: Millis,
) -> Result<()> {
    let subject = &event.message.subject;
    let outcome = |status, reason| Outcome::new(person.user.clone(), status, Some(reason), now);
    let whose =
        Digest::of_parts(&[&subject.service, &subject.category, person.key()].map(str::as_bytes));
    let key = [&Space::Digest.key(&[])[..], &whose.0].concat();

    let mut open: Option<Gathering> = desk.state(subject.home)?.load(&key)?;
    // A cancellation never covers what comes after it.
    let cancelled = open.take_if(|it| plant.mirror.controls.read().is_cancelled(it.subject()));
    if event.message.expires_at <= open.as_ref().unwrap_or(&alone).closes_at {
        desk.outbox
            .report(subject, Outcome { seat, ..outcome(Status::Expired, Reason::LifetimeOver) });
        return Ok(());
    }
    if let Some(cancelled) = cancelled {
        desk.outbox.report(cancelled.subject(), outcome(Status::Cancelled, Reason::Cancelled));
    }
    let gathering = match open {
        Some(open) => open.join(alone),
        None => {
            let state = desk.state(subject.home)?;
            // A campaign's chunk is the origin of many, and a watch is found by its origin.
            alone.plan.message.subject.origin.offset = state.serial();
            state.park(&Queue::Digests, alone.closes_at, key.clone(), 1)?;
            let waiting = outcome(Status::Deferred, Reason::Gathering);
            desk.outbox
                .report(alone.subject(), Outcome { until: Some(alone.closes_at), ..waiting });
            alone
        }
    };
    let entry = internal::encode(&gathering);
    desk.outbox.expect(entry.len());
    desk.state(subject.home)?.set(key, Some(entry))?;
    let detail = Some(gathering.subject().id.clone());
    desk.outbox
        .report(subject, Outcome { seat, detail, ..outcome(Status::Suppressed, Reason::Digested) });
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
        // The timer may be that of a digest which was cancelled and has a successor.
        let Some(gathering) = state.load::<Gathering>(&key)?.filter(|it| it.closes_at <= now)
        else {
            return Ok(());
        };
        state.set(key, None)?;
        let (plan, member) = gathering.close();
        self.dispatcher.dispatch(desk, plan, [(0, member)], None, now)
    }
}
