//! h2load does nothing but HTTP/2, so its rate shows how much the sandbox can take.

use std::{fs, process::Command, time::Duration};

use anyhow::{Context, Result, ensure};
use bellwire_sandbox::Provider;
use serde_json::json;

use crate::{
    arrivals::{Arrivals, STALL},
    cpu::{self, Meter},
    load,
    measurement::Measurement,
    plan::Plan,
};

pub fn measure(plan: &Plan, count: u64) -> Result<Measurement> {
    let (folder, sandbox) = super::sandbox(|_| {})?;
    let (account, provider, content) = (sandbox.apns(), Provider::Apns, load::content(0));
    let path = |person| format!("/3/device/{}\n", load::token(provider, person));
    fs::write(folder.path().join("paths"), load::measured(count).map(path).collect::<String>())?;
    let alert = json!({"aps": {"alert": {"title": content.title, "body": content.body}}});
    fs::write(folder.path().join("body"), alert.to_string())?;

    let mut command = Command::new("h2load");
    command.current_dir(&folder).args(["-c1", "-m500", "-i", "paths", "-d", "body"]);
    command.args(["-B", &account.endpoint, "-n", &count.to_string()]);
    command.args(["-N", &STALL.as_secs().to_string()]);
    command.args(["-H", &format!("authorization: bearer {}", sandbox.tokens()?.apns)]);
    command.args(["-H", &format!("apns-topic: {}", account.topic), "-H", "apns-push-type: alert"]);

    cpu::await_calm(plan)?;
    let meter = Meter::new([])?;
    let before = meter.read()?;
    let ran = command.output().context("starting h2load, which is in nghttp2-client")?;
    let mut cpu = meter.read()?.since(&before);
    ensure!(ran.status.success(), "h2load failed: {}", String::from_utf8_lossy(&ran.stderr));
    // Its own time is among `other`, and includes reading the list.
    cpu.0.retain(|(name, _)| name == "sandbox");

    let arrivals = Arrivals { sandbox: &sandbox, provider };
    let counters = arrivals.counters();
    let began = Duration::from_micros(counters.first_arrival_us.context("h2load sent nothing")?);
    // It does not retry the streams that it opens before APNs has seen its token.
    arrivals.judge(count.saturating_sub(counters.refused_streams), began, cpu)
}
