//! The providers that have a connection for each request, set up from the sandbox's own tables.

use std::collections::BTreeMap;

use bellwire_connectors::providers::{Kind, ProviderSettings};
use bellwire_sandbox::{Answer, Behaviour, Provider, Received, Rule, Script};
use bellwire_schemas::{Fault, Message, Reason, Verdict};
use serde_json::{Value, json};

use crate::{replies::retry, rig::*};

pub const HTTP1: [Provider; 5] =
    [Provider::Sns, Provider::Wns, Provider::Twilio, Provider::Webpush, Provider::Webhook];

/// Text that would break out of XML, JSON, a form or a header.
pub const AWKWARD: &str = "<a href=\"x\">Đã & 'giao'</a> \\ 100%+1=2";

#[derive(Clone)]
pub struct Account<'a> {
    pub rig: &'a Rig,
    pub provider: Provider,
    table: Value,
}

impl Rig {
    pub fn account(&self, provider: Provider) -> Account<'_> {
        let text = match provider {
            Provider::Sns => self.sandbox.sns().toml("main"),
            Provider::Wns => self.sandbox.wns().toml("main"),
            Provider::Smtp => self.sandbox.smtp().toml("main"),
            Provider::Twilio => self.sandbox.twilio().toml("main"),
            Provider::Webpush => self.sandbox.webpush().toml("main"),
            Provider::Webhook => self.sandbox.webhook().toml("main", "sms"),
            other => panic!("{other:?} has settings of its own in the rig"),
        };
        let table = toml::from_str::<Value>(&text).unwrap()["providers"]["main"].take();
        Account { rig: self, provider, table }
    }

    pub fn accounts(&self) -> impl Iterator<Item = Account<'_>> {
        HTTP1.into_iter().chain([Provider::Smtp]).map(|provider| self.account(provider))
    }
}

impl Account<'_> {
    pub fn with(&self, changes: Value) -> Self {
        let mut changed = self.clone();
        changed.table.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
        changed
    }

    pub fn settings(&self) -> ProviderSettings {
        let mut table = self.table.as_object().unwrap().clone();
        let kind = table.remove("kind").unwrap();
        serde_json::from_value::<Kind>(json!({kind.as_str().unwrap(): table})).unwrap().settings()
    }

    pub fn caller(&self) -> Caller {
        Caller { address: self.address(0), ..self.settings().kind.caller() }
    }

    pub fn address(&self, number: usize) -> String {
        let (sandbox, name) = (&self.rig.sandbox, format!("n{number}"));
        match self.provider {
            Provider::Sns if self.table["channel"] == "sns" => {
                sandbox.sns().endpoint_arn("WNS", &name)
            }
            Provider::Wns => sandbox.wns().channel_uri(&name),
            Provider::Smtp => name + "@example.org",
            Provider::Webpush => json!(sandbox.webpush_subscription(&name)).to_string(),
            _ => format!("+8490{number:07}"),
        }
    }

    pub fn message(&self, content: Value) -> Message {
        to(self.address(0), content)
    }

    pub fn alerts(&self, count: usize) -> Message {
        alerts(1).for_recipients((0..count).map(|it| recipient(self.address(it))).collect())
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.rig.sandbox.set_script(Script::of(self.provider, behaviour)).unwrap();
    }

    pub fn follow(&self, rule: Rule) {
        self.behave(Behaviour::rules([rule]));
    }

    /// Sends to one address, and returns what the sandbox accepted.
    pub async fn arrival(&self, message: &Message) -> Received {
        assert_accepted(&self.caller().send_all(message).await);
        self.rig.last()
    }

    pub async fn assert_verdicts(&self, cases: impl IntoIterator<Item = (Answer, Verdict)>) {
        let mut caller = self.caller();
        for (answer, expected) in cases {
            self.follow(Rule::new(answer.clone()));
            assert_eq!(caller.send_one().await, expected, "{answer:?}");
        }
    }

    /// Each content is refused before any request, for a cause with these words.
    #[track_caller]
    pub fn assert_objections(&self, cases: &[(Value, &str)]) {
        let caller = self.caller();
        for (content, cause) in cases {
            let fault = caller.objection(content.clone());
            assert!(fault.detail.contains(cause), "{cause}: {fault:?}");
        }
    }

    /// Each change stops the provider from opening, with an error that has these words.
    #[track_caller]
    pub fn assert_unopenable(&self, cases: &[(Value, &str)]) {
        for (changes, cause) in cases {
            let error = self.with(changes.clone()).settings().open().err().expect(cause);
            let error = format!("{error:#}");
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }

    pub async fn assert_check_fails(&self, cause: &str) {
        let error = format!("{:#}", self.settings().check().await.expect_err(cause));
        assert!(
            error.contains(cause) && !error.contains("hunter2"),
            "{:?}: {error}",
            self.provider
        );
    }
}

impl Rig {
    pub fn last(&self) -> Received {
        self.sandbox.received().pop().unwrap()
    }
}

pub fn to(address: impl Into<String>, content: Value) -> Message {
    message(content).for_recipients(vec![recipient(address.into())])
}

pub fn form(received: &Received) -> BTreeMap<String, String> {
    url::form_urlencoded::parse(received.body.as_bytes()).into_owned().collect()
}

pub fn status(status: u16) -> Answer {
    Answer { status, ..Answer::default() }
}

/// One case for each status, for providers whose errors have no code.
pub fn statuses(statuses: &[u16], verdict: impl Fn(&str) -> Verdict) -> Vec<(Answer, Verdict)> {
    statuses.iter().map(|it| (status(*it), verdict(&format!("HTTP {it}")))).collect()
}

pub fn unusable(detail: &str) -> Verdict {
    Verdict::Refused(Fault::new(Reason::BadAddress, detail))
}

pub fn server_error(detail: &str) -> Verdict {
    retry(Reason::ProviderError, detail, None)
}

pub fn gone(detail: &str) -> Verdict {
    dead(detail, None)
}

/// For the servers that a test starts.
pub fn http_client() -> reqwest::Client {
    let tls = bellwire_connectors::tls::client_config(None).unwrap();
    reqwest::Client::builder().tls_backend_preconfigured(tls).no_proxy().build().unwrap()
}
