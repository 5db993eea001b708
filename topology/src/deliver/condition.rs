//! What the provider's replies have shown, and what follows from it: how long to wait, whether to
//! alert, and what becomes of each recipient.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use bellwire_processors::{DeadWave, Fate, Health, Pressure, Throttle, Try, judge};
use bellwire_schemas::{
    Fault, Lane, Message, Millis, Name, Rate, Reason, Recipient, Status, Verdict,
};

use super::link::Shared;
use crate::{
    metrics::ProviderMetrics,
    plant::{Plant, uptime},
};

pub struct Condition {
    pub throttle: Throttle,
    pub health: Health,
    pub pressure: Pressure,
    wave: DeadWave,
    name: Name,
    plant: Arc<Plant>,
    shared: Arc<Shared>,
    pub metrics: ProviderMetrics,
    complained_at: Option<Duration>,
}

impl Condition {
    const COMPLAIN_EVERY: Duration = Duration::from_secs(10);

    pub fn new(plant: &Arc<Plant>, name: &Name, shared: Arc<Shared>) -> Self {
        Self {
            throttle: Throttle::new(Rate::MAX),
            health: Health::default(),
            pressure: Pressure::default(),
            wave: DeadWave::default(),
            name: name.clone(),
            plant: plant.clone(),
            shared,
            metrics: plant.metrics.provider(name),
            complained_at: None,
        }
    }

    /// New credentials start with a clean record.
    pub fn forgive(&mut self) {
        (self.health, self.wave) = (Health::default(), DeadWave::default());
        self.publish();
    }

    pub fn note_urgent_wait(&mut self, waited: Duration, clock: Duration) {
        for lane in self.pressure.note_urgent_wait(waited, clock) {
            tracing::warn!("urgent messages waited {waited:.1?}: {lane} stops");
            self.metrics.lane_stops[lane as usize].inc();
        }
        self.pressure
            .lift(clock)
            .for_each(|lane| tracing::info!("urgent has caught up: {lane} resumes"));
    }

    /// While the provider is down: where a message goes instead of waiting for it.
    pub fn way_round(&self, message: &Message) -> Option<Fate> {
        if self.shared.partner_is_up.load(Relaxed) {
            return Some(Fate::Diverted);
        }
        message.yields_at.map(|_| Fate::ended(Status::Failed, Reason::ProviderUnreachable))
    }

    /// `None`: send it again at once.
    pub fn conclude(
        &mut self,
        verdict: Verdict,
        (message, recipient): (&Message, &Recipient),
        sent_at: Millis,
        attempted: bool,
        now: Millis,
    ) -> Option<Fate> {
        let clock = uptime();
        if let Some(trace) = message.trace.filter(|_| attempted)
            && let Some(tracer) = &self.plant.tracer
            && let Some(channel) = self.plant.directory.channel(&self.name)
        {
            tracer.called((trace, &message.subject), (&self.name, channel), sent_at, &verdict);
        }
        // An address that was turned down here says nothing of the provider.
        if attempted || !matches!(verdict, Verdict::Suspect(_)) {
            self.hear(&verdict, recipient, now, clock);
        }
        let verdict = match verdict {
            Verdict::Dead { fault, .. } if self.doubts_deaths() => {
                Verdict::Misconfigured(Fault { reason: Reason::DeadWave, ..fault })
            }
            verdict => verdict,
        };
        let throttled = matches!(verdict, Verdict::Throttle { .. });
        let standing = self.health.standing(clock);
        let attempt = Try {
            recipient,
            sent_at,
            expires_at: message.expires_at,
            standing,
            jitter: fastrand::f64(),
        };
        let mut fate = judge(verdict, attempt, now)?;

        if let Fate::Deferred { fault, until, .. } = &mut fate {
            let down =
                matches!(fault.reason, Reason::ProviderUnreachable | Reason::ProviderMisconfigured);
            // A timeout is no refusal: the provider may have the message.
            let refused = down || fault.reason == Reason::ProviderError;
            if refused && !recipient.diverted && self.shared.partner_is_up.load(Relaxed) {
                return Some(Fate::Diverted);
            }
            if (down || fault.reason == Reason::DeadWave) && message.yields_at.is_some() {
                return Some(Fate::Ended { status: Status::Failed, fault: fault.clone() });
            }
            // Back in line at once, where the throttle holds it, so that it goes first afterwards.
            if throttled && message.subject.lane == Lane::Urgent {
                *until = now;
            }
            *until = message.yields_at.map_or(*until, |yields_at| yields_at.min(*until));
        }
        Some(fate)
    }

    fn doubts_deaths(&self) -> bool {
        self.wave.is_rolling()
            && !self.plant.mirror.controls.read().is_confirmed_stale(&self.name, Millis::now())
    }

    fn hear(&mut self, verdict: &Verdict, recipient: &Recipient, now: Millis, clock: Duration) {
        self.health.note_reply(verdict, clock);
        match verdict {
            Verdict::Accepted(_) => self.wave.note(false),
            Verdict::Dead { .. } if recipient.deferred_for == Some(Reason::DeadWave) => {
                self.wave.recall()
            }
            Verdict::Dead { .. } => self.wave.note(true),
            Verdict::Throttle { fault, wait } => {
                self.throttle.back_off(clock + *wait, clock);
                if self.shared.held_until.fetch_max((now + *wait).0, Relaxed) < now.0 {
                    tracing::warn!(detail = %fault.detail, "the provider asks for a pause of {wait:?}");
                }
            }
            Verdict::Misconfigured(fault)
                if self.complained_at.is_none_or(|at| clock > at + Self::COMPLAIN_EVERY) =>
            {
                self.complained_at = Some(clock);
                tracing::error!(detail = %fault.detail, "the provider refuses its settings: messages are held");
            }
            _ => {}
        }
        if self.health.is_down() && !self.shared.is_down.load(Relaxed) {
            let detail = verdict.fault().map(|fault| fault.detail.as_str());
            tracing::error!(detail, "the provider is down: messages are held");
        }
        self.publish();
    }

    fn publish(&mut self) {
        let (down, wave) = (self.health.is_down(), self.doubts_deaths());
        if self.shared.is_down.load(Relaxed) != down {
            self.shared.is_down.store(down, Relaxed);
            self.metrics.down.set(down.into());
            if !down {
                tracing::info!("the provider is back");
            }
        }
        if self.shared.in_dead_wave.load(Relaxed) != wave {
            self.shared.in_dead_wave.store(wave, Relaxed);
            self.metrics.dead_wave.set(wave.into());
            if wave {
                tracing::error!(
                    "nearly every address is called dead: recent marks are revoked and these messages are held. \
                     Check the provider's settings, or run `bellwire confirm-stale {}`",
                    self.name
                );
            }
        }
    }
}
