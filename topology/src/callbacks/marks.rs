//! Turns results into outcomes, and into dead marks unless a wave puts those in doubt.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use anyhow::Result;
use bellwire_processors::{LateWave, Provisional};
use bellwire_schemas::{
    Channel, Digest, Fault, Millis, Name, Outcome, Reason, Reference, Status, Subject,
    SuppressionKind,
};

use super::acceptances::Accepted;
use crate::{
    contacts::erased::is_erased,
    plant::Plant,
    runner::{Desk, Outbox},
};

/// Later repeats reach the receipts topic again, with the same `event_id`.
const REPEATS_WITHIN: Duration = Duration::from_hours(24);

struct Death {
    address: Digest,
    since: Millis,
    /// Absent if the message was never found.
    outcome: Option<(Subject, Outcome)>,
}

#[derive(Default)]
struct Provider {
    wave: LateWave,
    provisional: Provisional,
    doubted: bool,
    /// Not yet judged.
    deaths: Vec<Death>,
    /// The code of a result, not yet logged, that blames our settings.
    blame: Option<Name>,
}

pub struct Marks {
    plant: Arc<Plant>,
    providers: BTreeMap<Name, Provider>,
}

fn report(plant: &Plant, outbox: &mut Outbox, subject: &Subject, outcome: Outcome) {
    // Or the receipt would begin a new history for them.
    if !is_erased(plant, subject)(&outcome) {
        outbox.report(subject, outcome);
    }
}

impl Marks {
    pub fn new(plant: Arc<Plant>, channel: Channel) -> Self {
        let serving = plant.settings.providers.iter().filter(|(_, it)| it.channel() == channel);
        let providers = serving.map(|(name, _)| (name.clone(), Provider::default())).collect();
        Self { plant, providers }
    }

    pub fn forget_counts(&mut self) {
        self.providers.values_mut().for_each(|provider| provider.wave.forget_counts());
    }

    pub fn note_accepted(&mut self, Accepted { provider, by_second }: Accepted) {
        if let Some(Provider { wave, .. }) = self.providers.get_mut(&provider) {
            by_second.into_iter().for_each(|(second, count)| wave.note_accepted(second, count));
        }
    }

    /// `address` is the one that the callback names, which for forwarded mail may not be ours.
    pub fn note_result(
        &mut self,
        (desk, partition): (&mut Desk, u32),
        Reference { subject, user, seat, target, attempt, sent_at }: Reference,
        (address, provider_id): (Digest, Option<Name>),
        (status, fault): (Status, Option<Fault>),
        at: Millis,
    ) -> Result<()> {
        let (provider, now) = (self.providers.get_mut(&target.provider), Millis::now());
        let (reason, detail) = fault.map(|it| (it.reason, it.detail)).unzip();
        let started_at = || self.plant.mirror.suppressions.read().heard_at(address);
        let outcome = Outcome {
            seat,
            target: Some(target),
            detail: detail.filter(|detail| !detail.is_empty()),
            attempt,
            provider_id,
            delivery_tracked: status != Status::Failed,
            ..Outcome::new(user, status, reason, at)
        };
        let event = outcome.event_id(&subject);
        if !desk.state(partition)?.first_sight(event, now + REPEATS_WITHIN, now)? {
            return Ok(());
        }
        match (reason, provider) {
            (Some(Reason::DeadAddress), Some(provider)) => {
                provider.wave.note_dead(sent_at);
                let outcome = Some((subject, outcome));
                provider.deaths.push(Death { address, since: sent_at, outcome });
                return Ok(());
            }
            (Some(Reason::ProviderMisconfigured), Some(it)) => it.blame = outcome.detail.clone(),
            // Unless the number has answered START since the message was sent.
            (Some(Reason::SmsStop), _) if started_at() < Some(sent_at) => {
                desk.outbox.suppress(SuppressionKind::Stop, address, Some(sent_at));
            }
            _ => {}
        }
        report(&self.plant, &mut desk.outbox, &subject, outcome);
        Ok(())
    }

    pub fn note_unmatched_death(&mut self, provider: &str, address: Digest, since: Millis) {
        if let Some(provider) = self.providers.get_mut(provider) {
            provider.deaths.push(Death { address, since, outcome: None });
        }
    }

    /// Judges the deaths noted since the last call.
    pub fn conclude(&mut self, outbox: &mut Outbox, now: Millis) {
        for (name, provider) in &mut self.providers {
            let doubted = provider.wave.judge()
                && !self.plant.mirror.controls.read().is_confirmed_stale(name, now);
            if std::mem::replace(&mut provider.doubted, doubted) != doubted {
                self.plant.metrics.provider(name).dead_wave.set(doubted.into());
                if doubted {
                    tracing::error!(
                        "callbacks call nearly every address dead: recent marks are revoked. \
                         Check the provider's settings, or run `bellwire confirm-stale {name}`"
                    );
                    for address in provider.provisional.revoke(now) {
                        outbox.suppress(SuppressionKind::Dead, address, None);
                    }
                }
            }
            if let Some(detail) = provider.blame.take() {
                tracing::error!(%name, %detail, "accepted messages fail for the provider's settings");
            }
            for Death { address, since, outcome } in provider.deaths.drain(..) {
                if !doubted {
                    provider.provisional.note(address, now);
                    outbox.suppress(SuppressionKind::Dead, address, Some(since));
                }
                if let Some((subject, outcome)) = outcome {
                    let reason = if doubted { Some(Reason::DeadWave) } else { outcome.reason };
                    report(&self.plant, outbox, &subject, Outcome { reason, ..outcome });
                }
            }
        }
    }
}
