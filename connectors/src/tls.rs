//! The TLS settings of every outgoing connection.

use std::{path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

/// Trusts the system's roots, and the PEM certificates in `ca_file` as well.
pub fn client_config(ca_file: Option<&Path>) -> Result<ClientConfig> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots.add_parsable_certificates(extra_roots(ca_file)?);
    let crypto = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    Ok(ClientConfig::builder_with_provider(crypto)
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots)
        .with_no_client_auth())
}

/// The certificates in `ca_file`, for a library that makes its own TLS configuration.
pub fn extra_roots(ca_file: Option<&Path>) -> Result<Vec<CertificateDer<'static>>> {
    let Some(path) = ca_file else { return Ok(Vec::new()) };
    read_roots(path).with_context(|| format!("ca_file {}", path.display()))
}

fn read_roots(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let roots = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    ensure!(!roots.is_empty(), "it holds no PEM certificate");
    roots.iter().try_for_each(|root| RootCertStore::empty().add(root.clone()))?;
    Ok(roots)
}
