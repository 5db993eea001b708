//! Orders that hold across the cluster, and a new configuration for this process.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use bellwire_processors::Controls;
use bellwire_schemas::{Cancellation, Command, Millis, Name, Rejection, campaign::Act, check_name};

use crate::{Front, FrontError, Settings, callbacks, front::from_log};

const STALE_FOR: Duration = Duration::from_secs(24 * 3600);

impl Front {
    pub(crate) async fn order(
        &self,
        by: Name,
        command: impl FnOnce(Act) -> Command,
    ) -> Result<(), FrontError> {
        from_log(self.plant.mirror.command(&command(Act { by, at: Millis::now(), nonce: 0 }))).await
    }

    /// Discards single events that have not been sent. It never covers what is taken in later, so
    /// it gives back what it did cover.
    pub async fn cancel(
        &self,
        mut what: Cancellation,
        by: Name,
    ) -> Result<Cancellation, FrontError> {
        check_name("service", &what.service)?;
        what.id.as_deref().map_or(Ok(()), |id| check_name("id", id))?;
        if let Some(category) = &what.category {
            self.plant.rules().category(category)?;
        }
        what.until = what.until.min(Millis::now());
        if what.since > what.until {
            return Err(
                Rejection::invalid("since", "must not be after until, or in the future").into()
            );
        }
        if !self.plant.mirror.controls.read().has_room_for(&what) {
            return Err(FrontError::Conflict(format!(
                "the service has {} cancellations in force: make one that includes some of them",
                Controls::MOST_SPANS
            )));
        }
        self.order(by, |act| Command::Cancel { act, what: what.clone() }).await?;
        Ok(what)
    }

    /// For a day, the provider is believed however many addresses it calls dead.
    pub async fn confirm_stale(&self, provider: Name, by: Name) -> Result<(), FrontError> {
        if !self.plant.settings.providers.contains_key(&provider) {
            return Err(Rejection::invalid("provider", "there is no provider of that name").into());
        }
        self.order(by, |act| Command::ConfirmStale { provider, until: act.at + STALE_FOR, act })
            .await
    }

    /// Takes up new rules and rates, and opens the named providers anew. On an error nothing changes.
    pub fn reload(&self, new: &Settings, reopen: &[Name]) -> Result<()> {
        let plant = &self.plant;
        ensure!(
            new.directory()? == plant.directory,
            "providers: adding or removing one, or changing its channel, app or standby, needs a restart"
        );
        ensure!(
            new.rules.own_topic_services().eq(plant.topics.own_send.keys()),
            "services: a change of own_topics needs a restart"
        );
        let mut opened = Vec::new();
        for (name, provider) in new.providers.iter().filter(|(name, _)| reopen.contains(name)) {
            opened.push((
                name.clone(),
                provider.open().with_context(|| format!("providers.{name}"))?,
            ));
        }
        *plant.sources.write() = callbacks::renewed_sources(&plant.settings, new)?;
        plant.replacements.lock().extend(opened);
        plant.take_up(new);
        Ok(())
    }
}
