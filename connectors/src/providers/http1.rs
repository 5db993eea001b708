//! The HTTP/1.1 client of every provider but APNs and FCM.

use std::{error::Error, io, iter, path::Path, time::Duration};

use anyhow::Result;
use bellwire_schemas::{Fault, Reason, Verdict};
use bytes::Bytes;
use futures_util::FutureExt;
use http::{HeaderMap, HeaderValue, Method};
use hyper::ext::ReasonPhrase;
use reqwest::{Request, Response, redirect};
use url::Url;

use super::{failure, http::LONGEST_BODY, limits::Limits};
use crate::tls;

/// Under the minute after which load balancers commonly close a connection.
const IDLE_FOR: Duration = Duration::from_secs(50);

pub const FORM: HeaderValue = HeaderValue::from_static("application/x-www-form-urlencoded");

/// It has the reason phrase, where that is not the status's usual one.
pub type Reply = super::http::Reply<Option<ReasonPhrase>>;

/// Keeps connections for reuse. How many requests are in flight is for `Slots` to bound.
#[derive(Clone, Debug)]
pub struct Http1 {
    client: reqwest::Client,
    timeout: Duration,
}

impl Http1 {
    /// A redirect or a proxy from the environment would take credentials to a host that nobody
    /// configured, and a retry here would escape the last check.
    pub fn new(ca_file: Option<&Path>, limits: Limits) -> Result<Self> {
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(ca_file)?)
            .http1_only()
            .redirect(redirect::Policy::none())
            .retry(reqwest::retry::never())
            .no_proxy()
            .user_agent(concat!("bellwire/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(limits.timeout.mul_f32(0.9))
            .pool_idle_timeout(IDLE_FOR)
            .pool_max_idle_per_host(limits.connections)
            .build()?;
        Ok(Self { client, timeout: limits.timeout })
    }

    /// Ends with what `classify` makes of the reply, or with the verdict on there being none.
    pub fn post<F: FnOnce(&Reply) -> Verdict>(
        &self,
        url: Url,
        headers: HeaderMap,
        body: Bytes,
        classify: F,
    ) -> impl Future<Output = Verdict> + use<F> {
        let reply = self.exchange(Method::POST, url, headers, body);
        reply.map(|reply| reply.map_or_else(failure, |reply| classify(&reply)))
    }

    pub fn exchange(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Bytes,
    ) -> impl Future<Output = Result<Reply, Fault>> + use<> {
        let mut request = Request::new(method, url);
        *request.headers_mut() = headers;
        *request.body_mut() = Some(body.into());
        *request.timeout_mut() = Some(self.timeout);
        let response = self.client.execute(request);
        async move {
            let mut response = response.await.map_err(unanswered)?;
            let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
            let extra = response.extensions_mut().remove();
            let body = match read_body(response).await {
                Ok(body) => body,
                // A success stands without its body; an error cannot be classified without one.
                Err(_) if status.is_success() => Bytes::new(),
                Err(_) => return Err(Fault::new(Reason::ProviderError, "the reply was cut short")),
            };
            Ok(Reply { status, headers, body, extra })
        }
    }
}

async fn read_body(mut response: Response) -> reqwest::Result<Bytes> {
    let mut body = Vec::new();
    while body.len() < LONGEST_BODY
        && let Some(chunk) = response.chunk().await?
    {
        body.extend_from_slice(&chunk);
    }
    Ok(body.into())
}

fn unanswered(error: reqwest::Error) -> Fault {
    if error.is_timeout() && !error.is_connect() {
        return Fault::new(Reason::Timeout, "no reply");
    }
    // The URL may be an address, or hold a secret.
    let error = error.without_url();
    let cause = root_cause(&error);
    if cause.is::<rustls::Error>() && error.is_connect() {
        return Fault::new(Reason::ProviderMisconfigured, &format!("TLS: {cause}"));
    }
    Fault::new(Reason::ProviderUnreachable, &cause.to_string())
}

pub fn root_cause<'a>(error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    // An I/O error's `source` skips the error that it wraps.
    let inner = |&error: &&'a (dyn Error + 'static)| match error.downcast_ref::<io::Error>() {
        Some(error) => error.get_ref().map(|inner| inner as &dyn Error),
        None => error.source(),
    };
    iter::successors(Some(error), inner).last().unwrap_or(error)
}
