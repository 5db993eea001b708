//! The API's part of the configuration.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use axum::http::Uri;
use bellwire_schemas::{Name, Secret};
use serde::Deserialize;
use url::{Origin, Url};

#[derive(Clone, Debug)]
pub struct ApiSettings {
    pub admin_key: Secret,
    pub services: BTreeMap<Name, ServiceSettings>,
    pub public_url: Option<String>,
}

/// A `[services.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ServiceSettings {
    /// Absent: the service does not use HTTP.
    pub key: Option<Secret>,
    /// Where its campaigns' webhooks and health URLs may point.
    #[serde(default)]
    pub hooks: Vec<HookOrigin>,
    /// What its key may do with the contact book.
    #[serde(default)]
    pub contacts: Vec<ContactRight>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContactRight {
    Read,
    Write,
    Erase,
}

/// A scheme, a host and a port.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct HookOrigin(Origin);

impl HookOrigin {
    pub(crate) fn covers(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| url.origin() == self.0)
    }
}

impl TryFrom<String> for HookOrigin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        // A path would look like a limit, and be none.
        let is_bare = |url: &Url| url.as_str() == url.origin().ascii_serialization() + "/";
        let url = Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let origin = url.filter(is_bare).map(|url| Self(url.origin()));
        origin.ok_or("expected an origin with no path, such as https://shop.example.com")
    }
}

impl ApiSettings {
    pub fn validate(&self) -> Result<()> {
        let mut places = BTreeMap::new();
        for (service, key) in self.keys() {
            let place =
                service.map_or("server.admin_key".into(), |name| format!("services.{name}.key"));
            ensure!(!key.is_empty(), "{place}: must not be empty");
            ensure!(
                key.bytes().all(|byte| byte.is_ascii_graphic()),
                "{place}: a key is ASCII letters, digits and punctuation, with no white space"
            );
            if let Some(other) = places.insert(key, place.clone()) {
                bail!("{place}: the same as {other}, but each key must stand for one caller");
            }
        }
        if let Some(url) = &self.public_url {
            ensure!(
                url.parse::<Uri>()
                    .is_ok_and(|it| matches!(it.scheme_str(), Some("http" | "https"))),
                "server.public_url: must be a URL such as https://notify.example.com"
            );
        }
        Ok(())
    }

    /// Each key with its service. The admin key has none.
    pub(crate) fn keys(&self) -> impl Iterator<Item = (Option<&Name>, &str)> {
        let services = self.services.iter();
        let services = services.filter_map(|(name, it)| Some((Some(name), it.key.as_ref()?)));
        [(None, &self.admin_key)]
            .into_iter()
            .chain(services)
            .map(|(name, key)| (name, key.expose()))
    }
}
