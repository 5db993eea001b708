//! The HTTP client that the commands share.

use std::{
    fmt,
    io::{self, ErrorKind, Write},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, ensure};
use bellwire_connectors::tls;
use bellwire_schemas::Notification;
use futures_util::TryStreamExt;
use reqwest::{
    Method, RequestBuilder, Response, StatusCode, Url,
    header::{AUTHORIZATION, HeaderMap, HeaderValue, RETRY_AFTER},
    redirect::Policy,
};
use serde::{Deserialize, Serialize};
use tokio::{
    io::{AsyncBufRead, AsyncBufReadExt, Lines},
    time::{Instant, sleep, timeout},
};
use tokio_util::io::StreamReader;

/// Longer than the server itself waits for its log or its store.
const ANSWER_WITHIN: Duration = Duration::from_secs(45);
const RETRY_FOR: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
pub struct Connection {
    /// Where Bellwire listens. The key is read from BELLWIRE_KEY
    #[arg(long, env = "BELLWIRE_URL", default_value = "http://127.0.0.1:8470")]
    #[arg(hide_env_values = true, display_order = 99)]
    url: String,
}

impl Connection {
    pub fn open(&self) -> Result<Client> {
        let key = (std::env::var("BELLWIRE_KEY").ok().filter(|key| !key.trim().is_empty()))
            .context("set BELLWIRE_KEY to the admin key or a service's key")?;
        Client::new(&self.url, key.trim())
    }
}

#[derive(clap::Args, Serialize)]
pub struct Signature {
    /// Who is acting, for the record
    #[arg(long, env = "USER", value_name = "PERSON", hide_env_values = true, display_order = 98)]
    pub by: Option<String>,
}

pub struct Client {
    http: reqwest::Client,
    base: Url,
}

/// The server's refusal.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Problem {
    #[serde(skip)]
    pub status: StatusCode,
    pub detail: String,
    /// The request at fault in a batch, counted from 0.
    pub index: Option<usize>,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            StatusCode::UNAUTHORIZED => f.write_str("the server does not accept BELLWIRE_KEY"),
            status if self.detail.is_empty() => write!(f, "the server answered {status}"),
            _ => f.write_str(&self.detail),
        }
    }
}

impl std::error::Error for Problem {}

impl Problem {
    async fn of(response: Response) -> Self {
        let status = response.status();
        let document = timeout(ANSWER_WITHIN, response.json()).await;
        Self { status, ..document.ok().and_then(Result::ok).unwrap_or_default() }
    }
}

impl Client {
    pub fn new(url: &str, key: &str) -> Result<Self> {
        let base = (Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")))
            .context("--url or BELLWIRE_URL must be like http://127.0.0.1:8470")?;
        let mut bearer = HeaderValue::try_from(format!("Bearer {key}"))
            .context("BELLWIRE_KEY holds a character that no key has")?;
        bearer.set_sensitive(true);
        let mut builder = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::client_config(None)?)
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .connect_timeout(Duration::from_secs(10))
            // A followed redirect would turn a POST into a GET.
            .redirect(Policy::none());
        if matches!(base.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            builder = builder.no_proxy();
        }
        Ok(Self { http: builder.build()?, base })
    }

    /// `path` follows `/v1`, and each of its parts is encoded.
    pub fn request(&self, method: Method, path: &[&str]) -> Result<RequestBuilder> {
        // URLs drop these, and would then name something else.
        let fits =
            |part: &&str| !matches!(*part, "" | "." | "..") && !part.contains(['\t', '\n', '\r']);
        ensure!(path.iter().all(fits), "a URL cannot carry the name `{}`", path.join("/"));
        let mut url = self.base.clone();
        let parts = url.path_segments_mut();
        parts.map_err(|()| anyhow!("the URL has no path"))?.pop_if_empty().push("v1").extend(path);
        Ok(self.http.request(method, url))
    }

