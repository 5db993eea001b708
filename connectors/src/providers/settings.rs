//! A `[providers.NAME]` table, and the list of kinds.

use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;
use bellwire_schemas::{Channel, Name, Rate};
use serde::Deserialize;

use super::{
    Provider, apns::ApnsSettings, fcm::FcmSettings, smtp::SmtpSettings, sns::SnsSettings,
    twilio::TwilioSettings, webhook::WebhookSettings, webpush::WebpushSettings, wns::WnsSettings,
};
use crate::callbacks::{EventSettings, Tracking};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    /// Across all workers.
    pub rate: Option<Rate>,
    pub partitions: Option<u32>,
    /// Tells apart the providers of one channel. Requests and addresses choose by it.
    pub app: Option<Name>,
    /// It takes the channel's messages only while the usual provider is down.
    #[serde(default)]
    pub standby: bool,
    pub events: Option<EventSettings>,
    pub kind: Kind,
}

impl ProviderSettings {
    /// With every common key at its default.
    pub fn of(kind: Kind) -> Self {
        Self { rate: None, partitions: None, app: None, standby: false, events: None, kind }
    }

    pub fn channel(&self) -> Channel {
        self.kind.account().channel()
    }

    /// The configured rate, or else the provider's own quota.
    pub fn rate(&self) -> Rate {
        self.rate.unwrap_or_else(|| self.kind.account().quota())
    }

    /// Whether it can say what became of a message after accepting it.
    pub fn calls_back(&self) -> bool {
        self.events.is_some() || matches!(self.kind, Kind::Twilio(_) | Kind::Webhook(_))
    }

    /// The files that [`Self::open`] reads. When one changes, the provider should be opened again.
    pub fn files(&self) -> Vec<&Path> {
        self.kind.account().files().into_iter().map(PathBuf::as_path).collect()
    }

    /// Reads and validates the key files. It needs neither the network nor a runtime.
    pub fn open(&self) -> Result<Box<dyn Provider>> {
        let always = self.events.as_ref().is_some_and(|events| events.deliveries);
        Ok(Box::new(Tracking { provider: self.kind.account().open()?, always }))
    }

    /// Tries the connection and the credentials without notifying anybody, and says what that proved.
    pub async fn check(&self) -> Result<String> {
        self.kind.account().check().await
    }
}

/// What the settings of each kind of provider can do.
#[async_trait]
pub(super) trait Account: Sync {
    fn channel(&self) -> Channel;

    fn quota(&self) -> Rate {
        Rate::MAX
    }

    fn files(&self) -> Vec<&PathBuf>;

    fn open(&self) -> Result<Box<dyn Provider>>;

    async fn check(&self) -> Result<String>;
}

macro_rules! kinds {
    ($($variant:ident($settings:ty),)+) => {
        #[derive(Clone, Debug, Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum Kind {
            $($variant($settings),)+
        }

        impl Kind {
            fn account(&self) -> &dyn Account {
                match self {
                    $(Self::$variant(settings) => settings,)+
                }
            }
        }
    };
}

kinds! {
    Apns(ApnsSettings),
    Fcm(FcmSettings),
    Smtp(SmtpSettings),
    Sns(SnsSettings),
    Twilio(TwilioSettings),
    Webhook(WebhookSettings),
    Webpush(WebpushSettings),
    Wns(WnsSettings),
}
