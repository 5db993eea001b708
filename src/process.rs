//! What belongs to the process as a whole: logs, panics, limits and signals.

use std::{
    env,
    io::{self, IsTerminal},
    panic,
};

use anyhow::{Context, Result};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

const DEFAULT_LOG: &str = "warn,bellwire=info";

pub fn prepare(json_logs: bool) -> Result<()> {
    // A stage that dies must take its process with it, so that its partitions move on.
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        print(panic);
        std::process::abort();
    }));

    // Each partition has files, and each caller a socket. A refusal leaves the usual limit.
    let limit = getrlimit(Resource::Nofile);
    let _ = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit });

    start_logs(json_logs)
}

fn start_logs(json: bool) -> Result<()> {
    let chosen = ["BELLWIRE_LOG", "RUST_LOG"]
        .into_iter()
        .find_map(|name| Some((name, env::var(name).ok().filter(|text| !text.is_empty())?)));
    let filter = match chosen {
        Some((name, text)) => EnvFilter::try_new(text).context(name)?,
        None => EnvFilter::new(DEFAULT_LOG),
    };
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal() && env::var_os("NO_COLOR").is_none())
        // Reporting that standard error is closed would panic.
        .log_internal_errors(false);
    match json {
        true => logs.json().init(),
        false => logs.init(),
    }
    Ok(())
}

/// Cancelled by the first SIGTERM or SIGINT. Later ones are ignored, since stopping is bounded.
pub fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
