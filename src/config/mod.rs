//! `bellwire.toml`. Loading reads the file and the environment, and changes nothing.

mod fields;
mod places;
mod providers;
mod services;
mod templates;
#[cfg(test)]
mod tests;
mod variables;
mod written;

use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use bellwire_api::{ApiSettings, ServiceSettings};
use bellwire_connectors::{
    callbacks::CallbackSettings, log::KafkaSettings, providers::ProviderSettings,
    store::StoreSettings, telemetry::TelemetrySettings,
};
use bellwire_processors::{Cap, Category, Rules};
use bellwire_schemas::{Name, Secret};
use bellwire_topology::Settings;
use reqwest::Url;
use serde::Deserialize;
use toml::de::{DeTable, Deserializer};

use self::variables::Environment;
pub use self::{places::Places, written::Written};
use crate::text;

pub const DEFAULT_LISTEN: &str = "127.0.0.1:8470";
const LARGEST_FILE: usize = 4 << 20;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tables {
    #[serde(default)]
    server: Server,
    kafka: Option<KafkaSettings>,
    #[serde(default)]
    store: StoreSettings,
    #[serde(default)]
    callbacks: CallbackSettings,
    telemetry: Option<TelemetrySettings>,
    #[serde(default)]
    services: BTreeMap<Name, ServiceSettings>,
    #[serde(default)]
    categories: BTreeMap<Name, Category>,
    #[serde(default)]
    caps: BTreeMap<Name, Cap>,
    #[serde(default)]
    providers: BTreeMap<Name, ProviderSettings>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Server {
    listen: Option<String>,
    data_dir: Option<PathBuf>,
    templates_dir: Option<PathBuf>,
    admin_key: Option<Secret>,
    public_url: Option<Url>,
}

pub struct Config {
    pub listen: String,
    pub api: ApiSettings,
    pub pipeline: Settings,
    /// The templates' files and folders.
    pub template_paths: Vec<PathBuf>,
    /// For the faults that show only once the settings are used.
    pub places: Places,
    pub written: Written,
}

impl Config {
    pub fn load(path: &Path) -> Result<Self> {
        let source = read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::parse(path, &source, &|name| std::env::var(name).ok())
    }

    fn parse(path: &Path, source: &str, environment: Environment) -> Result<Self> {
        let absolute = std::path::absolute(path)?;
        let folder = absolute.parent().unwrap_or(&absolute);
        let mut places = Places::new(path, source);

        let mut document = DeTable::parse(source).map_err(|error| places.explain_toml(&error))?;
        places.visit(document.get_mut(), &|key, text| {
            let text = variables::expand(text, environment)?;
            Ok(match key.ends_with("_file") || key.ends_with("_dir") {
                true => folder.join(text).to_string_lossy().into_owned(),
                false => text,
            })
        })?;
        let written = Written::of(&document).map_err(|error| places.explain_toml(&error))?;
        let limits = services::take_limits(document.get_mut())
            .map_err(|error| places.explain_toml(&error))?;
        providers::nest_by_kind(document.get_mut()).map_err(|error| places.explain(error))?;
        let tables = Tables::deserialize(Deserializer::from(document))
            .map_err(|error| places.explain_toml(&error))?;

        let Tables {
            server,
            kafka,
            store,
            callbacks,
            telemetry,
            services,
            categories,
            caps,
            providers,
        } = tables;
        let templates_dir =
            server.templates_dir.or(Some(folder.join("templates")).filter(|it| it.is_dir()));
        let templates =
            templates_dir.as_deref().map(templates::load).transpose()?.unwrap_or_default();
        let rules = Rules::new(categories)
            .and_then(|rules| rules.with_templates(templates))
            .and_then(|rules| rules.with_caps(caps))
            .and_then(|rules| rules.with_services(limits))
            .map_err(|error| places.explain(error.into()))?;
        let admin_key = server.admin_key.with_context(|| {
            format!("{}: server.admin_key is missing; `bellwire init` makes one", path.display())
        })?;
        let public_url = server.public_url;
        let api = ApiSettings {
            admin_key,
            services,
            public_url: public_url.as_ref().map(|url| url.as_str().trim_end_matches('/').into()),
        };
        api.validate().map_err(|error| places.explain(error))?;
        let listen = server.listen.unwrap_or_else(|| DEFAULT_LISTEN.into());
        check_listen(&listen).map_err(|error| places.explain(error))?;
        let data_dir = server.data_dir.unwrap_or_else(|| folder.join("bellwire-data"));
        let pipeline =
            Settings { data_dir, public_url, kafka, store, callbacks, telemetry, rules, providers };
        let template_paths = templates_dir.as_deref().map(templates::paths).unwrap_or_default();
        Ok(Self { template_paths, listen, api, pipeline, places, written })
    }
}

/// What `init` writes and `dev` runs on: a commented file with fresh keys and no provider.
pub fn starter() -> String {
    let mut text = include_str!("starter.toml").to_owned();
    while text.contains("FRESH_KEY") {
        text = text.replacen("FRESH_KEY", &hex::encode(rand::random::<[u8; 24]>()), 1);
    }
    text
}

fn read(path: &Path) -> Result<String> {
    let mut source = String::new();
    text::decode(File::open(path)?).take(LARGEST_FILE as u64 + 1).read_to_string(&mut source)?;
    ensure!(source.len() <= LARGEST_FILE, "a configuration is at most {LARGEST_FILE} bytes");
    Ok(source)
}

fn check_listen(listen: &str) -> Result<()> {
    let parts = listen.rsplit_once(':');
    ensure!(
        parts.is_some_and(|(host, port)| !host.is_empty() && port.parse::<u16>().is_ok()),
        "server.listen: give a host and a port, such as {DEFAULT_LISTEN}"
    );
    Ok(())
}
