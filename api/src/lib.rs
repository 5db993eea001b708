//! Bellwire's HTTP API.

mod auth;
mod batch;
mod body;
mod limits;
mod params;
mod problem;
mod routes;
mod server;
mod settings;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use bellwire_topology::Front;
use tokio::{net::TcpListener, sync::Semaphore};
use tokio_util::sync::CancellationToken;

use limits::Limits;
pub use limits::{LARGEST_BODY, MOST_REQUESTS};
pub use settings::{ApiSettings, ServiceSettings};

/// Serves until `stop`, then lets the calls in progress finish. Without `full` there are only
/// `/healthz`, `/readyz` and `/metrics`.
pub async fn serve(
    listener: TcpListener,
    front: Arc<Front>,
    settings: ApiSettings,
    full: bool,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    settings.validate()?;
    Api::new(front, settings, Limits::default(), stop).serve(listener, full).await;
    Ok(())
}

/// What the routes share.
struct Api {
    front: Arc<Front>,
    keys: auth::Keys,
    public_url: Option<String>,
    limits: Limits,
    /// A permit is a byte.
    body_memory: Arc<Semaphore>,
    parsers: Arc<Semaphore>,
    streams: Arc<Semaphore>,
    transfers: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Api {
    fn new(
        front: Arc<Front>,
        settings: ApiSettings,
        limits: Limits,
        stop: CancellationToken,
    ) -> Arc<Self> {
        Arc::new(Self {
            front,
            keys: auth::Keys::new(&settings, &limits),
            public_url: settings.public_url,
            limits,
            body_memory: Arc::new(Semaphore::new(limits.body_memory)),
            parsers: Arc::new(Semaphore::new(limits.parsers)),
            streams: Arc::new(Semaphore::new(limits.streams)),
            transfers: Arc::new(Semaphore::new(limits.transfers)),
            stop,
        })
    }

    async fn serve(self: Arc<Self>, listener: TcpListener, full: bool) {
        server::run(listener, routes::router(self.clone(), full), self.limits, &self.stop).await;
    }
}
