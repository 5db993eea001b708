//! Everything that a node needs to start.

use std::{collections::BTreeMap, path::PathBuf, str::FromStr};

use anyhow::{Result, bail, ensure};
use bellwire_connectors::{
    callbacks::CallbackSettings, log::KafkaSettings, providers::ProviderSettings,
    store::StoreSettings, telemetry::TelemetrySettings,
};
use bellwire_processors::{Directory, Rules, is_plain};
use bellwire_schemas::Name;
use url::Url;

#[derive(Clone, Debug)]
pub struct Settings {
    pub data_dir: PathBuf,
    /// Where recipients and providers reach the API, for unsubscribe links and callbacks.
    pub public_url: Option<Url>,
    /// Absent: the embedded log.
    pub kafka: Option<KafkaSettings>,
    pub store: StoreSettings,
    pub callbacks: CallbackSettings,
    pub telemetry: Option<TelemetrySettings>,
    pub rules: Rules,
    pub providers: BTreeMap<Name, ProviderSettings>,
}

impl Settings {
    /// Whether Amazon reports on the provider's messages, by its own ids for them.
    pub(crate) fn has_events(&self, provider: &str) -> bool {
        self.providers.get(provider).is_some_and(|it| it.events.is_some())
    }

    pub(crate) fn directory(&self) -> Result<Directory> {
        let mut directory = Directory::default();
        for (name, provider) in &self.providers {
            ensure!(
                is_plain(name),
                "providers.{name}: a provider's name is 1 to 64 letters, digits, - or _"
            );
            ensure!(provider.partitions != Some(0), "providers.{name}.partitions: at least 1");
            let channel = provider.channel();
            if let Err(other) =
                directory.add(name.clone(), channel, provider.app.clone(), provider.standby)
            {
                bail!(
                    "providers.{name} and providers.{other} both serve {channel}: give one an `app`, or make it a `standby`"
                );
            }
        }
        for (name, _) in self.providers.iter().filter(|(_, provider)| provider.standby) {
            ensure!(
                directory.partner(name).is_some(),
                "providers.{name}.standby: no main provider has its channel and app"
            );
        }
        Ok(directory)
    }
}

/// A part of the pipeline that a process can run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Role {
    Api,
    Route,
    /// Every provider, or the one named.
    Deliver(Option<Name>),
    Callbacks,
    Receipts,
    Store,
}

impl Role {
    pub const ALL: [Self; 6] =
        [Self::Api, Self::Route, Self::Deliver(None), Self::Callbacks, Self::Receipts, Self::Store];

    pub fn delivers(&self, provider: &Name) -> bool {
        matches!(self, Self::Deliver(only) if only.as_ref().is_none_or(|it| it == provider))
    }
}

impl FromStr for Role {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(match text {
            "api" => Self::Api,
            "route" => Self::Route,
            "deliver" => Self::Deliver(None),
            "callbacks" => Self::Callbacks,
            "receipts" => Self::Receipts,
            "store" => Self::Store,
            _ => {
                match text.strip_prefix("deliver:") {
                    Some(provider) => Self::Deliver(Some(provider.into())),
                    None => return Err(
                        "the roles are api, route, deliver, deliver:PROVIDER, callbacks, receipts and store"
                            .into(),
                    ),
                }
            }
        })
    }
}
