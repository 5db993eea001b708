//! A client that does only what it is told, and a sandbox to point it at.

use std::{
    fs,
    ops::Deref,
    sync::Arc,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use bellwire_sandbox::{Behaviour, Options, Provider, Received, Sandbox, Script, Tokens};
use bytes::Bytes;
use h2::client::{ResponseFuture, SendRequest};
use http::{HeaderMap, Request, Uri, request::Builder};
use rustls::{
    ClientConfig, ConfigBuilder, RootCertStore,
    client::WantsClientCert,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;

pub const ALERT: &str = r#"{"aps":{"alert":"Hello"}}"#;

pub type Identity = (CertificateDer<'static>, PrivateKeyDer<'static>);

pub struct Fixture {
    sandbox: Sandbox,
    pub tokens: Tokens,
    _dir: TempDir,
}

pub struct Client {
    pub sender: SendRequest<Bytes>,
    pub pings: h2::PingPong,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

pub fn device(number: usize) -> String {
    format!("{number:064x}")
}

pub fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

pub fn jwt(header: &Value, claims: &Value, sign: impl FnOnce(&[u8]) -> Vec<u8>) -> String {
    let signed =
        [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(sign(signed.as_bytes())))
}

#[expect(deprecated, reason = "post-quantum key exchange does not matter on loopback")]
fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

fn http_builder() -> reqwest::ClientBuilder {
    let _ = crypto().install_default();
    reqwest::Client::builder().no_proxy().timeout(Duration::from_secs(30))
}

pub fn http() -> reqwest::Client {
    http_builder().build().unwrap()
}

pub async fn fetch(request: reqwest::RequestBuilder) -> Reply {
    let reply = request.send().await.unwrap();
    let (status, headers) = (reply.status().as_u16(), reply.headers().clone());
    Reply { status, headers, text: reply.text().await.unwrap() }
}

pub async fn eventually(condition: impl Fn() -> bool) {
    for _ in 0..6000 {
        if condition() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    panic!("the condition never held");
}

impl Deref for Fixture {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Fixture {
    pub fn start() -> Self {
        Self::with(|_| {})
    }

    pub fn scripted(provider: Provider, behaviour: Behaviour) -> Self {
        Self::with(|options| options.script = Script::of(provider, behaviour))
    }

    pub fn with(adjust: impl FnOnce(&mut Options)) -> Self {
        let dir = TempDir::new().unwrap();
        let mut options = Options::new(dir.path());
        adjust(&mut options);
        let sandbox = Sandbox::start(options).unwrap();
        Self { tokens: sandbox.tokens().unwrap(), sandbox, _dir: dir }
    }

    pub fn behave(&self, provider: Provider, behaviour: Behaviour) {
        self.set_script(Script::of(provider, behaviour)).unwrap();
    }

    pub fn ca(&self) -> Vec<u8> {
        fs::read(&self.apns().ca_file).unwrap()
    }

    pub fn tls_builder(&self) -> ConfigBuilder<ClientConfig, WantsClientCert> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_slice(&self.ca()).unwrap()).unwrap();
        let builder = ClientConfig::builder_with_provider(crypto().into());
        builder.with_safe_default_protocol_versions().unwrap().with_root_certificates(roots)
    }

    /// A client that trusts only the sandbox.
    pub fn https(&self) -> reqwest::Client {
        let ca = reqwest::Certificate::from_pem(&self.ca()).unwrap();
        http_builder().tls_certs_only([ca]).build().unwrap()
    }

    pub fn last(&self) -> Received {
        self.received().pop().unwrap()
    }

    pub async fn connect(&self, provider: Provider) -> Client {
        self.try_connect(provider, None).await.unwrap()
    }

    pub async fn try_connect(
        &self,
        provider: Provider,
        identity: Option<Identity>,
    ) -> anyhow::Result<Client> {
        let endpoint =
            if provider == Provider::Apns { &self.apns().endpoint } else { &self.fcm().endpoint };
        self.connect_as(endpoint.parse::<Uri>()?.host().unwrap(), identity).await
    }

    /// Connects to the sandbox's own address, whatever `server_name` is.
    pub async fn connect_as(
        &self,
        server_name: &str,
        identity: Option<Identity>,
    ) -> anyhow::Result<Client> {
        let builder = self.tls_builder();
        let mut config = match identity {
            Some((certificate, key)) => builder.with_client_auth_cert(vec![certificate], key)?,
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"h2".to_vec()];
        let socket = TcpStream::connect(self.address()).await?;
        socket.set_nodelay(true)?;
        let tls = TlsConnector::from(Arc::new(config))
            .connect(server_name.to_owned().try_into()?, socket)
            .await?;
        let (sender, mut connection) = h2::client::handshake(tls).await?;
        let pings = connection.ping_pong().unwrap();
        tokio::spawn(connection);
        Ok(Client { sender, pings })
    }

    /// Lacks `authorization` and `apns-topic`.
    pub fn bare_push(&self, device: &str) -> Builder {
        Request::post(format!("{}/3/device/{device}", self.apns().endpoint))
    }

    pub fn push_with_token(&self, device: &str, token: &str) -> Builder {
        self.bare_push(device)
            .header("authorization", format!("bearer {token}"))
            .header("apns-topic", self.apns().topic)
    }

    pub fn push(&self, device: &str) -> Builder {
        self.push_with_token(device, &self.tokens.apns)
    }

    pub fn fcm_request(&self, token: &str) -> Builder {
        Request::post(format!(
            "{}/v1/projects/{}/messages:send",
            self.fcm().endpoint,
            self.fcm().project_id
        ))
        .header("authorization", format!("Bearer {token}"))
        .header("content-type", "application/json")
    }

    /// Starts a valid request to APNs or FCM.
    pub fn begin(&self, client: &Client, provider: Provider, address: &str) -> ResponseFuture {
        match provider {
            Provider::Apns => client.begin(self.push(address), ALERT),
            _ => client.begin(
                self.fcm_request(&self.tokens.fcm),
                &json!({"message": {"token": address}}).to_string(),
            ),
        }
    }

    pub async fn send(
        &self,
        client: &Client,
        provider: Provider,
        address: &str,
    ) -> Result<Reply, h2::Error> {
        finish(self.begin(client, provider, address)).await
    }
}

impl Client {
    pub fn begin(&self, request: Builder, body: &str) -> ResponseFuture {
        let (reply, mut stream) =
            self.sender.clone().send_request(request.body(()).unwrap(), false).unwrap();
        stream.send_data(Bytes::copy_from_slice(body.as_bytes()), true).unwrap();
        reply
    }

    pub async fn send(&self, request: Builder, body: &str) -> Reply {
        finish(self.begin(request, body)).await.unwrap()
    }

    pub async fn ping(&mut self) -> Result<h2::Pong, h2::Error> {
        self.pings.ping(h2::Ping::opaque()).await
    }

    pub async fn await_stream_limit(&self, limit: usize) {
        eventually(|| self.sender.current_max_send_streams() == limit).await;
    }
}

pub async fn finish(reply: ResponseFuture) -> Result<Reply, h2::Error> {
    let (head, mut body) =
        tokio::time::timeout(Duration::from_secs(30), reply).await.expect("no reply")?.into_parts();
    let mut text = String::new();
    while let Some(chunk) = body.data().await {
        text.push_str(str::from_utf8(&chunk?).unwrap());
    }
    Ok(Reply { status: head.status.as_u16(), headers: head.headers, text })
}

impl Reply {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap_or_default()
    }

    /// The status, then APNs's reason or FCM's error code if there is one.
    pub fn verdict(&self) -> String {
        let json = self.json();
        let details = json["error"]["details"].as_array().into_iter().flatten();
        let reason = details
            .filter_map(|detail| detail["errorCode"].as_str())
            .chain(json["reason"].as_str())
            .next();
        format!("{} {}", self.status, reason.unwrap_or_default()).trim_end().into()
    }
}
