//! The `[kafka]` table.

use std::{collections::BTreeMap, num::NonZero};

use bellwire_schemas::Secret;
use rdkafka::ClientConfig;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct KafkaSettings {
    pub brokers: String,
    #[serde(default = "default_prefix")]
    pub prefix: String,
    #[serde(default = "default_partitions")]
    pub partitions: NonZero<u16>,
    pub replication: Option<NonZero<u16>>,
    /// It may hold a password.
    pub schema_registry: Option<Secret>,
    #[serde(default)]
    pub properties: BTreeMap<String, Secret>,
}

fn default_prefix() -> String {
    "bellwire".to_owned()
}

const fn default_partitions() -> NonZero<u16> {
    NonZero::new(12).unwrap()
}

impl KafkaSettings {
    /// A topic's or group's name as the brokers know it.
    pub fn full_name(&self, name: &str) -> String {
        format!("{}.{name}", self.prefix)
    }

    /// The user's properties override `tuning`. They cannot override `required`, on which the
    /// promises rest.
    pub(super) fn client(
        &self,
        tuning: &[(&str, &str)],
        required: &[(&str, &str)],
    ) -> ClientConfig {
        let common = [
            ("bootstrap.servers", self.brokers.as_str()),
            ("client.id", "bellwire"),
            ("socket.nagle.disable", "true"),
            ("socket.keepalive.enable", "true"),
            ("reconnect.backoff.max.ms", "1000"),
            ("enable.metrics.push", "false"),
            // Or each client complains of the properties that are meant for the other kind.
            ("log_level", "3"),
        ];
        let own = self.properties.iter().map(|(key, value)| (key.as_str(), value.expose()));
        let mut config = ClientConfig::new();
        for (key, value) in common.iter().chain(tuning).copied().chain(own) {
            config.set(key, value);
        }
        for (key, value) in required {
            config.set(*key, *value);
        }
        config.set_log_level(rdkafka::config::RDKafkaLogLevel::Error);
        config
    }
}
