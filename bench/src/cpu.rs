//! Who spent the machine's CPU time, from `/proc`.

use std::{
    fs,
    net::ToSocketAddrs,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::plan::Plan;

/// CPU time by who spent it.
#[derive(Serialize, Deserialize)]
pub struct Usage(pub Vec<(String, Duration)>);

impl Usage {
    pub fn since(mut self, start: &Self) -> Self {
        for ((_, time), (_, before)) in self.0.iter_mut().zip(&start.0) {
            *time = time.saturating_sub(*before);
        }
        self
    }
}

/// Watches the named processes. It splits this one into `sandbox` and `load`, and calls all that
/// is left `other`.
pub struct Meter {
    processes: Vec<(&'static str, PathBuf)>,
    sandbox: PathBuf,
}

impl Meter {
    /// A sandbox must be running in this process, and only one.
    pub fn new(processes: impl IntoIterator<Item = (&'static str, u32)>) -> Result<Self> {
        let mut threads = threads(std::process::id())?;
        Ok(Self {
            processes: processes.into_iter().map(|(name, id)| (name, folder_of(id))).collect(),
            sandbox: threads
                .find(|(name, _)| name == "sandbox")
                .context("the sandbox's thread is missing")?
                .1,
        })
    }

    pub fn read(&self) -> Result<Usage> {
        let mut parts = Vec::new();
        for (name, folder) in &self.processes {
            parts.push((*name, time_of(folder)?));
        }
        let sandbox = time_of(&self.sandbox)?;
        parts.push(("sandbox", sandbox));
        parts.push(("load", time_of(Path::new("/proc/self"))?.saturating_sub(sandbox)));
        let known = parts.iter().map(|(_, time)| *time).sum();
        parts.push(("other", machine_time()?.saturating_sub(known)));
        Ok(Usage(parts.into_iter().map(|(name, time)| (name.into(), time)).collect()))
    }
}

/// Each one's name and folder.
fn threads(process: u32) -> Result<impl Iterator<Item = (String, PathBuf)>> {
    let tasks = fs::read_dir(folder_of(process).join("task"))?.flatten().map(|task| task.path());
    Ok(tasks
        .filter_map(|task| Some((fs::read_to_string(task.join("comm")).ok()?.trim().into(), task))))
}

/// The time so far of the process's threads that have these names.
pub fn of_threads(process: u32, names: &[&str]) -> Result<Usage> {
    let mut usage: Vec<_> = names.iter().map(|name| (name.to_string(), Duration::ZERO)).collect();
    for (name, folder) in threads(process)? {
        if let Some((_, time)) = usage.iter_mut().find(|(wanted, _)| *wanted == name) {
            // In nanoseconds: some use less than a tick.
            let stat = fs::read_to_string(folder.join("schedstat"))?;
            *time += Duration::from_nanos(stat.split(' ').next().unwrap_or_default().parse()?);
        }
    }
    Ok(Usage(usage))
}

/// Gives the servers some time to finish compacting and deleting what the last run left.
pub fn await_calm(plan: &Plan) -> Result<()> {
    const GLANCE: Duration = Duration::from_millis(500);
    for _ in 0..plan.size(40, 2) {
        let before = machine_time()?;
        thread::sleep(GLANCE);
        if machine_time()?.saturating_sub(before) < GLANCE / 5 {
            return Ok(());
        }
    }
    eprintln!("the machine is busy, so the next figures will be poor");
    Ok(())
}

/// The process that listens at `HOST:PORT`, if it is on loopback and this user may see it.
pub fn listener(address: &str) -> Option<u32> {
    let port = address.to_socket_addrs().ok()?.find(|it| it.ip().is_loopback())?.port();
    let listed = Command::new("ss").args(["-Hltnp", &format!("sport = :{port}")]).output().ok()?;
    str::from_utf8(&listed.stdout).ok()?.split_once("pid=")?.1.split(',').next()?.parse().ok()
}

fn folder_of(process: u32) -> PathBuf {
    format!("/proc/{process}").into()
}

/// Of a process or a thread.
fn time_of(folder: &Path) -> Result<Duration> {
    let stat = fs::read_to_string(folder.join("stat"))
        .with_context(|| format!("reading the CPU time in {}", folder.display()))?;
    // User and system time, counting from the end of the name, which may hold spaces.
    add_ticks(stat.rsplit(')').next().unwrap_or_default(), &[11, 12])
}

fn machine_time() -> Result<Duration> {
    // User, nice, system, and both kinds of interrupt.
    add_ticks(&fs::read_to_string("/proc/stat")?, &[1, 2, 3, 6, 7])
}

fn add_ticks(text: &str, places: &[usize]) -> Result<Duration> {
    let mut ticks = 0;
    for place in places {
        ticks +=
            text.split_whitespace().nth(*place).context("a short stat file")?.parse::<u64>()?;
    }
    Ok(Duration::from_micros(ticks * 1_000_000 / rustix::param::clock_ticks_per_second()))
}
