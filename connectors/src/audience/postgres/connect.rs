//! Connects as `psql` would with the same URL.

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use bellwire_schemas::Secret;
use openssl::{
    ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode},
    x509::store::X509StoreBuilder,
};
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::{Client, Config, config::SslMode};

use crate::audience::Options;

/// The driver knows only some values of the first, and none of the others.
const TLS_PARAMETERS: [&str; 4] = ["sslmode", "sslrootcert", "sslcert", "sslkey"];
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub async fn connect(options: &Options) -> Result<Client> {
    let url = options.database_url.as_ref().map(Secret::expose);
    let url = url
        .or_else(|| options.variable("BELLWIRE_DATABASE_URL"))
        .context("a query needs a database: set BELLWIRE_DATABASE_URL")?;
    let (mut config, tls) = parse(url).context("the database URL is not valid")?;
    if let (None, Some(password)) = (config.get_password(), options.variable("PGPASSWORD")) {
        config.password(password);
    }
    if config.get_application_name().is_none() {
        config.application_name("bellwire");
    }
    // The driver's timeout covers only the socket, and applies to each host in turn.
    let each = config.get_connect_timeout().copied().unwrap_or(CONNECT_TIMEOUT);
    let patience = each.saturating_mul(config.get_hosts().len().max(1) as u32);
    let connected = tokio::time::timeout(patience, config.connect_timeout(each).connect(tls));
    let (client, connection) = connected
        .await
        .context("the database does not answer")?
        .context("cannot connect to the database")?;
    // When it fails, so does the client's next call.
    tokio::spawn(connection);
    Ok(client)
}

fn parse(url: &str) -> Result<(Config, MakeTlsConnector)> {
    ensure!(
        url.starts_with("postgres://") || url.starts_with("postgresql://"),
        "expected postgres://user:password@host:port/database"
    );
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let is_tls =
        |pair: &&str| pair.split_once('=').is_some_and(|it| TLS_PARAMETERS.contains(&it.0));
    let (tls, others): (Vec<_>, Vec<_>) = query.split('&').partition(is_tls);
    let tls: BTreeMap<_, _> =
        tls.iter().flat_map(|pair| url::form_urlencoded::parse(pair.as_bytes())).collect();
    let parameter = |name: &str| tls.get(name).map(|value| &**value);

    let mut config: Config = format!("{base}?{}", others.join("&")).parse()?;
    let roots = parameter("sslrootcert");
    let default = if roots == Some("system") { "verify-full" } else { "prefer" };
    let mode = parameter("sslmode").unwrap_or(default);
    config.ssl_mode(match mode {
        "disable" => SslMode::Disable,
        "allow" | "prefer" => SslMode::Prefer,
        "require" | "verify-ca" | "verify-full" => SslMode::Require,
        _ => bail!("sslmode is one of disable, allow, prefer, require, verify-ca, verify-full"),
    });

    let mut builder = SslConnector::builder(SslMethod::tls_client())?;
    postgres_openssl::set_postgresql_alpn(&mut builder)?;
    if let Some(path) = roots.filter(|roots| *roots != "system") {
        builder.set_cert_store(X509StoreBuilder::new()?.build());
        builder.set_ca_file(path).with_context(|| format!("sslrootcert {path}"))?;
    }
    if let Some(path) = parameter("sslcert") {
        builder.set_certificate_chain_file(path).with_context(|| format!("sslcert {path}"))?;
    }
    if let Some(path) = parameter("sslkey") {
        let loaded = builder.set_private_key_file(path, SslFiletype::PEM);
        loaded.with_context(|| format!("sslkey {path}"))?;
    }
    if roots.is_none() && !mode.starts_with("verify") {
        builder.set_verify(SslVerifyMode::NONE);
    }
    // Anyone can get a certificate for some name from the system's authorities.
    let checks_name = mode == "verify-full" || roots.is_none_or(|roots| roots == "system");
    let mut connector = MakeTlsConnector::new(builder.build());
    connector.set_callback(move |connection, _| {
        connection.set_verify_hostname(checks_name);
        Ok(())
    });
    Ok((config, connector))
}
