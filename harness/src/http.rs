//! A blocking client for the HTTP API.

use std::{sync::LazyLock, time::Duration};

use bellwire_schemas::{Lane, Notification, Status};
use reqwest::{RequestBuilder, Response, header::HeaderMap};
use serde::{Serialize, de::DeserializeOwned};

use crate::{PATIENCE, RUNTIME, wait_for};

static HTTP: LazyLock<reqwest::Client> = LazyLock::new(|| {
    let tls = bellwire_connectors::tls::client_config(None).unwrap();
    let builder = reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy();
    // A node that wakes from a freeze closes its idle connections, perhaps under a new request.
    let builder = builder.pool_idle_timeout(Duration::from_secs(1));
    builder.redirect(reqwest::redirect::Policy::none()).timeout(PATIENCE).build().unwrap()
});

/// A field of a URL-encoded form.
pub fn form_field(form: &str, name: &str) -> Option<String> {
    let url = reqwest::Url::parse(&format!("form:?{form}")).ok()?;
    url.query_pairs().find(|(its, _)| its == name).map(|(_, value)| value.into())
}

#[derive(Clone)]
pub struct Client {
    pub url: String,
    key: Option<String>,
}

/// A request that is being put together.
pub struct Call(RequestBuilder);

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Client {
    pub fn new(url: impl Into<String>, key: Option<&str>) -> Self {
        Self { url: url.into(), key: key.map(str::to_owned) }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self::new(&self.url, Some(key))
    }

    pub fn anonymous(&self) -> Self {
        Self::new(&self.url, None)
    }

    pub fn call(&self, method: &str, path: &str) -> Call {
        let request = HTTP.request(method.parse().unwrap(), format!("{}{path}", self.url));
        Call(self.key.iter().fold(request, RequestBuilder::bearer_auth))
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.call("GET", path).reply()
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: impl Serialize) -> Reply {
        self.call("POST", path).json(body).reply()
    }

    /// A sample's value on `/metrics`, by its name and labels as they are shown there.
    #[track_caller]
    pub fn metric(&self, sample: &str) -> f64 {
        let page = self.get("/metrics").expect(200).text;
        let value = page.lines().find_map(|it| it.strip_prefix(sample)?.strip_prefix(' '));
        value.unwrap_or_else(|| panic!("there is no {sample} in {page}")).parse().unwrap()
    }

    /// How often this node has stopped the lane for urgent.
    #[track_caller]
    pub fn lane_stops(&self, provider: &str, lane: Lane) -> f64 {
        self.metric(&format!(
            "bellwire_lane_stops_total{{provider=\"{provider}\",lane=\"{lane}\"}}"
        ))
    }

    /// Submits one request or a list, which must be taken in.
    #[track_caller]
    pub fn send(&self, requests: impl Serialize) {
        self.post("/v1/notifications", requests).expect(202);
    }

    #[track_caller]
    pub fn suppress(&self, scope: impl Serialize) {
        self.post("/v1/suppressions", scope).expect(204);
    }

    #[track_caller]
    pub fn unsuppress(&self, scope: impl Serialize) {
        self.call("DELETE", "/v1/suppressions").json(scope).reply().expect(204);
    }

    /// Waits until the store shows the notification with this status.
    #[track_caller]
    pub fn await_status(&self, service: &str, id: &str, status: Status) -> Notification {
        wait_for(&format!("the look-up of {service}/{id} to say {status}"), || {
            let reply = self.get(&format!("/v1/notifications/{service}/{id}"));
            let stored = ![404, 503].contains(&reply.status);
            stored
                .then(|| reply.expect(200).json::<Notification>())
                .filter(|it| it.status == status)
        })
    }
}

impl Call {
    pub fn header(self, name: &str, value: &str) -> Self {
        Self(self.0.header(name, value))
    }

    pub fn body(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self(self.0.body(bytes.into()))
    }

    pub fn json(self, body: impl Serialize) -> Self {
        Self(self.0.json(&body))
    }

    #[track_caller]
    pub fn reply(self) -> Reply {
        let response = self.open();
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Reply { status, headers, text: RUNTIME.block_on(response.text()).unwrap() }
    }

    #[track_caller]
    pub(crate) fn open(self) -> Response {
        RUNTIME.block_on(async { self.0.send().await }).unwrap()
    }
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(&self) -> T {
        serde_json::from_str(&self.text).unwrap_or_else(|error| panic!("{error}: {}", self.text))
    }
}
