//! The check that comes after every wait, on every attempt, next to the wire.

use std::{sync::Arc, time::Duration};

use bellwire_processors::{Candidate, Category, Fate, ScopeCache, campaign::Gate};
use bellwire_schemas::{Channel, Digest, Fault, Message, Millis, Name, Reason, Recipient, Status};

use crate::plant::Plant;

const DAWN: Duration = Duration::from_secs(120);
const STALE_WAIT: Duration = Duration::from_millis(500);

pub struct LastCheck {
    plant: Arc<Plant>,
    provider: Name,
    channel: Channel,
    scopes: ScopeCache,
}

impl LastCheck {
    pub fn new(plant: Arc<Plant>, provider: Name, channel: Channel) -> Self {
        Self { plant, provider, channel, scopes: ScopeCache::default() }
    }

    /// What stops the whole message. It is cheap, so it also clears a queue that cannot move.
    pub fn message(&self, message: &Message, now: Millis) -> Option<Fate> {
        let mirror = &self.plant.mirror;
        let stopped = match message.subject.campaign_id() {
            Some(campaign) => match mirror.campaigns.read().gate(campaign, now) {
                Gate::Open => None,
                Gate::Shut => Some(Fate::Paused { campaign }).filter(|_| now < message.expires_at),
                Gate::Cancelled => Some(Fate::ended(Status::Cancelled, Reason::CampaignCancelled)),
            },
            None => (mirror.controls.read().is_cancelled(&message.subject))
                .then(|| Fate::ended(Status::Cancelled, Reason::Cancelled)),
        };
        let expired = || {
            (message.expires_at <= now).then(|| Fate::ended(Status::Expired, Reason::LifetimeOver))
        };
        let yielded = || {
            message
                .yields_at
                .filter(|at| *at <= now)
                .map(|_| Fate::ended(Status::Failed, Reason::Timeout))
        };
        let halted = || {
            let (lane, service) = (message.subject.lane, &message.subject.service);
            self.plant.is_paused(&self.provider, Some(lane), Some(service)).then_some(Fate::Halted)
        };
        stopped.or_else(expired).or_else(yielded).or_else(halted)
    }

    pub fn recipient(
        &mut self,
        (message, recipient): (&Message, &Recipient),
        address: Digest,
        now: Millis,
        uptime: Duration,
    ) -> Option<Fate> {
        let (governed, mirror) = (!message.transactional, &self.plant.mirror);
        if (governed || message.subject.campaign_id().is_some()) && !mirror.is_fresh(uptime) {
            return Some(Fate::Held { until: now + STALE_WAIT });
        }
        let rules = self.plant.rules();
        let category = rules.categories().get(&message.subject.category);
        let candidate = Candidate {
            user: recipient.user.as_deref(),
            address,
            registered_at: recipient.registered_at,
            known_at: message.known_at,
            needs_consent: category.map_or(message.needs_consent, |category| category.opt_in),
            scopes: governed.then(|| self.scopes.get(&message.subject.category, self.channel)),
        };
        if let Some(reason) = mirror.suppressions.read().forbids(&candidate, now) {
            return Some(Fate::ended(Status::Suppressed, reason));
        }

        let quiet = category.and_then(Category::quiet_hours)?;
        let until = quiet.end(self.channel, recipient.time_zone.as_deref(), now)?;
        Some(if quiet.expire || until >= message.expires_at {
            Fate::ended(Status::Expired, Reason::QuietHours)
        } else {
            // These have had their turn in route, so nothing else would pace them.
            let spread = DAWN.min(message.expires_at.since(until) / 2).mul_f64(fastrand::f64());
            Fate::Deferred {
                fault: Fault::new(Reason::QuietHours, ""),
                until: until + spread,
                strike: false,
            }
        })
    }
}
