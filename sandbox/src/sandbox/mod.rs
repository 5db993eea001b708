//! Starts the stand-ins, and is the handle that scripts and questions them.

mod callbacks;

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    path::PathBuf,
    sync::Arc,
};

use anyhow::Context;

use crate::{
    ApnsAccount, Counters, Curve, FcmAccount, Filter, Page, Provider, Received, Script,
    SmtpAccount, SnsAccount, Subscription, Tokens, TwilioAccount, WebhookAccount, WebpushAccount,
    WnsAccount,
    accounts::Accounts,
    amazon::{Sns, Sqs},
    credentials::Folder,
    server::{Ports, Server},
    smtp::Smtp,
    state::{StandIns, State},
    twilio::Twilio,
    webhook::Webhook,
    webpush::Webpush,
    wns::Wns,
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
    server: Server,
}

impl Sandbox {
    pub fn start(options: Options) -> anyhow::Result<Self> {
        let ports = Ports::bind(options.listen, options.control)?;
        let (address, control) = (ports.push.address, ports.control.address);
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
        let addresses = std::array::from_fn(|index| ports.further[index].address);
        let accounts = Accounts::new(&folder, addresses).with_context(in_folder)?;
        let providers_toml = [apns.toml("ios"), fcm.toml("android")].join("\n");
        let all_tables = format!("{providers_toml}\n{}", accounts.commented_toml());
        folder.write("providers.toml", &all_tables).with_context(in_folder)?;

        let stand_ins = StandIns {
            apns: apns_stand_in,
            fcm: fcm_stand_in,
            sns: Sns::new(accounts.sns.clone(), &folder).with_context(in_folder)?,
            sqs: Sqs::new(accounts.sns.clone()),
            wns: Wns::new(accounts.wns.clone()),
            smtp: Smtp { account: accounts.smtp.clone() },
            twilio: Twilio::new(accounts.twilio.clone()),
            webpush: Webpush::new(&accounts.webpush, &folder, !options.counting_only)
                .with_context(in_folder)?,
            webhook: Webhook::new(&accounts.webhook.secret)?,
        };
        let state = Arc::new(State::new(stand_ins, options.counting_only));
        state.set_script(options.script).context("invalid script")?;
        let server = Server::start(ports, tls, state.clone())?;
        Ok(Self { state, address, control, apns, fcm, accounts, providers_toml, server })
    }

    /// The TLS port of APNs and FCM. Connect through each account's `endpoint`, which tells the providers apart.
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

    /// A browser's subscription. The stand-in records `name` as the address, so it must be fit for a URL's path.
    pub fn webpush_subscription(&self, name: &str) -> Subscription {
        self.state.stand_ins.webpush.subscription(name)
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

    /// FCM and WNS answer 401 to every token issued so far.
    pub fn revoke_oauth_tokens(&self) {
        self.state.revoke_oauth_tokens();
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
