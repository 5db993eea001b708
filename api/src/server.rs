//! Connections: how many there are, how long they may idle, and how they end.

use std::{pin::pin, time::Duration};

use axum::{Router, serve::Listener};
use hyper::server::conn::http1;
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use socket2::{SockRef, TcpKeepalive};
use tokio::{
    io,
    net::{TcpListener, TcpStream},
    select,
    task::JoinSet,
    time::timeout,
};
use tokio_util::sync::CancellationToken;

use crate::Limits;

/// Also the most that a call's headers may take.
const READ_BUFFER: usize = 64 << 10;
const LINGER: Duration = Duration::from_secs(5);
/// Frees a quiet receipt stream whose watcher has vanished.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(60));

pub async fn run(
    mut listener: TcpListener,
    router: Router,
    limits: Limits,
    stop: &CancellationToken,
) {
    let mut connections = JoinSet::new();
    loop {
        select! {
            // A connection taken after the stop would be closed unanswered.
            biased;
            () = stop.cancelled() => break,
            Some(_) = connections.join_next() => {}
            // Axum's `accept` waits out errors, such as having no file descriptor left.
            (stream, _) = Listener::accept(&mut listener),
                if connections.len() < limits.connections =>
            {
                connections.spawn(converse(stream, router.clone(), limits, stop.child_token()));
            }
        }
    }
    drop(listener);
    let drained = async { while connections.join_next().await.is_some() {} };
    if timeout(limits.drain_timeout, drained).await.is_err() {
        tracing::warn!(calls = connections.len(), "cutting off HTTP calls that did not finish");
        connections.shutdown().await;
    }
}

async fn converse(mut stream: TcpStream, router: Router, limits: Limits, stop: CancellationToken) {
    let ended = async {
        stream.set_nodelay(true)?;
        SockRef::from(&stream).set_tcp_keepalive(&KEEPALIVE)?;
        let mut connection = pin!(
            http1::Builder::new()
                .timer(TokioTimer::new())
                .header_read_timeout(limits.header_timeout)
                .max_buf_size(READ_BUFFER)
                .max_header_size(READ_BUFFER)
                .serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(router))
        );
        if let Some(ended) = stop.run_until_cancelled(connection.as_mut()).await {
            return anyhow::Ok(ended?);
        }
        connection.as_mut().graceful_shutdown();
        Ok(connection.await?)
    };
    if let Err(error) = ended.await {
        tracing::debug!(%error, "an HTTP connection failed");
        // Hyper answers headers that it cannot parse; any other failure leaves nothing to read.
        if !error.downcast_ref().is_some_and(hyper::Error::is_parse) {
            return;
        }
    }
    // Closing with a refused body unread would reset the connection, and a caller that is still
    // writing would never see why it was refused.
    stop.run_until_cancelled(timeout(LINGER, io::copy(&mut stream, &mut io::sink()))).await;
}
