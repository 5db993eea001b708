//! Starts the stand-ins, and is the handle that scripts and questions them.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener},
    path::PathBuf,
    sync::Arc,
    thread::{self, JoinHandle},
};

use anyhow::Context;
use tokio::sync::oneshot;

use crate::{
    ApnsAccount, Counters, Curve, FcmAccount, Filter, Page, Provider, Received, Script,
    SmtpAccount, SnsAccount, Tokens, TwilioAccount, WebhookAccount, WebpushAccount, WnsAccount,
    accounts::Accounts,
    control,
    credentials::{Folder, Tls},
    http2,
    state::State,
};

#[derive(Clone, Debug)]
pub struct Options {
    /// Where the credentials are kept. It is created if missing.
    pub dir: PathBuf,
    /// The TLS port of APNs and FCM. The other providers take the next six, or free ones.
    pub listen: SocketAddr,
    /// The plain-HTTP port of the control API and the OAuth token endpoint.
    pub control: SocketAddr,
    /// Names for the server's certificate, besides `localhost` and its address.
    pub host_names: Vec<String>,
    pub script: Script,
    /// Keeps the counters but no list of requests, for benchmarks.
    pub counting_only: bool,
}

impl Options {
    /// Free loopback ports, and no script.
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        let any_port = SocketAddr::from((Ipv4Addr::LOCALHOST, 0));
        Self {
            dir: dir.into(),
            listen: any_port,
            control: any_port,
            host_names: Vec::new(),
            script: Script::default(),
            counting_only: false,
        }
    }
}

/// The running stand-ins. They have a thread of their own, so sync and async code can both use them. They stop on drop.
pub struct Sandbox {
    state: Arc<State>,
    address: SocketAddr,
    control: SocketAddr,
    apns: ApnsAccount,
    fcm: FcmAccount,
    accounts: Accounts,
    providers_toml: String,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Sandbox {
    pub fn start(options: Options) -> anyhow::Result<Self> {
        let (provider_listener, address) = bind(options.listen)?;
        let (control_listener, control) = bind(options.control)?;
        let further = bind_further(options.listen)?;
        if !options.control.ip().is_loopback() {
            tracing::warn!(
                "the sandbox's control API has no key, and is open to the network at {}",
                options.control
            );
        }

        let in_folder =
            || format!("cannot set up the sandbox's credentials in {}", options.dir.display());
        let folder = Folder::open(&options.dir).with_context(in_folder)?;
        // APNs is given a name and FCM an address, so that the TLS hello tells their connections apart.
        let apns_endpoint = match address.ip() {
            IpAddr::V4(Ipv4Addr::LOCALHOST) => format!("https://localhost:{}", address.port()),
            _ => format!("https://{address}"),
        };
        let (apns, apns_stand_in) = folder.apns(apns_endpoint).with_context(in_folder)?;
        let token_uri = format!("http://{control}/oauth/token");
        let (fcm, fcm_stand_in) =
            folder.fcm(format!("https://{address}"), token_uri).with_context(in_folder)?;
        let tls = folder.tls(
            [vec!["localhost".into(), address.ip().to_string()], options.host_names].concat(),
        )?;
        let addresses = std::array::from_fn(|index| further[index].1);
        let accounts = Accounts::new(&folder, addresses).with_context(in_folder)?;
        let providers_toml = [apns.toml("ios"), fcm.toml("android")].join("\n");
        let all_tables = format!("{providers_toml}\n{}", accounts.commented_toml());
        folder.write("providers.toml", &all_tables).with_context(in_folder)?;

        let state = Arc::new(State::new(apns_stand_in, fcm_stand_in, options.counting_only));
        state.set_script(options.script).context("invalid script")?;
        let server = Some(spawn(provider_listener, control_listener, tls, state.clone())?);
        Ok(Self { state, address, control, apns, fcm, accounts, providers_toml, server })
    }

    /// The providers' TLS port. Connect through each account's `endpoint`, which tells the providers apart.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub fn control_url(&self) -> String {
        format!("http://{}", self.control)
    }

    pub fn apns(&self) -> &ApnsAccount {
        &self.apns
    }

    pub fn fcm(&self) -> &FcmAccount {
        &self.fcm
    }

    pub fn sns(&self) -> &SnsAccount {
        &self.accounts.sns
    }

