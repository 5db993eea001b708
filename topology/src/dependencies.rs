//! Keeps an eye on the servers that this process needs.

use std::{sync::Weak, time::Duration};

use tokio::time::{sleep, timeout};

use crate::plant::{Plant, uptime};

const LOOK_EVERY: Duration = Duration::from_secs(2);
const PATIENCE: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dependency {
    Log,
    Store,
    Registry,
}

impl Dependency {
    pub const ALL: [Self; 3] = [Self::Log, Self::Store, Self::Registry];

    pub fn name(self) -> &'static str {
        match self {
            Self::Log => "log",
            Self::Store => "store",
            Self::Registry => "registry",
        }
    }

    /// `None` if the deployment has none.
    async fn answers(self, plant: &Plant) -> Option<bool> {
        match self {
            Self::Log => Some(plant.mirror.is_fresh(uptime())),
            Self::Store => Some(plant.store.ping().await.is_ok()),
            Self::Registry => Some(plant.registry.as_ref()?.subjects().await.is_ok()),
        }
    }
}

/// Runs until the plant is dropped.
pub async fn watch(plant: Weak<Plant>, dependency: Dependency) {
    while let Some(plant) = plant.upgrade() {
        let answer = timeout(PATIENCE, dependency.answers(&plant)).await;
        let Some(answers) = answer.unwrap_or(Some(false)) else { return };
        plant.metrics.set_dependency(dependency, answers);
        drop(plant);
        // Listing a large registry's subjects is no small thing to ask of it.
        sleep(if dependency == Dependency::Registry && answers {
            5 * LOOK_EVERY
        } else {
            LOOK_EVERY
        })
        .await;
    }
}
