//! Calls the HTTP API of whichever nodes are up, as a patient service would.

use std::{
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use bellwire_harness::ADMIN_KEY;
use parking_lot::RwLock;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Serialize;
use tokio::{
    runtime::{Builder, Runtime},
    sync::watch,
    time::{sleep, timeout},
};

pub static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

pub const ANSWER_WITHIN: Duration = Duration::from_secs(8);
/// Longer than any outage and the recovery from it.
const INSIST_FOR: Duration = Duration::from_secs(400);

pub struct Doors {
    pub urls: RwLock<Vec<String>>,
    /// Calls that got a 503.
    pub refusals: AtomicUsize,
    is_closed: watch::Sender<bool>,
    turn: AtomicUsize,
    http: reqwest::Client,
}

/// Lets the other threads of a run that has failed come to an end.
pub struct Closer<'a>(&'a Doors);

impl Drop for Closer<'_> {
    fn drop(&mut self) {
        if thread::panicking() {
            self.0.is_closed.send_replace(true);
        }
    }
}

impl Doors {
    pub fn new() -> Result<Self> {
        let tls = bellwire_connectors::tls::client_config(None)?;
        let http = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build()?;
        let (urls, refusals, is_closed, turn) = Default::default();
        Ok(Self { urls, refusals, is_closed, turn, http })
    }

    pub fn close_on_panic(&self) -> Closer<'_> {
        Closer(self)
    }

    pub fn is_closed(&self) -> bool {
        *self.is_closed.borrow()
    }

    pub async fn unless_closed<T>(&self, work: impl Future<Output = T>) -> T {
        let mut closing = self.is_closed.subscribe();
        tokio::select! {
            done = timeout(INSIST_FOR, work) => done.expect("an acknowledgement"),
            _ = closing.wait_for(|it| *it) => panic!("the run has been given up"),
        }
    }

    /// To the next node in turn.
    pub fn request(&self, method: Method, path: &str) -> Result<RequestBuilder> {
        let urls = self.urls.read();
        let turn = self.turn.fetch_add(1, Relaxed).checked_rem(urls.len());
        let url = &urls[turn.context("no node is up")?];
        Ok(self.http.request(method, format!("{url}{path}")).bearer_auth(ADMIN_KEY))
    }

    /// Makes the call until it is acknowledged, and says whether the first try was.
    pub fn insist(&self, method: Method, path: &str, body: &impl Serialize) -> bool {
        let (status, text, tries) = self.answer(method, path, body);
        assert!(status.is_success(), "{path} was refused: {text}");
        tries == 1
    }

    /// Makes the call until it is answered with something other than a server's error.
    pub fn answer(
        &self,
        method: Method,
        path: &str,
        body: &impl Serialize,
    ) -> (StatusCode, String, usize) {
        let attempt = async || {
            let request = self.request(method.clone(), path)?.json(body);
            let reply = request.timeout(ANSWER_WITHIN).send().await?;
            let status = reply.status();
            self.refusals.fetch_add(status.is_server_error().into(), Relaxed);
            ensure!(!status.is_server_error());
            anyhow::Ok((status, reply.text().await?))
        };
        RUNTIME.block_on(self.unless_closed(async {
            let mut tries = 1;
            loop {
                match attempt().await {
                    Ok((status, text)) => return (status, text, tries),
                    Err(_) => tries += 1,
                }
                sleep(Duration::from_millis(100)).await;
            }
        }))
    }
}
