//! Turns the sender's results into outcomes, dead marks and parked retries.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use bellwire_processors::{Batcher, Fate};
use bellwire_schemas::{
    Acceptance, Channel, Fault, Message, Millis, Name, Outcome, Reason, Recipient, Status,
    SuppressionKind, Target, internal,
};

use super::{job::Open, link::Finished};
use crate::{
    plant::Plant,
    runner::{Desk, Outbox, Queue},
};

/// Retries that are due this close together share a batch.
const RETRY_GRAIN_MS: i64 = 200;

pub struct Settlement {
    plant: Arc<Plant>,
    provider: Name,
    channel: Channel,
    /// By partition, queue and due time.
    retries: BTreeMap<(u32, Queue, Millis), Vec<Message>>,
}

impl Settlement {
    pub fn new(plant: Arc<Plant>, provider: Name, channel: Channel) -> Self {
        Self { plant, provider, channel, retries: BTreeMap::new() }
    }

    pub fn record(&mut self, outbox: &mut Outbox, open: &Open, result: &Finished) {
        let (message, recipient) = open.job.at(result.slot);
        let attempts = recipient.attempts.saturating_add(result.attempted.into());
        let outcome = |status, fault: Option<&Fault>| Outcome {
            seat: recipient.seat,
            target: Some(Target {
                channel: self.channel,
                provider: self.provider.clone(),
                address_hash: result.address,
            }),
            detail: fault.map(|it| it.detail.clone()).filter(|detail| !detail.is_empty()),
            attempt: attempts,
            ..Outcome::new(recipient.user.clone(), status, fault.map(|it| it.reason), result.at)
        };
        let subject = &message.subject;
        match &result.fate {
            Fate::Accepted(acceptance) => {
                let Acceptance { provider_id, delivery_tracked, segments } = acceptance.clone();
                let accepted = outcome(Status::Accepted, None);
                outbox.report(
                    subject,
                    Outcome { provider_id, delivery_tracked, segments, ..accepted },
                );
                // It got past the mark by a newer registration, which later requests may not carry.
                if recipient.registered_at.is_some()
                    && self.plant.mirror.suppressions.read().is_marked_dead(result.address)
                {
                    outbox.suppress(SuppressionKind::Dead, result.address, None);
                }
            }
            Fate::Ended { status, fault } => outbox.report(subject, outcome(*status, Some(fault))),
            Fate::Dead { fault, since } => {
                outbox.report(subject, outcome(Status::Failed, Some(fault)));
                let stopped = fault.reason == Reason::SmsStop;
                let kind = if stopped { SuppressionKind::Stop } else { SuppressionKind::Dead };
                outbox.suppress(kind, result.address, Some(*since));
            }
            Fate::Deferred { fault, until, strike } => {
                if recipient.deferred_for != Some(fault.reason) {
                    outbox.report(subject, outcome(Status::Deferred, Some(fault)));
                }
                let (strikes, deferred_for) =
                    (recipient.strikes + u8::from(*strike), Some(fault.reason));
                self.retry(
                    open,
                    Queue::Retry(open.job.lane),
                    message,
                    Recipient { attempts, strikes, deferred_for, ..recipient.clone() },
                    *until,
                );
            }
            Fate::Paused { campaign } => {
                let queue = Queue::Paused(open.job.lane, *campaign);
                self.retry(open, queue, message, recipient.clone(), Millis(0));
            }
            Fate::Held { until } => {
                self.retry(open, Queue::Retry(open.job.lane), message, recipient.clone(), *until)
            }
        }
    }

    fn retry(
        &mut self,
        open: &Open,
        queue: Queue,
        message: &Message,
        recipient: Recipient,
        due: Millis,
    ) {
        let due = Millis((due.0 / RETRY_GRAIN_MS + 1) * RETRY_GRAIN_MS);
        let messages = self.retries.entry((open.partition, queue, due)).or_default();
        match messages.last_mut() {
            Some(last) if last.subject == message.subject => last.recipients.push(recipient),
            _ => messages.push(message.for_recipients(vec![recipient])),
        }
    }

    pub fn park_retries(&mut self, desk: &mut Desk, batch_size: usize) -> Result<()> {
        for ((partition, queue, due), messages) in std::mem::take(&mut self.retries) {
            let mut batcher = Batcher::new(batch_size);
            messages.into_iter().for_each(|message| batcher.push(message));
            for batch in batcher.finish() {
                desk.state(partition)?.park(&queue, due, internal::encode(&batch))?;
            }
        }
        Ok(())
    }
}
