//! The campaign that `dev` plays.

use std::{fs, path::Path, time::Duration};

use anyhow::{Result, ensure};
use bellwire_connectors::audience::{self, Source};
use bellwire_schemas::{Span, Status, campaign::CampaignView};
use serde_json::json;

use super::{Remote, follow, report, upload};
use crate::{client::Client, output::Output};

const SPEC: &str = include_str!("../../../examples/campaign.json");
const AUDIENCE: &str = include_str!("../../../examples/audience.csv");

pub async fn play(
    client: Client,
    folder: &Path,
    patience: Duration,
    output: &Output,
) -> Result<()> {
    let file = folder.join("audience.csv");
    fs::write(&file, AUDIENCE)?;
    let remote = Remote { client, name: "last-day".into(), by: None };
    let open = || audience::open(Source::Path(file), audience::Options::default());
    upload::stage(&remote, &serde_json::from_str(SPEC)?, open, output).await?;
    let fired: CampaignView = remote.client.read(remote.order("fire", json!({}))?).await?;
    let view = follow::to_the_end(&remote, fired, Some(Span(patience)), output).await?;

    output.say("\nA campaign, to a list with a repeat and someone who opted out")?;
    output.show(&view, report::in_full(&view))?;
    let reachable = view.audience.as_ref().map(|report| &report.reachable);
    ensure!(view.finished && view.counts.get(&Status::Accepted) == reachable, "it fell short");
    Ok(())
}