    pub fn wns(&self) -> &WnsAccount {
        &self.accounts.wns
    }

    pub fn smtp(&self) -> &SmtpAccount {
        &self.accounts.smtp
    }

    pub fn twilio(&self) -> &TwilioAccount {
        &self.accounts.twilio
    }

    pub fn webpush(&self) -> &WebpushAccount {
        &self.accounts.webpush
    }

    pub fn webhook(&self) -> &WebhookAccount {
        &self.accounts.webhook
    }

    /// `[providers.ios]` and `[providers.android]` tables for `bellwire.toml`. Each account's `toml` gives others.
    pub fn providers_toml(&self) -> &str {
        &self.providers_toml
    }

    pub fn tokens(&self) -> anyhow::Result<Tokens> {
        self.state.tokens()
    }

    pub fn script(&self) -> Script {
        self.state.script.borrow().clone()
    }

    /// Replaces the whole script, for open connections too. Its rules and rate limits count from zero.
    pub fn set_script(&self, script: Script) -> anyhow::Result<()> {
        self.state.set_script(script)
    }

    /// Sets how far ahead of the real time a provider's clock is when it judges tokens.
    pub fn set_clock_offset(&self, provider: Provider, seconds: i64) {
        self.state.set_clock_offset(provider, seconds);
    }

    /// FCM answers 401 to every token issued so far.
    pub fn revoke_oauth_tokens(&self) {
        self.state.fcm.oauth.revoke_all();
    }

    /// Every request that is still kept, oldest first.
    pub fn received(&self) -> Vec<Received> {
        self.page(&Filter::default()).requests
    }

    pub fn received_by(&self, address: &str) -> Vec<Received> {
        self.page(&Filter { address: Some(address.into()), ..Filter::default() }).requests
    }

    pub fn page(&self, filter: &Filter) -> Page {
        self.state.log.lock().page(filter)
    }

    pub fn counters(&self) -> Counters {
        self.state.counters()
    }

    pub fn curve(&self, provider: Provider) -> Curve {
        self.state.desk(provider).tally.lock().curve()
    }

    /// Forgets the requests and counters. The script, clocks and tokens stay.
    pub fn reset(&self) {
        self.state.reset();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            // A panic there has been printed already.
            let _ = thread.join();
        }
    }
}

/// Also gives the address at which this machine reaches the listener.
fn bind(address: SocketAddr) -> anyhow::Result<(TcpListener, SocketAddr)> {
    let listener = TcpListener::bind(address)
        .with_context(|| format!("the sandbox cannot listen on {address}"))?;
    listener.set_nonblocking(true)?;
    let mut reachable = listener.local_addr()?;
    if reachable.ip().is_unspecified() {
        reachable.set_ip(Ipv4Addr::LOCALHOST.into());
    }
    Ok((listener, reachable))
}

/// The six ports after `first`. Where one is taken, or `first` is any port, a free one serves.
fn bind_further(first: SocketAddr) -> anyhow::Result<Vec<(TcpListener, SocketAddr)>> {
    let at = |port| bind(SocketAddr::new(first.ip(), port));
    let next = |step| first.port().checked_add(step).filter(|_| first.port() != 0);
    (1..=6).map(|step| at(next(step).unwrap_or(0)).or_else(|_| at(0))).collect()
}

fn spawn(
    providers: TcpListener,
    control: TcpListener,
    tls: Tls,
    state: Arc<State>,
) -> anyhow::Result<(oneshot::Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = oneshot::channel();
    let (report, started) = std::sync::mpsc::channel();
    // The runtime is made and dropped on its own thread, since dropping one inside a caller's runtime panics.
    let thread = thread::Builder::new().name("sandbox".into()).spawn(move || {
        let serve = async {
            let (providers, control) =
                (providers.try_into()?, tokio::net::TcpListener::from_std(control)?);
            tokio::spawn(axum::serve(control, control::router(state.clone())).into_future());
            tokio::spawn(http2::serve(providers, tls, state));
            let _ = report.send(Ok(()));
            let _ = stopped.await;
            Ok(())
        };
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let _ = report.send(runtime.and_then(|runtime| runtime.block_on(serve)));
    })?;
    started.recv()?.context("cannot start the sandbox")?;
    Ok((stop, thread))
}