    /// Asks again after a 503. Any other refusal is a [`Problem`].
    pub async fn call(&self, request: RequestBuilder) -> Result<Response> {
        let give_up_at = Instant::now() + RETRY_FOR;
        loop {
            let attempt = request.try_clone().context("the request cannot be repeated")?.send();
            let answer = async { anyhow::Ok(timeout(ANSWER_WITHIN, attempt).await??) }.await;
            let response = answer.map_err(|error| self.no_answer(&error))?;
            let (status, wait) = (response.status(), retry_after(&response));
            if status.is_success() {
                return Ok(response);
            }
            let problem = Problem::of(response).await;
            if status != StatusCode::SERVICE_UNAVAILABLE || Instant::now() + wait > give_up_at {
                return Err(problem.into());
            }
            tracing::warn!(problem = ?problem.to_string(), "trying again in {wait:?}");
            sleep(wait).await;
        }
    }

    /// Calls, and reads the answer's JSON.
    pub async fn read<T: serde::de::DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let response = self.call(request.timeout(ANSWER_WITHIN)).await?;
        response.json().await.map_err(reqwest::Error::without_url).context("unreadable answer")
    }

    /// For a call that takes as long as its audience is large: one attempt, with no time limit.
    pub async fn read_slowly<T: serde::de::DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<T> {
        let response = request.send().await.map_err(|error| self.no_answer(&error.into()))?;
        if !response.status().is_success() {
            return Err(Problem::of(response).await.into());
        }
        response.json().await.map_err(reqwest::Error::without_url).context("unreadable answer")
    }

    pub async fn lines(&self, request: RequestBuilder) -> Result<Lines<impl AsyncBufRead + use<>>> {
        let body = self.call(request).await?.bytes_stream();
        Ok(StreamReader::new(body.map_err(|it| io::Error::other(it.without_url()))).lines())
    }

    /// Copies a streamed answer to standard output.
    pub async fn print(&self, request: RequestBuilder) -> Result<()> {
        let mut response = self.call(request).await?;
        while let Some(piece) = response
            .chunk()
            .await
            .map_err(reqwest::Error::without_url)
            .context("the export was cut short")?
        {
            match io::stdout().write_all(&piece) {
                Err(error) if error.kind() == ErrorKind::BrokenPipe => break,
                written => written.context("cannot write to standard output")?,
            }
        }
        Ok(())
    }

    fn no_answer(&self, error: &anyhow::Error) -> anyhow::Error {
        let origin = self.base.origin().ascii_serialization();
        anyhow!("no answer from Bellwire at {origin}: {}", error.root_cause())
    }

    pub async fn notification(&self, service: &str, id: &str) -> Result<Option<Notification>> {
        let is_absent = |problem: &Problem| problem.status == StatusCode::NOT_FOUND;
        match self.read(self.request(Method::GET, &["notifications", service, id])?).await {
            Err(error) if error.downcast_ref().is_some_and(is_absent) => Ok(None),
            found => found.map(Some),
        }
    }

    /// The service that the key belongs to; none for the admin key.
    pub async fn service(&self) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct Caller {
            service: Option<String>,
        }
        Ok(self.read::<Caller>(self.request(Method::GET, &["caller"])?).await?.service)
    }
}

fn retry_after(response: &Response) -> Duration {
    let seconds = || response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse::<u64>().ok();
    Duration::from_secs(seconds().unwrap_or(1).clamp(1, 30))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_part_of_the_path() {
        let client = Client::new("http://127.0.0.1:1/notify/", "key").unwrap();
        let request = client.request(Method::GET, &["users", "a/../b c?%2F#é"]).unwrap();
        let request = request.build().unwrap();
        assert_eq!(request.url().path(), "/notify/v1/users/a%2F..%2Fb%20c%3F%252F%23%C3%A9");
        assert!(client.request(Method::GET, &["users", ".."]).is_err());
    }
}
