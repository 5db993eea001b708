//! Requests that name only a user. They wait in partition state while the contact book is asked in
//! the background, so route never waits for the store.

use std::{
    sync::mpsc::{self, Receiver, TryRecvError},
    time::Duration,
};

use anyhow::Result;
use bellwire_connectors::{log::Bell, store::StoreError};
use bellwire_processors::Admitted;
use bellwire_schemas::{Millis, Name, Outcome, Person, Reason, Status, internal};

use super::{BITE, Route};
use crate::{
    plant::uptime,
    runner::{Desk, IDLE, Queue},
};

const MOST_AT_ONCE: usize = 5000;
const MOST_BYTES_AT_ONCE: usize = 4 << 20;
const RETRY_AFTER: Duration = Duration::from_millis(500);

/// A request that stays in its queue until the answer comes.
struct Asked {
    queue: Queue,
    key: Vec<u8>,
    request: Admitted,
}

type Answer = Result<Vec<Option<Person>>, StoreError>;

pub struct Lookups {
    bell: Bell,
    question: Option<(Vec<Asked>, Receiver<Answer>)>,
    not_before: Duration,
}

impl Lookups {
    pub fn new(bell: Bell) -> Self {
        Self { bell, question: None, not_before: Duration::ZERO }
    }
}

fn report(desk: &mut Desk, request: &Admitted, status: Status, reason: Reason, now: Millis) {
    let outcome = Outcome::new(request.person.user.clone(), status, Some(reason), now);
    let until = request.send_at.filter(|_| status.is_pending());
    desk.outbox.report(request.subject(), Outcome { until, ..outcome });
}

/// Dedupe comes after the look-up, since a user with no contacts does not use up the id.
pub fn park(desk: &mut Desk, request: &Admitted, now: Millis) -> Result<()> {
    let subject = request.subject();
    let (queue, due) = match request.send_at.filter(|send_at| *send_at > now) {
        Some(send_at) => {
            report(desk, request, Status::Deferred, Reason::Scheduled, now);
            (Queue::LookupLater, send_at)
        }
        None => {
            (Queue::Lookup(subject.lane, subject.service.clone()), request.plan.message.expires_at)
        }
    };
    desk.state(subject.home)?.park(&queue, due, internal::encode(request), 1)
}

impl Route {
    /// Says how long it could sleep if no bell rang.
    pub(super) fn look_up(&mut self, desk: &mut Desk, active: &[u32]) -> Result<Duration> {
        let (now, mut sleep, mut waiting) = (Millis::now(), IDLE, Vec::new());
        self.take_answer(desk, active, now)?;
        for &partition in active {
            let queues = desk.state(partition)?.queues().map(|(queue, _)| queue);
            let own =
                queues.filter(|queue| matches!(queue, Queue::Lookup(..) | Queue::LookupLater));
            for queue in own.cloned().collect::<Vec<_>>() {
                sleep = sleep.min(take_due(desk, partition, &queue, now)?);
                waiting.extend((queue != Queue::LookupLater).then_some((partition, queue)));
            }
        }
        if self.lookups.question.is_none() && !waiting.is_empty() {
            match self.lookups.not_before.checked_sub(uptime()) {
                Some(pause) => sleep = sleep.min(pause),
                None => self.ask(desk, waiting)?,
            }
        }
        Ok(sleep)
    }

    /// Each queue has an equal share, so that one service's flood does not hold up another's few.
    fn ask(&mut self, desk: &mut Desk, mut waiting: Vec<(u32, Queue)>) -> Result<()> {
        fastrand::shuffle(&mut waiting);
        let (mut asked, mut bytes) = (Vec::new(), 0);
        while let Some((partition, queue)) = waiting.pop()
            && asked.len() < MOST_AT_ONCE
            && bytes < MOST_BYTES_AT_ONCE
        {
            let share = |most: usize, used: usize| used + (most - used).div_ceil(waiting.len() + 1);
            let (count, size) =
                (share(MOST_AT_ONCE, asked.len()), share(MOST_BYTES_AT_ONCE, bytes));
            let (state, mut last) = (desk.state(partition)?, None);
            while asked.len() < count
                && bytes < size
                && let Some((key, entry)) = state.peek(&queue, last.as_deref())?
            {
                bytes += entry.len();
                last = Some(key.clone());
                asked.push(Asked { queue: queue.clone(), key, request: internal::decode(&entry)? });
            }
        }
        // They were queued by the end of their lifetimes, and go on in the order in which they came.
        asked.sort_by_key(|it| (it.request.subject().taken_at, it.request.subject().origin.offset));

        let users: Vec<Name> = asked.iter().map(|it| it.request.person.key().into()).collect();
        let (store, bell) = (self.plant.store.clone(), self.lookups.bell.clone());
        let (reply, answer) = mpsc::channel();
        self.plant.runtime.spawn(async move {
            if reply.send(store.contacts(&users).await).is_ok() {
                bell.ring();
            }
        });
        self.lookups.question = Some((asked, answer));
        Ok(())
    }

    fn take_answer(&mut self, desk: &mut Desk, active: &[u32], now: Millis) -> Result<()> {
        let answer = match self.lookups.question.as_ref().map(|(_, answer)| answer.try_recv()) {
            None | Some(Err(TryRecvError::Empty)) => return Ok(()),
            Some(answer) => answer?,
        };
        let asked = self.lookups.question.take().into_iter().flat_map(|(asked, _)| asked);
        let contacts = answer.unwrap_or_else(|error| {
            tracing::warn!("requests that name only a user wait: {error}");
            self.lookups.not_before = uptime() + RETRY_AFTER;
            Vec::new()
        });
        for (Asked { queue, key, mut request }, contact) in asked.zip(contacts) {
            let home = request.subject().home;
            // Meanwhile the partition may have left, or the request expired.
            if !active.contains(&home) || desk.state(home)?.withdraw(&queue, key)?.is_none() {
                continue;
            }
            request.person.absorb(contact.unwrap_or_default());
            desk.outbox.expect(request.size());
            let (user, known_at) = (request.person.key(), request.plan.message.known_at);
            if self.plant.mirror.suppressions.read().erased_since(user, known_at) {
                report(desk, &request, Status::Suppressed, Reason::Erased, now);
            } else if request.person.endpoints.is_empty() {
                report(desk, &request, Status::Rejected, Reason::NoAddress, now);
            } else {
                self.take_request(desk, request, now)?;
            }
        }
        Ok(())
    }
}

/// Lets scheduled requests join the line, and ends those whose lifetime is over. Says how long
/// until it should be called again.
fn take_due(desk: &mut Desk, partition: u32, queue: &Queue, now: Millis) -> Result<Duration> {
    let wait = desk.state(partition)?.first_due(queue).map_or(IDLE, |due| due.since(now));
    for _ in 0..BITE {
        let Some(entry) = desk.state(partition)?.unpark(queue, now)? else { break };
        let request: Admitted = internal::decode(&entry)?;
        if *queue == Queue::LookupLater {
            desk.outbox.expect(entry.len());
            park(desk, &request, now)?;
        } else {
            report(desk, &request, Status::Expired, Reason::LifetimeOver, now);
        }
        if desk.must_commit() {
            break;
        }
    }
    Ok(wait)
}
