use std::process::ExitCode;

use anyhow::{Context, Result};
use bellwire_schemas::operations::{self, Scope};
use reqwest::Method;

use crate::{
    client::{Connection, Signature},
    output::Output,
};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("scope"))]
pub struct Pause {
    /// By its name in the configuration
    #[arg(long, group = "scope")]
    provider: Option<String>,
    /// Such as sms, or push for all devices
    #[arg(long, group = "scope")]
    channel: Option<String>,
    /// urgent, normal or bulk
    #[arg(long, group = "scope")]
    lane: Option<String>,
    /// Its requests and its campaigns
    #[arg(long, group = "scope")]
    service: Option<String>,
    #[command(flatten)]
    signature: Signature,
    #[command(flatten)]
    connection: Connection,
}

impl Pause {
    fn named(&self) -> Option<(&str, &str)> {
        let flags = [&self.provider, &self.channel, &self.lane, &self.service];
        let mut all = ["provider", "channel", "lane", "service"].into_iter().zip(flags);
        all.find_map(|(kind, name)| Some((kind, name.as_deref()?)))
    }

    async fn call(&self, method: Method, path: &[&str]) -> Result<Vec<operations::Pause>> {
        let client = self.connection.open()?;
        client.read(client.request(method, path)?.query(&self.signature)).await
    }

    pub async fn pause(self, output: &Output) -> Result<ExitCode> {
        let pauses = match self.named() {
            Some((kind, name)) => self.call(Method::PUT, &["pauses", kind, name]).await?,
            None => self.call(Method::GET, &["pauses"]).await?,
        };
        show(&pauses, output)
    }

    pub async fn resume(self, output: &Output) -> Result<ExitCode> {
        let (kind, name) =
            self.named().context("give --provider, --channel, --lane or --service")?;
        let scope = Scope::parse(kind, name).map_err(anyhow::Error::msg)?;
        let before = self.call(Method::GET, &["pauses"]).await?;
        let was_paused = before.iter().any(|pause| pause.scope == scope);
        let left = self.call(Method::DELETE, &["pauses", kind, name]).await?;
        output.say(&format!(
            "{scope} {}",
            if was_paused { "is resumed" } else { "was not paused" }
        ))?;
        show(&left, output)
    }
}

fn show(pauses: &[operations::Pause], output: &Output) -> Result<ExitCode> {
    let lines =
        pauses.iter().map(|it| format!("{} is paused, by {} at {}", it.scope, it.by, it.at));
    output.show(&pauses, lines.chain(pauses.is_empty().then(|| "nothing is paused".into())))?;
    Ok(ExitCode::SUCCESS)
}
