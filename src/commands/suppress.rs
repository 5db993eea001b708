use std::process::ExitCode;

use anyhow::Result;
use bellwire_schemas::{ChannelChoice, Name, SuppressionRequest};
use reqwest::Method;
use serde_json::json;

use crate::{client::Connection, output::Output};

/// Opt a user or an address out, or back in
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("who").required(true))]
pub struct Suppress {
    /// A user's id
    #[arg(long, group = "who")]
    user: Option<Name>,
    /// An email address, a phone number or a device token
    #[arg(long, group = "who", allow_hyphen_values = true)]
    address: Option<String>,
    /// Only from this category
    #[arg(long)]
    category: Option<Name>,
    /// Only on this channel; push means all devices
    #[arg(long)]
    channel: Option<ChannelChoice>,
    /// Lift the opt-out that has the same category and channel
    #[arg(long)]
    remove: bool,
    /// Where the person made the choice, for the audit trail
    #[arg(long, value_name = "TEXT")]
    source: Option<Name>,
    #[command(flatten)]
    connection: Connection,
}

impl Suppress {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let Self { user, address, category, channel, remove, source, connection } = self;
        let who = user.as_ref().map_or("the address".into(), |user| format!("user {user}"));
        let (what, on) =
            (category.as_deref().unwrap_or("every category"), channel.map(<&str>::from));
        let scope = format!("{what} on {}", on.unwrap_or("every channel"));
        let line = match remove {
            false => format!("{who} is opted out of {scope}; transactional messages still go"),
            true => format!("lifted {who}'s opt-out of {scope}; any other opt-outs remain"),
        };
        let result =
            json!({ "suppressed": !remove, "user": user, "category": category, "channel": on });

        let client = connection.open()?;
        let method = if remove { Method::DELETE } else { Method::POST };
        let body = SuppressionRequest { user, address, category, channel, source };
        client.call(client.request(method, &["suppressions"])?.json(&body)).await?;
        output.show(&result, [line])?;
        Ok(ExitCode::SUCCESS)
    }
}
