//! Where a pool connects, and within what limits.

use std::{fmt, io, sync::Arc};

use anyhow::{Context, Result};
use http::{
    Uri,
    uri::{Authority, PathAndQuery, Scheme},
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use url::Url;

use crate::providers::{http::https_url, limits::Limits};

pub struct Endpoint {
    authority: Authority,
    name: ServerName<'static>,
    /// Goes before every path, and has no slash at its end.
    pub base_path: String,
    tls: TlsConnector,
    pub limits: Limits,
    /// A connection carries one request at a time until a reply other than 403, whatever its
    /// SETTINGS say.
    pub one_stream_until_authorized: bool,
}

impl Endpoint {
    pub fn new(
        configured: Option<&Url>,
        default: &str,
        mut tls: ClientConfig,
        limits: Limits,
    ) -> Result<Self> {
        let url = https_url("endpoint", configured, default)?;
        let authority: Authority = url.authority().parse().context("`endpoint` has a bad host")?;
        let host = authority.host().trim_matches(['[', ']']).to_owned();
        let base_path = url.path().trim_end_matches('/').to_owned();
        url.path().parse::<PathAndQuery>().context("`endpoint` has a bad path")?;
        tls.alpn_protocols = vec![b"h2".to_vec()];
        Ok(Self {
            name: host.try_into().context("`endpoint` has a bad host")?,
            authority,
            base_path,
            tls: Arc::new(tls).into(),
            limits,
            one_stream_until_authorized: false,
        })
    }

    pub(super) fn uri(&self, path: PathAndQuery) -> Uri {
        let uri = Uri::builder().scheme(Scheme::HTTPS).authority(self.authority.clone());
        uri.path_and_query(path).build().expect("a scheme, an authority and a path make a URI")
    }

    /// Looks the name up each time, since providers move their servers.
    pub(super) async fn connect(&self) -> io::Result<TlsStream<TcpStream>> {
        let port = self.authority.port_u16().unwrap_or(443);
        let socket = TcpStream::connect((&*self.name.to_str(), port)).await?;
        socket.set_nodelay(true)?;
        let stream = self.tls.connect(self.name.clone(), socket).await?;
        if stream.get_ref().1.alpn_protocol().is_none() {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "the server has no HTTP/2"));
        }
        Ok(stream)
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.authority.fmt(f)
    }
}
