//! What a client needs to use each stand-in, and the same as tables for `bellwire.toml`.

use std::{
    net::SocketAddr,
    path::{Path, PathBuf},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use toml::Value;

use crate::{Provider, credentials::Folder};

pub(crate) const AWS_REGION: &str = "us-east-1";
pub(crate) const AWS_ACCOUNT_ID: &str = "123456789012";
/// Each names a topic, and the queue that is subscribed to it.
pub(crate) const PUSH_EVENTS: &str = "push-events";
pub(crate) const MAIL_EVENTS: &str = "mail-events";

#[derive(Clone, Debug)]
pub struct ApnsAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    pub key_file: PathBuf,
    pub key_id: &'static str,
    pub team_id: &'static str,
    pub topic: &'static str,
    /// A PKCS #12 file, for certificate authentication.
    pub certificate_file: PathBuf,
    pub certificate_password: &'static str,
}

#[derive(Clone, Debug)]
pub struct FcmAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    /// The service account.
    pub key_file: PathBuf,
    pub project_id: &'static str,
    pub token_uri: String,
}

/// SQS has the same endpoint and credentials.
#[derive(Clone, Debug)]
pub struct SnsAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    pub region: &'static str,
    pub access_key_id: &'static str,
    pub secret_access_key: String,
    /// Where delivery failures are published.
    pub topic_arn: String,
    pub queue_url: String,
    /// The certificate that signs envelopes.
    pub signing_cert_url: String,
}

#[derive(Clone, Debug)]
pub struct WnsAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    /// The classic flow's package SID.
    pub client_id: &'static str,
    /// For both flows.
    pub client_secret: String,
    pub token_endpoint: String,
    pub app_sdk_client_id: &'static str,
    pub tenant: &'static str,
    pub app_sdk_token_endpoint: String,
}

#[derive(Clone, Debug)]
pub struct SmtpAccount {
    /// In lettre's form, with the user name and password.
    pub url: String,
    pub address: SocketAddr,
    pub ca_file: PathBuf,
    pub username: &'static str,
    pub password: String,
    pub from: &'static str,
    /// Where SES's events are published.
    pub topic_arn: String,
    pub queue_url: String,
}

#[derive(Clone, Debug)]
pub struct TwilioAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    pub account_sid: &'static str,
    pub auth_token: String,
    pub from: &'static str,
    pub messaging_service_sid: &'static str,
}

#[derive(Clone, Debug)]
pub struct WebpushAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    /// The VAPID key, to which every subscription is restricted.
    pub key_file: PathBuf,
    pub subject: &'static str,
}

#[derive(Clone, Debug)]
pub struct WebhookAccount {
    pub endpoint: String,
    pub ca_file: PathBuf,
    /// `whsec_`, then the key in base64.
    pub secret: String,
}

/// The accounts of the providers that have a port each.
pub(crate) struct Accounts {
    pub sns: SnsAccount,
    pub wns: WnsAccount,
    pub smtp: SmtpAccount,
    pub twilio: TwilioAccount,
    pub webpush: WebpushAccount,
    pub webhook: WebhookAccount,
}

pub(crate) fn topic_arn(name: &str) -> String {
    format!("arn:aws:sns:{AWS_REGION}:{AWS_ACCOUNT_ID}:{name}")
}

impl Accounts {
    /// The order of their ports.
    pub const PROVIDERS: [Provider; 6] = [
        Provider::Sns,
        Provider::Wns,
        Provider::Smtp,
        Provider::Twilio,
        Provider::Webpush,
        Provider::Webhook,
    ];

    pub fn new(folder: &Folder, addresses: [SocketAddr; 6]) -> anyhow::Result<Self> {
        let [sns, wns, smtp, twilio, webpush, webhook] = addresses;
        let queue_url = |name| format!("https://{sns}/{AWS_ACCOUNT_ID}/{name}");
        let secret = |purpose| folder.secret(purpose).map(hex::encode);
        let tenant = "5a4db0c5-0000-4000-8000-000000000001";
        let (username, password) = ("sandbox", secret("smtp")?);
        Ok(Self {
            sns: SnsAccount {
                endpoint: format!("https://{sns}"),
                ca_file: folder.ca_file(),
                region: AWS_REGION,
                access_key_id: "SANDBOXACCESSKEY0001",
                secret_access_key: secret("sns")?,
                topic_arn: topic_arn(PUSH_EVENTS),
                queue_url: queue_url(PUSH_EVENTS),
                signing_cert_url: format!(
                    "https://{sns}/SimpleNotificationService-{}.pem",
                    secret("sns certificate")?
                ),
            },
            wns: WnsAccount {
                endpoint: format!("https://{wns}"),
                ca_file: folder.ca_file(),
                client_id: "ms-app://s-1-15-2-1000-2000-3000-4000-5000-6000-7000",
                // These characters break a form that is not encoded.
                client_secret: secret("wns")? + "+/=",
                token_endpoint: format!("https://{wns}/accesstoken.srf"),
                app_sdk_client_id: "5a4db0c5-0000-4000-8000-000000000002",
                tenant,
                app_sdk_token_endpoint: format!("https://{wns}/{tenant}/oauth2/v2.0/token"),
            },
            smtp: SmtpAccount {
                url: format!("smtp://{username}:{password}@{smtp}?tls=required"),
                address: smtp,
                ca_file: folder.ca_file(),
                username,
                password,
                from: "Sandbox <hello@example.com>",
                topic_arn: topic_arn(MAIL_EVENTS),
                queue_url: queue_url(MAIL_EVENTS),
            },
            twilio: TwilioAccount {
                endpoint: format!("https://{twilio}"),
                ca_file: folder.ca_file(),
                account_sid: "AC00000000000000000000000000000001",
                auth_token: secret("twilio")?,
                from: "+15005550006",
                messaging_service_sid: "MG00000000000000000000000000000001",
            },
            webpush: WebpushAccount {
                endpoint: format!("https://{webpush}"),
                ca_file: folder.ca_file(),
                key_file: folder.p256("vapid.pem")?.0,
                subject: "mailto:push@example.com",
            },
            webhook: WebhookAccount {
                endpoint: format!("https://{webhook}/hook"),
                ca_file: folder.ca_file(),
                secret: format!("whsec_{}", BASE64_STANDARD.encode(secret("webhook")?)),
            },
        })
    }

