//! `bellwire campaign`.

mod create;
pub mod example;
mod export;
mod follow;
mod report;
mod trial;
mod upload;

use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{
    Millis, Rate, Span,
    campaign::{CampaignView, Pace},
};
use reqwest::{Method, RequestBuilder};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    client::{Client, Connection, Signature},
    output::Output,
};

/// Send one message to a large audience: stage it, fire it once, and steer it
#[derive(clap::Subcommand)]
pub enum Campaign {
    Create(Box<create::Create>),
    Test(trial::Test),
    /// Have the workers get ready, and wait until they are. Exits with 4 if time ran out
    Arm {
        #[command(flatten)]
        named: Named,
        /// Refuse if the pace or a quota makes sending take longer than this
        #[arg(long, value_name = "SPAN")]
        within: Option<Span>,
        /// Arm even so
        #[arg(long, requires = "within")]
        force: bool,
        /// Look contacts up again, however new the audience is
        #[arg(long)]
        refresh: bool,
        /// How long to wait for the workers
        #[arg(long, value_name = "SPAN", default_value = "60s")]
        timeout: Span,
    },
    /// Undo arming, and call off a scheduled start
    Disarm(Named),
    /// Start sending. However often this is run, the campaign is sent once
    Fire {
        #[command(flatten)]
        named: Named,
        /// Start at this RFC 3339 time instead of now
        #[arg(long, value_name = "TIME")]
        at: Option<Millis>,
    },
    /// Hold it where it is. Its lifetime runs on
    Pause(Named),
    /// Go on after a pause
    Resume(Named),
    /// Stop it for good
    Cancel(Named),
    /// Change the pace, also while it is sending
    #[command(mut_group("pace", |group| group.required(true)))]
    Pace {
        #[command(flatten)]
        named: Named,
        #[command(flatten)]
        pace: PaceFlags,
    },
    /// Print its state and counts
    Show(Named),
    /// Follow it to its end. Exits with 3 if it was cancelled or expired, and 4 if time ran out
    Wait {
        #[command(flatten)]
        named: Named,
        /// Give up after this long [default: never]
        #[arg(long, value_name = "SPAN")]
        timeout: Option<Span>,
    },
    /// List campaigns, newest first
    List {
        /// Only this service's
        #[arg(long)]
        service: Option<String>,
        #[command(flatten)]
        connection: Connection,
    },
    Export(export::Export),
    /// Delete it and its audience, and free its name
    Delete(Named),
}

#[derive(clap::Args)]
pub struct Named {
    /// The campaign's name
    name: String,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
#[group(id = "pace")]
pub struct PaceFlags {
    /// Sends, such as 5000/s, or max. A new campaign has its category's pace, or else 1000/s
    #[arg(long, conflicts_with = "over")]
    rate: Option<Rate>,
    /// Spread the sends over this long, such as 1h
    #[arg(long, value_name = "SPAN")]
    over: Option<Span>,
    /// Rise to the pace over this long, at the start and after each pause
    #[arg(long, value_name = "SPAN")]
    ramp: Option<Span>,
}

impl From<PaceFlags> for Pace {
    fn from(PaceFlags { rate, over, ramp }: PaceFlags) -> Self {
        Self { rate, over, ramp }
    }
}

/// One campaign on the server.
pub struct Remote {
    client: Client,
    name: String,
    by: Option<String>,
}

impl Named {
    fn open(self) -> Result<Remote> {
        Ok(Remote { client: self.connection.open()?, name: self.name, by: self.signature.by })
    }
}

impl Remote {
    fn request(&self, method: Method, verb: Option<&str>) -> Result<RequestBuilder> {
        let path: Vec<_> = ["campaigns", &self.name].into_iter().chain(verb).collect();
        self.client.request(method, &path)
    }

    async fn view(&self) -> Result<CampaignView> {
        self.client.read(self.request(Method::GET, None)?).await
    }

    fn order(&self, verb: &str, mut details: Value) -> Result<RequestBuilder> {
        details["by"] = json!(self.by);
        Ok(self.request(Method::POST, Some(verb))?.json(&details))
    }
}

impl Campaign {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let (named, verb, details) = match self {
            Self::Create(command) => return command.run(output).await,
            Self::Test(command) => return command.run(output).await,
            Self::Export(command) => return command.run(output).await,
            Self::Arm { named, within, force, refresh, timeout } => {
                let details = json!({ "within": within, "force": force, "refresh": refresh });
                return follow::arm(&named.open()?, details, timeout, output).await;
            }
            Self::Wait { named, timeout } => {
                return follow::wait(&named.open()?, timeout, output).await;
            }
            Self::Show(named) => return show(&named.open()?, output).await,
            Self::List { service, connection } => {
                return list(&connection.open()?, service, output).await;
            }
            Self::Delete(named) => return delete(&named.open()?, output).await,
            Self::Disarm(named) => (named, "disarm", json!({})),
            Self::Fire { named, at } => (named, "fire", json!({ "at": at })),
            Self::Pause(named) => (named, "pause", json!({})),
            Self::Resume(named) => (named, "resume", json!({})),
            Self::Cancel(named) => (named, "cancel", json!({})),
            Self::Pace { named, pace } => (named, "pace", json!(Pace::from(pace))),
        };
        let remote = named.open()?;
        let view: CampaignView = remote.client.read(remote.order(verb, details)?).await?;
        output.show(&view, report::after_order(&view))?;
        Ok(ExitCode::SUCCESS)
    }
}

async fn show(remote: &Remote, output: &Output) -> Result<ExitCode> {
    let view = remote.view().await?;
    output.show(&view, report::in_full(&view))?;
    Ok(ExitCode::SUCCESS)
}

async fn list(client: &Client, service: Option<String>, output: &Output) -> Result<ExitCode> {
    #[derive(Deserialize)]
    struct List {
        campaigns: Vec<CampaignView>,
    }
    let request = client.request(Method::GET, &["campaigns"])?.query(&[("service", service)]);
    let List { campaigns } = client.read(request).await?;
    if campaigns.is_empty() {
        output.say("there are no campaigns")?;
    }
    for view in &campaigns {
        let line = format!("{}  {}", view.created_at, report::summary(view));
        output.show(view, [line])?;
    }
    Ok(ExitCode::SUCCESS)
}

async fn delete(remote: &Remote, output: &Output) -> Result<ExitCode> {
    let Remote { client, name, by } = remote;
    client.call(remote.request(Method::DELETE, None)?.query(&[("by", by)])).await?;
    output.show(&json!({ "deleted": name }), [format!("{name} is deleted")])?;
    Ok(ExitCode::SUCCESS)
}
