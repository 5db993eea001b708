use std::{path::PathBuf, process::ExitCode};

use anyhow::Result;
use bellwire_schemas::{
    ChannelChoice, Content, Name, Share, Span,
    campaign::{CampaignSpec, LocalTime},
};

use super::{Named, PaceFlags, report, upload};
use crate::{
    commands::{
        people::People,
        vars::{Vars, pair, read_json},
    },
    output::Output,
};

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
    /// A template to word it with, in place of --title and --body
    #[arg(long)]
    template: Option<Name>,
    #[command(flatten)]
    vars: Vars,
    /// Once fired, send at this time on each person's own clock, such as 2030-01-31T09:00
    #[arg(long, value_name = "TIME", requires = "default_zone")]
    local_time: Option<jiff::civil::DateTime>,
    /// For --local-time, the zone of people who have none, such as Asia/Seoul
    #[arg(long, value_name = "ZONE", requires = "local_time")]
    default_zone: Option<Name>,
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
    /// The part of the audience whose apps can report, such as 0.01 [default: the category's]
    #[arg(long, value_name = "SHARE")]
    track: Option<Share>,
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

impl Message {
    fn read(self) -> Result<Content> {
        let mut content: Content = self.content.map(read_json).transpose()?.unwrap_or_default();
        (content.title, content.body) = (self.title.or(content.title), self.body.or(content.body));
        content.data.extend(self.data);
        Ok(content)
    }
}

impl Create {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let remote = self.named.open()?;
        let spec = CampaignSpec {
            local_time: self
                .local_time
                .zip(self.default_zone)
                .map(|(at, default_zone)| LocalTime { at, default_zone }),
            template: self.template,
            vars: self.vars.read()?,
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
            track: self.track,
        };
        let people = self.people;
        let view = upload::stage(&remote, &spec, || people.open(), output).await?;
        output.show(&view, report::in_full(&view))?;
        Ok(ExitCode::SUCCESS)
    }
}
