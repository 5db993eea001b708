//! The API over loopback, in front of a real node on the embedded log.

mod access;
mod campaigns;
mod limits;
mod monitoring;
mod reading;
mod sending;

use std::{net::SocketAddr, sync::Arc, time::Duration};

use bellwire_processors::Rules;
use bellwire_schemas::Secret;
use bellwire_topology::{Node, Role, Settings};
use reqwest::{Client, Method, RequestBuilder, Response};
use serde_json::{Value, from_value, json};
use tempfile::TempDir;
use tokio::{
    net::TcpListener,
    task::JoinHandle,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use crate::{Api, ApiSettings, Limits, ServiceSettings};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const ADMIN: &str = "admin-key";
const SHOP: &str = "shop-key";
const AUTH: &str = "auth-key";

fn api_settings(admin: &str, shop: &str, auth: &str) -> ApiSettings {
    let keyed = |key| ServiceSettings { key: Some(Secret::new(key)), ..Default::default() };
    let hooks = from_value(json!(["http://127.0.0.1:1"])).unwrap();
    let services = [
        ("shop", ServiceSettings { hooks, ..keyed(shop) }),
        ("auth", keyed(auth)),
        ("jobs", Default::default()),
    ];
    ApiSettings {
        admin_key: Secret::new(admin),
        services: services.map(|(name, service)| (name.into(), service)).into(),
        public_url: Some("https://notify.example.com".into()),
    }
}

/// It stays `queued`, since no test runs the deliver role.
fn request(id: &str) -> Value {
    let to = json!({"user": "u1", "apns": ["ab".repeat(32)]});
    json!({"id": id, "category": "news", "to": to, "content": {"title": "Xin chào"}})
}

/// It ends in a receipt, since there is no provider for FCM.
fn unroutable(id: &str) -> Value {
    with(request(id), "to", json!({"user": "u1", "fcm": ["token"]}))
}

fn with(mut request: Value, field: &str, value: impl Into<Value>) -> Value {
    request[field] = value.into();
    request
}

struct Rig {
    api: Arc<Api>,
    address: SocketAddr,
    client: Client,
    serving: JoinHandle<()>,
    node: Node,
    _folder: TempDir,
}

impl Rig {
    /// With no stages, so that nothing reaches the store.
    async fn api_alone(limits: Limits) -> Self {
        Self::start(&[Role::Api], limits).await
    }

    async fn routing() -> Self {
        Self::start(&[Role::Api, Role::Route, Role::Store], Limits::default()).await
    }

    async fn start(roles: &[Role], limits: Limits) -> Self {
        // Another test may have been first.
        #[expect(deprecated, reason = "the client needs a provider, though it speaks no TLS")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let folder = TempDir::new().unwrap();
        let categories = json!({"news": {}, "code": {"lane": "urgent", "services": ["auth"]}});
        let ios = json!({"topic": "com.example.app", "endpoint": "https://127.0.0.1:1"});
        let settings = Settings {
            data_dir: folder.path().into(),
            public_url: None,
            kafka: None,
            store: Default::default(),
            callbacks: Default::default(),
            telemetry: None,
            rules: Rules::new(from_value(categories).unwrap()).unwrap(),
            providers: from_value(json!({"ios": {"kind": {"apns": ios}}})).unwrap(),
        };
        let node = Node::start(settings, roles).await.unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let settings = api_settings(ADMIN, SHOP, AUTH);
        let api = Api::new(node.front(), settings, limits, CancellationToken::new());
        let serving = tokio::spawn(api.clone().serve(listener, roles.contains(&Role::Api)));
        let client = Client::builder().no_proxy().timeout(PATIENCE).build().unwrap();
        Self { api, address, client, serving, node, _folder: folder }
    }

    async fn stop(self) {
        self.api.stop.cancel();
        timeout(PATIENCE, self.serving).await.unwrap().unwrap();
        self.node.stop().await.unwrap();
    }

    fn keyless(&self, method: Method, path: &str) -> RequestBuilder {
        self.client.request(method, format!("http://{}{path}", self.address))
    }

    async fn call(&self, key: &str, method: Method, path: &str, body: impl ToString) -> Response {
        self.keyless(method, path).bearer_auth(key).body(body.to_string()).send().await.unwrap()
    }

    async fn get(&self, key: &str, path: &str) -> Response {
        self.call(key, Method::GET, path, "").await
    }

    async fn send(&self, key: &str, body: impl ToString) -> Response {
        self.call(key, Method::POST, "/v1/notifications", body).await
    }

    /// Sends a request, and gives its state once the store has it.
    async fn settle(&self, service: &str, request: Value) -> Value {
        let id = request["id"].as_str().unwrap().to_owned();
        assert_eq!(self.send(ADMIN, with(request, "service", service)).await.status(), 202);
        eventually(async || {
            let path = format!("/v1/users/u1/notifications?service={service}");
            let page = answer(self.get(ADMIN, &path).await, 200).await;
            page["notifications"].as_array().unwrap().iter().any(|it| it["id"] == id)
        })
        .await;
        answer(self.get(ADMIN, &format!("/v1/notifications/{service}/{id}")).await, 200).await
    }
}

async fn eventually(holds: impl AsyncFn() -> bool) {
    let waiting = async {
        while !holds().await {
            sleep(Duration::from_millis(20)).await;
        }
    };
    timeout(PATIENCE, waiting).await.expect("the condition never held");
}

async fn answer(response: Response, status: u16) -> Value {
    let (got, text) = (response.status(), response.text().await.unwrap());
    assert_eq!(got, status, "{text}");
    serde_json::from_str(&text).unwrap()
}

async fn problem(response: Response, status: u16) -> Value {
    let media_type = response.headers()["content-type"].clone();
    let problem = answer(response, status).await;
    assert_eq!(media_type, "application/problem+json");
    assert_eq!(problem["status"], status);
    assert!(["type", "title", "detail"].iter().all(|member| problem[member].is_string()));
    problem
}

/// The lines of a receipt stream, as `service/id`, sorted.
async fn streamed(response: Response) -> Vec<String> {
    assert_eq!(response.status(), 200);
    let text = response.text().await.unwrap();
    let receipts = text.lines().map(|line| serde_json::from_str(line).unwrap());
    let mut names: Vec<_> =
        receipts.map(|it: bellwire_schemas::Receipt| format!("{}/{}", it.service, it.id)).collect();
    names.sort();
    names
}