    /// Commented out, since a channel takes one main provider.
    pub fn commented_toml(&self) -> String {
        let tables = [
            "Further providers. Uncomment at most one for each channel.\n".into(),
            self.sns.toml("amazon"),
            self.sns.sms_toml("amazon_texts"),
            self.wns.toml("windows"),
            self.wns.app_sdk_toml("windows_app_sdk"),
            self.smtp.toml("mail"),
            self.twilio.toml("texts"),
            self.webpush.toml("browsers"),
            self.webhook.toml("gateway", "sms"),
        ];
        let comment = |table: String| table.lines().map(|line| format!("# {line}\n")).collect();
        tables.map::<_, String>(comment).join("\n")
    }
}

fn table(name: &str, kind: &str, ca_file: &Path, keys: &[(&str, &str)]) -> String {
    let ca_file = ca_file.to_string_lossy();
    let keys = [&[("kind", kind)], keys, &[("ca_file", &ca_file)]].concat();
    let lines = keys.into_iter().map(|(key, value)| format!("{key} = {}\n", Value::from(value)));
    format!("[providers.{name}]\n{}", lines.collect::<String>())
}

impl ApnsAccount {
    /// A `[providers.NAME]` table, as each account's `toml` is.
    pub fn toml(&self, name: &str) -> String {
        let keys = [
            ("key_file", &*self.key_file.to_string_lossy()),
            ("key_id", self.key_id),
            ("team_id", self.team_id),
            ("topic", self.topic),
            ("endpoint", &self.endpoint),
        ];
        table(name, "apns", &self.ca_file, &keys)
    }
}

impl FcmAccount {
    pub fn toml(&self, name: &str) -> String {
        let keys = [("key_file", &*self.key_file.to_string_lossy()), ("endpoint", &self.endpoint)];
        table(name, "fcm", &self.ca_file, &keys)
    }
}

impl SnsAccount {
    /// For platform endpoints.
    pub fn toml(&self, name: &str) -> String {
        self.table(name, "sns")
    }

    pub fn sms_toml(&self, name: &str) -> String {
        self.table(name, "sms")
    }

    /// `platform` is `APNS`, `APNS_SANDBOX`, `GCM` or `WNS`.
    pub fn endpoint_arn(&self, platform: &str, id: &str) -> String {
        topic_arn(&format!("endpoint/{platform}/sandbox/{id}"))
    }

    fn table(&self, name: &str, channel: &str) -> String {
        let keys = [
            ("channel", channel),
            ("region", self.region),
            ("access_key_id", self.access_key_id),
            ("secret_access_key", &self.secret_access_key),
            ("endpoint", &self.endpoint),
        ];
        table(name, "sns", &self.ca_file, &keys)
    }
}

impl WnsAccount {
    /// For the classic flow.
    pub fn toml(&self, name: &str) -> String {
        self.table(name, &[("client_id", self.client_id), ("token_endpoint", &self.token_endpoint)])
    }

    pub fn app_sdk_toml(&self, name: &str) -> String {
        let flow = [
            ("client_id", self.app_sdk_client_id),
            ("tenant", self.tenant),
            ("token_endpoint", &self.app_sdk_token_endpoint),
        ];
        self.table(name, &flow)
    }

    /// The stand-in records `token` as the address.
    pub fn channel_uri(&self, token: &str) -> String {
        format!("https://sandbox.notify.windows.com/w/?token={token}")
    }

    fn table(&self, name: &str, flow: &[(&str, &str)]) -> String {
        let shared = [("client_secret", &*self.client_secret), ("endpoint", &self.endpoint)];
        table(name, "wns", &self.ca_file, &[flow, &shared].concat())
    }
}

impl SmtpAccount {
    pub fn toml(&self, name: &str) -> String {
        table(name, "smtp", &self.ca_file, &[("url", &self.url), ("from", self.from)])
    }
}

impl TwilioAccount {
    pub fn toml(&self, name: &str) -> String {
        let keys = [
            ("account_sid", self.account_sid),
            ("auth_token", &self.auth_token),
            ("from", self.from),
            ("endpoint", &self.endpoint),
        ];
        table(name, "twilio", &self.ca_file, &keys)
    }
}

impl WebpushAccount {
    pub fn toml(&self, name: &str) -> String {
        let keys = [
            ("key_file", &*self.key_file.to_string_lossy()),
            ("subject", self.subject),
            ("endpoint", &self.endpoint),
        ];
        table(name, "webpush", &self.ca_file, &keys)
    }
}

impl WebhookAccount {
    pub fn toml(&self, name: &str, channel: &str) -> String {
        let keys = [("channel", channel), ("endpoint", &self.endpoint), ("secret", &self.secret)];
        table(name, "webhook", &self.ca_file, &keys)
    }
}
