//! Turns the sender's results into outcomes, dead marks, parked retries and batches for the standby.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Context, Result};
use bellwire_connectors::log::Record;
use bellwire_processors::{Batcher, Fate, Provisional, batch_size};
use bellwire_schemas::{
    Acceptance, Channel, Fault, Lane, Message, Millis, Name, Outcome, Reason, Recipient, Status,
    SuppressionKind, Target, internal,
};

use super::{Meter, job::Open, link::Finished};
use crate::{
    callbacks::Acceptances,
    metrics::ProviderMetrics,
    plant::Plant,
    runner::{Desk, Outbox, Queue},
};

/// Retries that are due this close together share a batch.
const RETRY_GRAIN_MS: i64 = 200;

/// Where a recipient goes who is not finished with.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Onward {
    Parked(Queue, Millis),
    Partner(Lane),
}

pub struct Settlement {
    plant: Arc<Plant>,
    provider: Name,
    channel: Channel,
    /// By partition.
    onward: BTreeMap<(u32, Onward), Vec<Message>>,
    marks: Provisional,
    acceptances: Option<Acceptances>,
    metrics: ProviderMetrics,
    pub meter: Meter,
}

impl Settlement {
    pub fn new(plant: Arc<Plant>, provider: Name, channel: Channel) -> Self {
        let (metrics, marks) = (plant.metrics.provider(&provider), Provisional::default());
        let acceptances = Acceptances::of(&plant, &provider, channel);
        let (onward, meter) = (BTreeMap::new(), Meter::new());
        Self { plant, provider, channel, onward, marks, acceptances, metrics, meter }
    }

    pub fn record(&mut self, outbox: &mut Outbox, open: &Open, result: &Finished) {
        let (message, recipient) = open.job.at(result.slot);
        let (lane, attempts) =
            (open.job.lane, recipient.attempts.saturating_add(result.attempted.into()));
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
        let retry = |due: Millis| {
            Onward::Parked(
                Queue::Retry(lane),
                Millis((due.0 / RETRY_GRAIN_MS + 1) * RETRY_GRAIN_MS),
            )
        };
        let aside = |queue| Onward::Parked(queue, Millis(result.at.0 / 1000 * 1000));
        let again = || Recipient { attempts, ..recipient.clone() };

        let (outcome, onward) = match &result.fate {
            Fate::Accepted(acceptance) => {
                // It got past the mark by a newer registration, which later requests may not carry.
                if recipient.registered_at.is_some()
                    && self.plant.mirror.suppressions.read().is_marked_dead(result.address)
                {
                    outbox.suppress(SuppressionKind::Dead, result.address, None);
                }
                if let Some(acceptances) = &mut self.acceptances {
                    acceptances.count(result.address, result.at);
                }
                // A replay keeps the time of its original.
                if message.subject.generation == 0 {
                    self.metrics.note_latency(lane, result.at.since(message.subject.taken_at));
                }
                let Acceptance { provider_id, delivery_tracked, segments } = acceptance.clone();
                (
                    Some(Outcome {
                        provider_id,
                        delivery_tracked,
                        segments,
                        ..outcome(Status::Accepted, None)
                    }),
                    None,
                )
            }
            Fate::Ended { status, fault } => (Some(outcome(*status, Some(fault))), None),
            Fate::Dead { fault, since } => {
                let kind = if fault.reason == Reason::SmsStop {
                    SuppressionKind::Stop
                } else {
                    SuppressionKind::Dead
                };
                let started_at = self.plant.mirror.suppressions.read().heard_at(result.address);
                if kind == SuppressionKind::Dead || started_at < Some(*since) {
                    outbox.suppress(kind, result.address, Some(*since));
                }
                if kind == SuppressionKind::Dead {
                    self.marks.note(result.address, result.at);
                }
                (Some(outcome(Status::Failed, Some(fault))), None)
            }
            Fate::Deferred { fault, until, strike } => {
                let (strikes, deferred_for) =
                    (recipient.strikes + u8::from(*strike), Some(fault.reason));
                let news = (recipient.deferred_for != deferred_for).then(|| Outcome {
                    until: Some(*until),
                    ..outcome(Status::Deferred, Some(fault))
                });
                let waiting = Recipient { strikes, deferred_for, diverted: false, ..again() };
                (news, Some((retry(*until), waiting)))
            }
            Fate::Held { until } => (None, Some((retry(*until), again()))),
            Fate::Paused { campaign } => {
                (None, Some((aside(Queue::Paused(lane, *campaign)), again())))
            }
            Fate::Halted => {
                (None, Some((aside(Queue::Halted(lane, message.subject.service.clone())), again())))
            }
            Fate::Diverted => {
                self.metrics.diverted.inc();
                (None, Some((Onward::Partner(lane), Recipient { diverted: true, ..again() })))
            }
        };

        if let Some(outcome) = outcome {
            self.metrics.count(lane, outcome.status);
            self.meter.count(outcome.status);
            outbox.report(&message.subject, outcome);
        }
        if let Some((onward, recipient)) = onward {
            outbox.expect(recipient.address.len() + 64);
            let messages = self.onward.entry((open.partition, onward)).or_default();
            match messages.last_mut() {
                Some(last) if last.is_same_as(message) => last.recipients.push(recipient),
                _ => messages.push(message.for_recipients(vec![recipient])),
            }
        }
    }

    pub fn revoke_marks(&mut self, outbox: &mut Outbox) {
        self.marks
            .revoke(Millis::now())
            .for_each(|address| outbox.suppress(SuppressionKind::Dead, address, None));
    }

    pub fn flush(&mut self, desk: &mut Desk) -> Result<()> {
        if let Some(acceptances) = &mut self.acceptances {
            acceptances.flush(&mut desk.outbox);
        }
        for ((partition, onward), messages) in std::mem::take(&mut self.onward) {
            let mut batcher = Batcher::new(batch_size(self.plant.quota(&self.provider)));
            messages.into_iter().for_each(|message| batcher.push(message));
            for batch in batcher.finish() {
                let (recipients, batch) = (batch.recipients(), internal::encode(&batch));
                match &onward {
                    Onward::Parked(queue, due) => {
                        desk.state(partition)?.park(queue, *due, batch, recipients)?
                    }
                    Onward::Partner(lane) => {
                        let partner = self.plant.directory.partner(&self.provider);
                        let outlet = partner
                            .and_then(|it| self.plant.topics.outlets.get(it))
                            .context("no standby")?;
                        let record = Record::new(None, Some(batch));
                        desk.outbox.push(
                            &outlet.topics[*lane as usize],
                            fastrand::u32(..outlet.partitions),
                            record,
                        );
                    }
                }
            }
        }
        Ok(())
    }
}
