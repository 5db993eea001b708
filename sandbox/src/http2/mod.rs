//! The TLS HTTP/2 port that the push providers share.

mod connection;
mod exchange;
mod frames;

use std::{
    sync::{Arc, atomic::Ordering::Relaxed},
    time::Duration,
};

use anyhow::bail;
use openssl::{nid::Nid, x509::X509};
use rustls::server::Acceptor;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_rustls::LazyConfigAcceptor;

use crate::{Fault, Provider, credentials::Tls, provider::Session, state::State};

const MAX_CONNECTIONS: usize = 4096;
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) async fn serve(mut listener: TcpListener, tls: Tls, state: Arc<State>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let mut id = 0;
    while let Ok(slot) = slots.clone().acquire_owned().await {
        // axum's `accept` waits out errors such as a full file table.
        let (socket, _) = axum::serve::Listener::accept(&mut listener).await;
        id += 1;
        let (tls, state) = (tls.clone(), state.clone());
        tokio::spawn(async move {
            if let Err(error) = handle(socket, id, tls, &state).await {
                tracing::debug!(connection = id, "sandbox connection ended: {error:#}");
            }
            drop(slot);
        });
    }
}

async fn handle(socket: TcpStream, id: u64, tls: Tls, state: &State) -> anyhow::Result<()> {
    socket.set_nodelay(true)?;
    let hello =
        timeout(HANDSHAKE_TIMEOUT, LazyConfigAcceptor::new(Acceptor::default(), socket)).await??;
    let provider = Provider::by_server_name(hello.client_hello().server_name());
    let desk = state.desk(provider);
    desk.tally.lock().counters.connections += 1;

    let outages = Provider::ALL.map(|provider| state.desk(provider).outages.load(Relaxed));
    let fault = desk.player.lock().behaviour.fault;
    let config = match fault {
        None => tls.working,
        Some(Fault::FailTls) => tls.failing,
        Some(Fault::Down) => bail!("the provider is down"),
        Some(Fault::Hang) => {
            state
                .script
                .subscribe()
                .wait_for(|script| script.behaviour(provider).fault != fault)
                .await?;
            bail!("the provider hung");
        }
    };
    let stream = timeout(HANDSHAKE_TIMEOUT, hello.into_stream(config)).await??;

    let mut session = Session { id, ..Session::default() };
    if let Some([certificate, ..]) = stream.get_ref().1.peer_certificates() {
        let certificate = X509::from_der(certificate)?;
        let topic = certificate.subject_name().entries_by_nid(Nid::USERID).next();
        session.apns.certificate_topic =
            topic.map(|topic| String::from_utf8_lossy(topic.data().as_slice()).into_owned());
    }
    let settings_delay_ms = desk.player.lock().behaviour.settings_delay_ms;
    if settings_delay_ms > 0 {
        sleep(Duration::from_millis(settings_delay_ms.into())).await;
    }
    connection::serve(stream, provider, session, outages, state).await
}
