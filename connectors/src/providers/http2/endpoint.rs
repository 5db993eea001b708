//! Where a pool connects, and within what limits.

use std::{fmt, io, num::NonZeroUsize, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use bellwire_schemas::Span;
use http::{
    Uri,
    uri::{Authority, PathAndQuery, Scheme},
};
use rustls::{ClientConfig, pki_types::ServerName};
use tokio::net::TcpStream;
use tokio_rustls::{TlsConnector, client::TlsStream};
use url::{Position, Url};

#[derive(Clone, Copy)]
pub struct Limits {
    /// For a request, and for opening a connection.
    pub timeout: Duration,
    pub connections: usize,
    /// A connection carries one request at a time until a reply other than 403, whatever its
    /// SETTINGS say.
    pub one_stream_until_authorized: bool,
}

impl Limits {
    pub fn new(
        timeout: Option<Span>,
        connections: Option<NonZeroUsize>,
        default_connections: usize,
    ) -> Result<Self> {
        let timeout = timeout.map_or(Duration::from_secs(10), |span| span.0);
        let connections = connections.map_or(default_connections, NonZeroUsize::get);
        ensure!(timeout <= Duration::from_mins(5), "`timeout` is at most 5m");
        ensure!(connections <= 512, "`connections` is at most 512");
        Ok(Self { timeout, connections, one_stream_until_authorized: false })
    }
}

pub struct Endpoint {
    authority: Authority,
    name: ServerName<'static>,
    /// Goes before every path, and has no slash at its end.
    pub base_path: String,
    tls: TlsConnector,
    pub limits: Limits,
}

impl Endpoint {
    pub fn new(
        configured: Option<&Url>,
        default: &str,
        mut tls: ClientConfig,
        limits: Limits,
    ) -> Result<Self> {
        let url = configured.cloned().map_or_else(|| default.parse(), Ok)?;
        ensure!(url.scheme() == "https", "`endpoint` must start with https://");
        ensure!(
            url[Position::BeforeUsername..Position::BeforeHost].is_empty()
                && url[Position::AfterPath..].is_empty(),
            "`endpoint` takes no user name, query or fragment"
        );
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
