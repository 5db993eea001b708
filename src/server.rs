//! A node with its HTTP listener, for `serve` and `dev`.

use std::{net::SocketAddr, sync::Arc, time::Duration};

use anyhow::{Context, Result};
use bellwire_api::ApiSettings;
use bellwire_topology::{Front, Node, Role};
use tokio::{net::TcpListener, sync::watch, task::JoinHandle, time::sleep};
use tokio_util::sync::CancellationToken;

use crate::config::Config;

/// Calls wait this long for the node to start. After that they are told that it is not ready.
const USUAL_START: Duration = Duration::from_secs(3);

pub struct Server {
    pub address: SocketAddr,
    pub front: Arc<Front>,
    /// Replaces the API's keys.
    pub keys: watch::Sender<ApiSettings>,
    node: Node,
    api: JoinHandle<Result<()>>,
    /// Cancelled to end the API, and by the API if it ends by itself.
    closing: CancellationToken,
}

impl Server {
    /// Safe to drop halfway: it does not wait again once a stage has started.
    pub async fn start(config: Config, roles: &[Role]) -> Result<Self> {
        let Config { listen, api, pipeline, places, .. } = config;
        // First, so that a second copy started by mistake joins no group.
        let listener = (TcpListener::bind(&listen).await)
            .with_context(|| format!("cannot listen on {listen}"))?;
        let address = listener.local_addr()?;
        let listener = listener.into_std()?;
        let (stand_in, started) =
            (TcpListener::from_std(listener.try_clone()?)?, CancellationToken::new());
        let _ends_the_stand_in = started.clone().drop_guard();
        tokio::spawn(async move {
            if started.run_until_cancelled(sleep(USUAL_START)).await.is_some() {
                bellwire_api::serve_starting(stand_in, &started).await;
            }
        });
        let node = Node::start(pipeline, roles).await.map_err(|error| places.explain(error))?;
        let listener = TcpListener::from_std(listener)?;

        let closing = CancellationToken::new();
        let full = roles.contains(&Role::Api);
        let (keys, api) = watch::channel(api);
        let serving = bellwire_api::serve(listener, node.front(), api, full, closing.clone());
        let guard = closing.clone().drop_guard();
        let api = tokio::spawn(async move {
            let _guard = guard;
            serving.await
        });
        Ok(Self { address, front: node.front(), keys, node, api, closing })
    }

    /// Runs `work`, unless the API fails first. Then stops the API, and after it the stages.
    pub async fn run_during(self, work: impl Future<Output = Result<()>>) -> Result<()> {
        let worked = self.closing.run_until_cancelled(work).await.unwrap_or(Ok(()));
        self.closing.cancel();
        let served = self.api.await;
        let stopped = self.node.stop().await;
        worked.and(served?.context("the HTTP API failed")).and(stopped)
    }
}
