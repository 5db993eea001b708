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

use axum::{Router, routing::get};
use bellwire_topology::Front;
use parking_lot::RwLock;
use tokio::{
    net::TcpListener,
    sync::{Semaphore, watch},
};
use tokio_util::sync::CancellationToken;

use limits::Limits;
pub use limits::{LARGEST_BODY, MOST_REQUESTS};
pub use settings::{ApiSettings, ServiceSettings};

/// Serves until `stop`, then lets the calls in progress finish. Without `full` there are only
/// `/healthz`, `/readyz` and `/metrics`. Later settings, which must be valid, replace the keys.
pub async fn serve(
    listener: TcpListener,
    front: Arc<Front>,
    mut updates: watch::Receiver<ApiSettings>,
    full: bool,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let settings = updates.borrow_and_update().clone();
    settings.validate()?;
    let api = Api::new(front, settings, Limits::default(), stop);
    let follow = async {
        while updates.changed().await.is_ok() {
            let keys = auth::Keys::new(&updates.borrow_and_update(), &api.limits);
            api.keys.write().replace(keys);
        }
    };
    tokio::join!(api.clone().serve(listener, full), api.stop.run_until_cancelled(follow));
    Ok(())
}

/// Until `stop`, says that the process runs and can do nothing yet.
pub async fn serve_starting(listener: TcpListener, stop: &CancellationToken) {
    let routes = Router::new()
        .route("/healthz", get(async || "ok\n"))
        .fallback(async || problem::Problem::unavailable("starting: waiting for the log"));
    server::run(listener, routes, Limits::default(), stop).await;
}

/// What the routes share.
struct Api {
    front: Arc<Front>,
    keys: RwLock<auth::Keys>,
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
            keys: RwLock::new(auth::Keys::new(&settings, &limits)),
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
