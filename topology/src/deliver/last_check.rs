//! The check that comes after every wait, on every attempt, next to the wire.

use std::{sync::Arc, time::Duration};

use bellwire_processors::{Candidate, Fate, ScopeCache, campaign::Gate};
use bellwire_schemas::{Channel, Digest, Message, Millis, Reason, Recipient, Status};

use crate::mirror::Mirror;

const STALE_WAIT: Duration = Duration::from_millis(500);

pub struct LastCheck {
    mirror: Arc<Mirror>,
    channel: Channel,
    scopes: ScopeCache,
}

impl LastCheck {
    pub fn new(mirror: Arc<Mirror>, channel: Channel) -> Self {
        Self { mirror, channel, scopes: ScopeCache::default() }
    }

    /// What stops the whole message. It is cheap, so it also clears a queue that cannot move.
    pub fn message(&self, message: &Message, now: Millis) -> Option<Fate> {
        if message.expires_at <= now {
            return Some(Fate::ended(Status::Expired, Reason::LifetimeOver));
        }
        let campaign = message.subject.campaign_id()?;
        match self.mirror.campaigns.read().gate(campaign, now) {
            Gate::Open => None,
            Gate::Shut => Some(Fate::Paused { campaign }),
            Gate::Cancelled => Some(Fate::ended(Status::Cancelled, Reason::CampaignCancelled)),
        }
    }

    pub fn recipient(
        &mut self,
        (message, recipient): (&Message, &Recipient),
        address: Digest,
        now: Millis,
        uptime: Duration,
    ) -> Option<Fate> {
        let governed = !message.transactional;
        if (governed || message.subject.campaign_id().is_some()) && !self.mirror.is_fresh(uptime) {
            return Some(Fate::Held { until: now + STALE_WAIT });
        }
        let candidate = Candidate {
            user: recipient.user.as_deref(),
            address,
            registered_at: recipient.registered_at,
            known_at: message.known_at,
            scopes: governed.then(|| self.scopes.get(&message.subject.category, self.channel)),
        };
        let forbidden = self.mirror.suppressions.read().forbids(&candidate, now);
        forbidden.map(|reason| Fate::ended(Status::Suppressed, reason))
    }
}
