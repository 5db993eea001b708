//! Follows a long job on the server.

use anyhow::{Context, Result, bail};
use bellwire_schemas::{Name, operations::JobLine};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;

use crate::{client::Client, output::Output};

/// Shows what `progress` makes of each report, and gives the last.
pub async fn follow<T: DeserializeOwned>(
    (client, output): (&Client, &Output),
    request: RequestBuilder,
    progress: impl Fn(&T) -> String,
) -> Result<T> {
    const CUT_SHORT: &str = "the server stopped before the end; it is safe to run this again";
    let mut lines = client.lines(request).await?;
    let bar = output.progress("{spinner} {elapsed} {msg}")?;
    loop {
        let line = lines.next_line().await.context(CUT_SHORT)?.context(CUT_SHORT)?;
        match serde_json::from_str(&line).context("unreadable answer")? {
            JobLine::Running(report) => bar.set_message(progress(&report)),
            JobLine::Done(report) => return Ok(report),
            JobLine::Failed(why) => bail!(why),
        }
    }
}

/// A heading, some of the `count` things under it, and how many are left out.
pub fn section(heading: String, count: u64, named: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> =
        [heading].into_iter().chain(named.map(|it| format!("  {it}"))).collect();
    let shown = lines.len() as u64 - 1;
    lines.extend((1..count).contains(&shown).then(|| format!("  and {} more", count - shown)));
    lines
}

pub fn person(service: &str, id: &str, user: &Option<Name>) -> String {
    format!("{service}/{id}{}", user.as_ref().map(|it| format!(" to {it}")).unwrap_or_default())
}
