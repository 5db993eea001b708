//! Audiences as CSV, with a different user and address in each row.

use std::{io::Write, ops::Range};

use anyhow::Result;
use bellwire_sandbox::{Provider, Sandbox};

use crate::load;

/// Stands for the person in an address that the sandbox shapes.
const NAME: &str = "PERSON";
const FIRST_NAMES: [&str; 5] = ["An", "Zoe", "Minh", "Olu", "Seo-yeon"];

#[derive(Clone, Copy)]
pub struct Audience {
    /// People are dealt out to these in turn.
    pub providers: &'static [Provider],
    /// Adds a first name and a time zone.
    pub personalised: bool,
}

/// Also the name of its column.
pub fn channel(provider: Provider) -> &'static str {
    match provider {
        Provider::Apns => "apns",
        Provider::Fcm => "fcm",
        Provider::Sns | Provider::Sqs => "sns",
        Provider::Wns => "wns",
        Provider::Smtp => "email",
        Provider::Twilio | Provider::Webhook => "sms",
        Provider::Webpush => "webpush",
    }
}

pub fn phone(person: u64) -> String {
    format!("+849{person:08}")
}

impl Audience {
    pub fn write(self, sandbox: &Sandbox, people: Range<u64>, to: impl Write) -> Result<()> {
        let arn = sandbox.sns().endpoint_arn("WNS", NAME);
        let uri = sandbox.wns().channel_uri(NAME);
        // One pair of keys serves all, since the sender's work is the same for any.
        let subscription = serde_json::to_string(&sandbox.webpush_subscription(NAME))?;
        // The sandbox refuses a name that starts with `dead`, as a random one might.
        let fill = |shape: &str, name: String| shape.replace(NAME, &format!("a{}", &name[1..]));
        let address = |provider, person| match provider {
            Provider::Apns | Provider::Fcm => load::token(provider, person),
            Provider::Sns | Provider::Sqs => fill(&arn, load::id(person)),
            Provider::Wns => fill(&uri, load::token(Provider::Apns, person)),
            Provider::Webpush => fill(&subscription, load::token(Provider::Apns, person)),
            Provider::Smtp => format!("user-{person}@example.org"),
            Provider::Twilio | Provider::Webhook => phone(person),
        };

        let mut csv = csv::WriterBuilder::new().buffer_capacity(1 << 20).from_writer(to);
        let extras = if self.personalised { 2 } else { 0 };
        csv.write_field("user")?;
        self.providers.iter().try_for_each(|&it| csv.write_field(channel(it)))?;
        csv.write_record(&["first_name", "time_zone"][..extras])?;
        for (person, &theirs) in people.zip(self.providers.iter().cycle()) {
            csv.write_field(format!("user-{person}"))?;
            let address = address(theirs, person);
            for &provider in self.providers {
                csv.write_field(if provider == theirs { &address } else { "" })?;
            }
            let first_name = FIRST_NAMES[person as usize % FIRST_NAMES.len()];
            csv.write_record(&[first_name, "Europe/London"][..extras])?;
        }
        Ok(csv.flush()?)
    }
}
