use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{Name, To};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Named;
use crate::output::Output;

/// Send its content to a few people, who need not be in its audience
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("who").required(true).multiple(true))]
pub struct Test {
    #[command(flatten)]
    named: Named,
    /// A user in the contact book. This and the other flags may be repeated, each for one person
    #[arg(long, group = "who")]
    user: Vec<String>,
    /// An APNs token
    #[arg(long, group = "who", value_name = "TOKEN")]
    apns: Vec<String>,
    /// An FCM token
    #[arg(long, group = "who", value_name = "TOKEN", allow_hyphen_values = true)]
    fcm: Vec<String>,
    /// An email address
    #[arg(long, group = "who", value_name = "ADDRESS")]
    email: Vec<String>,
    /// A phone number
    #[arg(long, group = "who", value_name = "NUMBER")]
    sms: Vec<String>,
    /// A request's `to` object
    #[arg(long, group = "who", value_name = "JSON", value_parser = person)]
    to: Vec<To>,
    #[command(flatten)]
    vars: crate::commands::vars::Vars,
}

fn person(text: &str) -> Result<To, bellwire_schemas::Rejection> {
    bellwire_schemas::json::read(text.as_bytes())
}

#[derive(Serialize, Deserialize)]
struct Sent {
    service: Name,
    id: Name,
}

impl Test {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let Self { named, user, apns, fcm, email, sms, mut to, vars } = self;
        let nobody = To::default;
        to.extend(user.into_iter().map(|it| To { user: Some(it.into()), ..nobody() }));
        to.extend(apns.into_iter().map(|it| To { apns: vec![it], ..nobody() }));
        to.extend(fcm.into_iter().map(|it| To { fcm: vec![it], ..nobody() }));
        to.extend(email.into_iter().map(|it| To { email: Some(it), ..nobody() }));
        to.extend(sms.into_iter().map(|it| To { sms: Some(it), ..nobody() }));

        let remote = named.open()?;
        let sent: Sent = remote
            .client
            .read(remote.order("test", json!({ "to": to, "vars": vars.read()? }))?)
            .await?;
        let look_up = shlex::try_join(["bellwire", "status", &sent.service, &sent.id])?;
        output.show(&sent, [format!("{} accepted for sending; see `{look_up}`", to.len())])?;
        Ok(ExitCode::SUCCESS)
    }
}
