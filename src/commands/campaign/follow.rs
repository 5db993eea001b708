//! The commands that wait for a campaign to get somewhere.

use std::{process::ExitCode, time::Duration};

use anyhow::{Result, ensure};
use bellwire_schemas::{
    Span,
    campaign::{CampaignState, CampaignView},
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{Remote, report};
use crate::{client::Problem, output::Output};

const POLL: Duration = Duration::from_millis(100);
/// A server that restarts meanwhile does not end the wait.
const OUTAGE_BORNE: Duration = Duration::from_secs(60);
/// Where there is no terminal to redraw, as in a CI log.
const LINE_EVERY: Duration = Duration::from_secs(5);
const NOT_SENT: u8 = 3;
const TIMED_OUT: u8 = 4;

pub async fn arm(
    remote: &Remote,
    details: Value,
    timeout: Span,
    output: &Output,
) -> Result<ExitCode> {
    // Looking a large audience's contacts up again takes minutes.
    let armed = remote.client.read_slowly(remote.order("arm", details)?).await?;
    let is_waiting = |view: &CampaignView| !view.not_ready.is_empty();
    let line = |view: &CampaignView| format!("waiting: {}", view.not_ready.join("; "));
    let view = follow(remote, armed, Some(timeout), is_waiting, line, output).await?;
    output.show(&view, report::after_order(&view))?;
    ensure!(
        !matches!(view.state, CampaignState::Staged | CampaignState::Cancelled),
        "somebody disarmed or cancelled it meanwhile"
    );
    Ok(if is_waiting(&view) { TIMED_OUT.into() } else { ExitCode::SUCCESS })
}

pub async fn wait(remote: &Remote, timeout: Option<Span>, output: &Output) -> Result<ExitCode> {
    let view = to_the_end(remote, remote.view().await?, timeout, output).await?;
    output.show(&view, report::in_full(&view))?;
    Ok(match view.state {
        _ if !view.finished => TIMED_OUT.into(),
        CampaignState::Done => ExitCode::SUCCESS,
        _ => NOT_SENT.into(),
    })
}

pub async fn to_the_end(
    remote: &Remote,
    view: CampaignView,
    timeout: Option<Span>,
    output: &Output,
) -> Result<CampaignView> {
    follow(remote, view, timeout, |view| !view.finished, report::live, output).await
}

/// Gives the last view, which after a timeout is still waiting.
async fn follow(
    remote: &Remote,
    mut view: CampaignView,
    timeout: Option<Span>,
    is_waiting: impl Fn(&CampaignView) -> bool,
    line: impl Fn(&CampaignView) -> String,
    output: &Output,
) -> Result<CampaignView> {
    let bar = output.progress("{spinner} {wide_msg}")?;
    let (began, mut heard, mut said) = (Instant::now(), Instant::now(), Instant::now());
    while is_waiting(&view) && timeout.is_none_or(|timeout| began.elapsed() < timeout.0) {
        bar.set_message(crate::output::printable(&line(&view)).trim_end().to_owned());
        if bar.is_hidden() && said.elapsed() > LINE_EVERY {
            output.say(&line(&view))?;
            said = Instant::now();
        }
        sleep(POLL).await;
        match remote.view().await {
            Ok(now) => (view, heard) = (now, Instant::now()),
            Err(error) => {
                let refused = |problem: &Problem| problem.status.is_client_error();
                if error.downcast_ref().is_some_and(refused) || heard.elapsed() > OUTAGE_BORNE {
                    return Err(error);
                }
            }
        }
    }
    Ok(view)
}
