use std::{fs::File, io::Read, path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use bellwire_processors::LARGEST_REQUEST;
use bellwire_schemas::{ChannelChoice, Content, Name, Span, campaign::CampaignSpec, json};

use super::{Named, PaceFlags, report, upload};
use crate::{commands::people::People, output::Output, text};

/// Stage an audience for a message. Nothing is sent until `campaign fire`
#[derive(clap::Args)]
pub struct Create {
    #[command(flatten)]
    named: Named,
    /// Who sends it. A service's key implies it
    #[arg(long)]
    service: Option<Name>,
    /// Decides the lane, the channels and which opt-outs apply
    #[arg(long)]
    category: Name,
    #[command(flatten)]
    message: Message,
    #[command(flatten)]
    people: People,
    #[command(flatten)]
    pace: PaceFlags,
    /// Some of the category's channels, in the order to try, such as push,email
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    channels: Vec<ChannelChoice>,
    /// Send as this app, and to no other app's devices
    #[arg(long)]
    app: Option<Name>,
    /// Its lifetime, counted from the fire [default: the category's]
    #[arg(long, value_name = "SPAN")]
    ttl: Option<Span>,
    /// Told of arming, of a scheduled start that is near, of the start and of the end
    #[arg(long, value_name = "URL")]
    webhook: Option<String>,
    /// How long before a scheduled start the webhook is told and workers get ready [default: 5m]
    #[arg(long, value_name = "SPAN")]
    notice: Option<Span>,
    /// Sending slows while this answers slowly, and waits while it fails
    #[arg(long, value_name = "URL")]
    health_url: Option<String>,
}

#[derive(clap::Args)]
struct Message {
    /// The message's title
    #[arg(long, allow_hyphen_values = true)]
    title: Option<String>,
    /// The message's text
    #[arg(long, allow_hyphen_values = true)]
    body: Option<String>,
    /// For the app to read; may be repeated
    #[arg(long, value_name = "KEY=VALUE", value_parser = pair)]
    data: Vec<(String, String)>,
    /// A request's `content` as JSON, which --title, --body and --data override
    #[arg(long, value_name = "FILE")]
    content: Option<PathBuf>,
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let pair = text.split_once('=').filter(|(key, _)| !key.is_empty());
    pair.map(|(key, value)| (key.into(), value.into())).ok_or("expected KEY=VALUE")
}

impl Message {
    fn read(self) -> Result<Content> {
        let from_file = self.content.map(|path| {
            let read = || {
                let (file, mut bytes) = (text::decode(File::open(&path)?), Vec::new());
                let length = file.take(LARGEST_REQUEST as u64 + 1).read_to_end(&mut bytes)?;
                bellwire_topology::check_size(length)?;
                anyhow::Ok(json::read::<Content>(&bytes)?)
            };
            read().with_context(|| path.display().to_string())
        });
        let mut content = from_file.transpose()?.unwrap_or_default();
        (content.title, content.body) = (self.title.or(content.title), self.body.or(content.body));
        content.data.extend(self.data);
        Ok(content)
    }
}

impl Create {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let remote = self.named.open()?;
        let spec = CampaignSpec {
            local_time: None,
            service: self.service.unwrap_or_default(),
            category: self.category,
            content: self.message.read()?,
            channels: self.channels,
            app: self.app,
            ttl: self.ttl,
            pace: self.pace.into(),
            webhook: self.webhook,
            notice: self.notice,
            health_url: self.health_url,
        };
        let people = self.people;
        let view = upload::stage(&remote, &spec, || people.open(), output).await?;
        output.show(&view, report::in_full(&view))?;
        Ok(ExitCode::SUCCESS)
    }
}
