//! The server that a `url` names, and how to open a session with it.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bellwire_schemas::{Fault, Reason};
use lettre::transport::smtp::{
    Error, SMTP_PORT, SUBMISSION_PORT, SUBMISSIONS_PORT,
    authentication::{Credentials, DEFAULT_MECHANISMS},
    client::{AsyncSmtpConnection, Certificate, TlsParameters},
    extension::ClientId,
};
use percent_encoding::percent_decode_str;
use tokio::time::timeout;
use url::Url;

use super::{reply, session::Session};
use crate::tls;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Security {
    None,
    /// STARTTLS if the server offers it.
    Opportunistic,
    StartTls,
    /// TLS from the first byte.
    Implicit,
}

pub struct Relay {
    pub host: String,
    pub port: u16,
    pub credentials: Option<Credentials>,
    pub timeout: Duration,
    security: Security,
    tls: TlsParameters,
    hello: ClientId,
}

impl Relay {
    /// Reads lettre's form of URL. Its own parser gives only a transport, whose pool cannot say
    /// whether a connection is free, and which cannot be told what to trust.
    pub fn new(url: &str, ca_file: Option<&Path>, timeout: Duration) -> Result<Self> {
        const FORMS: &str = "`url` is smtps://HOST, or smtp://HOST with an optional ?tls=required \
                             or ?tls=opportunistic; percent-encode a password";
        let url = url.parse::<Url>().ok().filter(|url| url.fragment().is_none()).context(FORMS)?;
        let (security, usual_port) = match (url.scheme(), url.query()) {
            ("smtp", None) => (Security::None, SMTP_PORT),
            ("smtp", Some("tls=opportunistic")) => (Security::Opportunistic, SUBMISSION_PORT),
            ("smtp", Some("tls=required")) => (Security::StartTls, SUBMISSION_PORT),
            ("smtps", None | Some("tls=required")) => (Security::Implicit, SUBMISSIONS_PORT),
            _ => bail!(FORMS),
        };
        let host = url.host_str().context(FORMS)?.trim_matches(['[', ']']).to_owned();

        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let credentials = url
            .password()
            .map(|password| Credentials::new(decode(url.username()), decode(password)));
        ensure!(
            credentials.is_some() || url.username().is_empty(),
            "`url` has a user name and no password"
        );
        let is_local =
            host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
        ensure!(
            credentials.is_none()
                || is_local
                || matches!(security, Security::StartTls | Security::Implicit),
            "`url` would send its password unencrypted; use smtps:// or add ?tls=required"
        );

        let mut tls = TlsParameters::builder(host.clone());
        for certificate in tls::extra_roots(ca_file)? {
            tls = tls.add_root_certificate(Certificate::from_der(certificate.to_vec())?);
        }
        let hello = match url.path().trim_matches('/') {
            "" => ClientId::default(),
            name => ClientId::Domain(name.to_owned()),
        };
        let port = url.port().unwrap_or(usual_port);
        Ok(Self { host, port, credentials, timeout, security, tls: tls.build_rustls()?, hello })
    }

    pub async fn connect(&self) -> Result<Session, Fault> {
        match timeout(self.timeout, self.greet()).await {
            Ok(opened) => opened.map(Session::new).map_err(|error| reply::not_connected(&error)),
            Err(_) => Err(Fault::new(Reason::ProviderUnreachable, "connecting timed out")),
        }
    }

    async fn greet(&self) -> Result<AsyncSmtpConnection, Error> {
        let (server, security) = ((&*self.host, self.port), self.security);
        let tls = (security == Security::Implicit).then(|| self.tls.clone());
        let mut connection =
            AsyncSmtpConnection::connect_tokio1(server, None, &self.hello, tls, None).await?;
        if security == Security::StartTls
            || (security == Security::Opportunistic && connection.can_starttls())
        {
            connection.starttls(self.tls.clone(), &self.hello).await?;
        }
        if let Some(credentials) = &self.credentials {
            connection.auth(DEFAULT_MECHANISMS, credentials).await?;
        }
        Ok(connection)
    }
}
