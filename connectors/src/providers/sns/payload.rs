//! Each platform's own payload, wrapped as SNS takes it.

use std::cell::OnceCell;

use aws_sdk_sns::operation::publish::{PublishInput, builders::PublishInputBuilder};
use bellwire_schemas::{Fault, Millis};
use http::HeaderMap;
use serde_json::Value;

use super::form::{Form, with_attribute};
use crate::providers::{Addressee, apns, fcm, wns};

/// The platform's header, and the attribute by which SNS is told to send it.
const APNS_HEADERS: [(&str, &str); 3] = [
    ("apns-push-type", "AWS.SNS.MOBILE.APNS.PUSH_TYPE"),
    ("apns-priority", "AWS.SNS.MOBILE.APNS.PRIORITY"),
    ("apns-collapse-id", "AWS.SNS.MOBILE.APNS.COLLAPSE_ID"),
];
const WNS_HEADERS: [(&str, &str); 4] = [
    ("x-wns-type", "AWS.SNS.MOBILE.WNS.Type"),
    ("x-wns-cache-policy", "AWS.SNS.MOBILE.WNS.CachePolicy"),
    ("x-wns-tag", "AWS.SNS.MOBILE.WNS.Tag"),
    ("x-wns-group", "AWS.SNS.MOBILE.WNS.Group"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Platform {
    Apns,
    ApnsSandbox,
    Fcm,
    Wns,
}

impl Platform {
    const ALL: [Self; 4] = [Self::Apns, Self::ApnsSandbox, Self::Fcm, Self::Wns];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|platform| platform.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Apns => "APNS",
            Self::ApnsSandbox => "APNS_SANDBOX",
            Self::Fcm => "GCM",
            Self::Wns => "WNS",
        }
    }

    /// SNS insists on a `default`, which it never uses when the platform has its own.
    fn wrap(self, payload: &[u8]) -> PublishInputBuilder {
        let payload = Value::from(String::from_utf8_lossy(payload));
        let message = format!(r#"{{"default":"-","{}":{payload}}}"#, self.name());
        PublishInput::builder().message_structure("json").message(message)
    }
}

/// A platform's payload is built when the first recipient needs it, so content that one platform
/// refuses still reaches the others.
#[derive(Default)]
pub struct Push([OnceCell<Result<Built, Fault>>; Platform::ALL.len()]);

enum Built {
    Whole(Form),
    /// It has the remaining lifetime inside.
    Fcm(fcm::Template),
}

impl Push {
    pub fn fill(&self, platform: Platform, to: &Addressee, now: Millis) -> Result<Form, Fault> {
        let built = self.0[platform as usize].get_or_init(|| Built::new(platform, to));
        let mut form = match built.as_ref().map_err(Fault::clone)? {
            Built::Whole(form) => form.to("TargetArn", to.address()),
            Built::Fcm(template) => {
                let request = template.fill_without_target(now);
                let request = [br#"{"fcmV1Message":"#, &*request, b"}"].concat();
                Form::of(&platform.wrap(&request)).to("TargetArn", to.address())
            }
        };
        let ttl = ["AWS.SNS.MOBILE.", platform.name(), ".TTL"].concat();
        form.add_attribute(&ttl, &to.seconds_left(now).to_string());
        Ok(form)
    }
}

impl Built {
    fn new(platform: Platform, to: &Addressee) -> Result<Self, Fault> {
        let whole = |body: &[u8], headers: HeaderMap, passed_on: &[(&str, &str)]| {
            let given = passed_on
                .iter()
                .filter_map(|(header, name)| Some((name, headers.get(*header)?.to_str().ok()?)));
            let add = |input, (name, text): (&&str, _)| with_attribute(input, name, text);
            Self::Whole(Form::of(&given.fold(platform.wrap(body), add)))
        };
        Ok(match platform {
            Platform::Apns | Platform::ApnsSandbox => {
                let notification = apns::Notification::new(to.message, None)?;
                whole(&notification.body, notification.headers(), &APNS_HEADERS)
            }
            Platform::Wns => {
                let notification = wns::Notification::new(to.message)?;
                whole(&notification.body, notification.headers(0), &WNS_HEADERS)
            }
            Platform::Fcm => Self::Fcm(fcm::Template::new(to.message)?),
        })
    }
}
