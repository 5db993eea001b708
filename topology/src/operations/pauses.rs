//! Pausing and resuming across the cluster, and how each provider stands.

use bellwire_schemas::{
    Command, Millis, Name, Rejection, check_name,
    operations::{Pause, ProviderHealth, Scope, Throughput},
};

use crate::{Front, FrontError, deliver::Meter, front::from_log, mirror::Feed};

/// Every message is compared with them all.
const MOST_PAUSES: usize = 200;

impl Front {
    pub async fn pauses(&self) -> Result<Vec<Pause>, FrontError> {
        from_log(self.plant.mirror.catch_up(Feed::Commands)).await?;
        Ok(self.plant.mirror.controls.read().pauses().to_vec())
    }

    fn check_scope(&self, scope: &Scope) -> Result<(), Rejection> {
        match scope {
            Scope::Provider(name) if !self.plant.settings.providers.contains_key(name) => {
                Err(Rejection::invalid("provider", "there is no provider of that name"))
            }
            Scope::Service(name) => check_name("service", name),
            _ => Ok(()),
        }
    }

    /// Gives the pauses that are then in force.
    pub async fn pause(&self, scope: Scope, by: Name) -> Result<Vec<Pause>, FrontError> {
        self.check_scope(&scope)?;
        if self.pauses().await?.len() >= MOST_PAUSES {
            return Err(FrontError::Conflict(format!("{MOST_PAUSES} pauses are in force")));
        }
        self.order(by, |act| Command::Pause { act, scope }).await?;
        self.pauses().await
    }

    /// Lifts the pause of exactly this scope, and gives those that are left.
    pub async fn resume(&self, scope: Scope, by: Name) -> Result<Vec<Pause>, FrontError> {
        if self.pauses().await?.iter().any(|pause| pause.scope == scope) {
            self.order(by, |act| Command::Resume { act, scope }).await?;
        } else {
            self.check_scope(&scope)?;
        }
        self.pauses().await
    }

    pub fn providers(&self) -> Vec<ProviderHealth> {
        let (plant, now) = (&self.plant, Millis::now());
        let each = plant.settings.providers.iter().map(|(name, provider)| {
            let (quota, paused) = (plant.quota(name), plant.is_paused(name, None, None));
            let (signals, mut throughput) = (plant.mirror.signals.read(), Throughput::default());
            for ((of, _), (part, at)) in &signals.throughput {
                if of == name && now.since(*at) < Meter::GOOD_FOR {
                    throughput.accepted += part.accepted;
                    throughput.deferred += part.deferred;
                    throughput.failed += part.failed;
                }
            }
            ProviderHealth {
                name: name.clone(),
                channel: provider.channel(),
                standby: provider.standby,
                quota,
                down: signals.is_down(name, now),
                paused,
                held_until: signals.holds.get(name).copied().filter(|until| *until > now),
                throughput,
            }
        });
        each.collect()
    }
}
