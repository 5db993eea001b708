//! The providers' calls to their customers. They only ever go to loopback.

mod reports;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    time::Duration,
};

use anyhow::ensure;
use reqwest::{Client, redirect::Policy};
use rustls::{ClientConfig, RootCertStore};
use url::{Host, Url};

pub(crate) use reports::{Outbox, deliver};

use crate::credentials::crypto;

/// As SNS and Twilio allow.
const TIMEOUT: Duration = Duration::from_secs(15);

/// A signed POST that has not been sent. Changing a field does not change the signature.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Callback {
    pub url: String,
    /// With names in lowercase.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Callback {
    pub(crate) fn new(url: &str, headers: &[(&str, &str)], body: String) -> Self {
        let headers = headers.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { url: url.into(), headers, body }
    }
}

pub(crate) fn loopback_url(url: &str) -> anyhow::Result<Url> {
    let url = Url::parse(url)?;
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        name => name == Some(Host::Domain("localhost")),
    };
    ensure!(is_loopback && url.scheme() == "http", "the sandbox calls only http URLs on loopback");
    Ok(url)
}

/// No proxy, redirect or name server can lead this client off the machine.
pub(crate) fn client() -> anyhow::Result<Client> {
    // Unused, but reqwest would otherwise need the process to have installed a default.
    let tls = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(RootCertStore::empty())
        .with_no_client_auth();
    let localhost: [SocketAddr; 2] =
        [(Ipv4Addr::LOCALHOST, 0).into(), (Ipv6Addr::LOCALHOST, 0).into()];
    Ok(Client::builder()
        .tls_backend_preconfigured(tls)
        .no_proxy()
        .redirect(Policy::none())
        .resolve_to_addrs("localhost", &localhost)
        .timeout(TIMEOUT)
        .build()?)
}

pub(crate) async fn post(client: &Client, callback: &Callback) -> anyhow::Result<u16> {
    let mut request = client.post(loopback_url(&callback.url)?);
    for (name, value) in &callback.headers {
        request = request.header(name, value);
    }
    let mut reply = request.body(callback.body.clone()).send().await?;
    // A connection is reused only once its reply has been read.
    while reply.chunk().await?.is_some() {}
    Ok(reply.status().as_u16())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_loopback_urls_may_be_called() {
        for url in ["http://127.0.0.1:1/a", "http://localhost/", "http://[::1]:1/"] {
            assert!(loopback_url(url).is_ok(), "{url}");
        }
        for url in [
            "http://example.test/",
            "http://localhost.example.test/",
            "http://127.0.0.1@example.test/",
            "http://192.0.2.1/",
            "https://localhost/",
            "localhost",
        ] {
            assert!(loopback_url(url).is_err(), "{url}");
        }
    }
}
