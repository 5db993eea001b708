//! What every provider's port does: accepts a bounded number of connections, and plays connection faults.

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::bail;
use rustls::{ServerConfig, server::Acceptor};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::timeout,
};
use tokio_rustls::{LazyConfigAcceptor, StartHandshake, server::TlsStream};

use crate::{Fault, Provider, credentials::Tls, state::State};

pub(crate) const MAX_CONNECTIONS: u16 = 4096;
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

/// Runs `serve` on each connection, with its number on this port.
pub(crate) fn spawn<Serving>(
    listener: std::net::TcpListener,
    serve: impl Fn(TcpStream, u64) -> Serving + Send + 'static,
) -> std::io::Result<()>
where
    Serving: Future<Output = anyhow::Result<()>> + Send + 'static,
{
    let mut listener = TcpListener::from_std(listener)?;
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS.into()));
    tokio::spawn(async move {
        let mut id = 0;
        while let Ok(slot) = slots.clone().acquire_owned().await {
            // axum's `accept` waits out errors such as a full file table.
            let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
            // It fails only on a socket that is closed already, which the first read reports.
            let _ = socket.set_nodelay(true);
            id += 1;
            let serving = serve(socket, id);
            tokio::spawn(async move {
                if let Err(error) = serving.await {
                    tracing::debug!(connection = id, "sandbox connection ended: {error:#}");
                }
                drop(slot);
            });
        }
    });
    Ok(())
}

pub(crate) async fn read_hello(socket: TcpStream) -> anyhow::Result<StartHandshake<TcpStream>> {
    Ok(timeout(HANDSHAKE_TIMEOUT, LazyConfigAcceptor::new(Acceptor::default(), socket)).await??)
}

pub(crate) async fn finish_handshake(
    hello: StartHandshake<TcpStream>,
    config: Arc<ServerConfig>,
) -> anyhow::Result<TlsStream<TcpStream>> {
    Ok(timeout(HANDSHAKE_TIMEOUT, hello.into_stream(config)).await??)
}

/// Counts a new connection, and gives the TLS that it is to get.
pub(crate) async fn admit(
    state: &State,
    provider: Provider,
    tls: Tls,
) -> anyhow::Result<Arc<ServerConfig>> {
    state.desk(provider).tally.lock().counters.connections += 1;
    ensure_up(state, provider).await?;
    let fails = state.desk(provider).fault() == Some(Fault::FailTls);
    Ok(if fails { tls.failing } else { tls.working })
}

/// Fails at once if the provider is down. If it hangs, fails when the script no longer says so.
pub(crate) async fn ensure_up(state: &State, provider: Provider) -> anyhow::Result<()> {
    match state.desk(provider).fault() {
        None | Some(Fault::FailTls) => Ok(()),
        Some(Fault::Down) => bail!("the provider is down"),
        hang @ Some(Fault::Hang) => {
            state
                .script
                .subscribe()
                .wait_for(|script| script.behaviour(provider).fault != hang)
                .await?;
            bail!("the provider hung")
        }
    }
}

/// Drops `serving` if the provider goes down, however briefly.
pub(crate) async fn until_outage(
    state: &State,
    provider: Provider,
    serving: impl Future<Output = anyhow::Result<()>>,
) -> anyhow::Result<()> {
    let outages = || state.desk(provider).outages.load(Relaxed);
    let (before, mut script) = (outages(), state.script.subscribe());
    tokio::select! {
        biased;
        () = async { drop(script.wait_for(|_| outages() != before).await) } => bail!("the provider went down"),
        served = serving => served,
    }
}
