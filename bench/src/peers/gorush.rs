//! gorush, the push gateway that a team would otherwise pick. It queues in memory and stores nothing.

use std::{
    fmt, fs,
    net::{Ipv4Addr, TcpStream},
    ops::Range,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, bail, ensure};
use bellwire_harness::{Client, Process, wait_for};
use bellwire_sandbox::{ApnsAccount, Behaviour, Provider, Script};
use bellwire_schemas::Content;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::isolation::{self, APNS_HOST, Isolated};
use crate::{
    arrivals::{Arrivals, now},
    cpu::{self, Meter},
    load::{self, Parcel},
    measurement::Measurement,
    plan::Plan,
};

/// Every port is free in the private network.
const PORT: u16 = 8088;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tuning {
    /// In each notification.
    tokens: usize,
    workers: u32,
    concurrent_pushes: u32,
}

const fn tuning(tokens: usize, workers: u32, concurrent_pushes: u32) -> Tuning {
    Tuning { tokens, workers, concurrent_pushes }
}

/// Here a worker has one push in flight.
pub const ONE_TOKEN: &[Tuning] =
    &[tuning(1, 50, 1000), tuning(1, 100, 1000), tuning(1, 300, 1000), tuning(1, 1000, 1000)];
pub const MANY_TOKENS: &[Tuning] =
    &[tuning(500, 2, 100), tuning(500, 8, 300), tuning(500, 8, 1000), tuning(500, 32, 2000)];
/// A slow provider needs more in flight.
pub const MANY_IN_FLIGHT: &[Tuning] =
    &[tuning(500, 8, 2000), tuning(500, 32, 2000), tuning(500, 16, 4000), tuning(500, 32, 8000)];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Work {
    pub count: u64,
    pub latency_ms: u32,
}

impl fmt::Display for Tuning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} workers, {} concurrent pushes", self.workers, self.concurrent_pushes)
    }
}

#[derive(Serialize, Deserialize)]
struct Job {
    binary: PathBuf,
    tuning: Tuning,
    work: Work,
}

/// Tries each, and gives the two fastest, since short runs are noisy. One that fails is passed over.
pub fn sweep(plan: &Plan, tunings: &[Tuning], work: Work) -> Result<Vec<Tuning>> {
    let mut rates = Vec::new();
    for &tuning in tunings {
        let name = format!("gorush sweep, {}-token, {tuning}", tuning.tokens);
        match measure(plan, tuning, work) {
            Ok(measured) => rates.push((measured.announced(&name).rate(), tuning)),
            Err(error) => eprintln!("{name}: {error:#}"),
        }
    }
    ensure!(!rates.is_empty(), "every setting of the sweep failed");
    rates.sort_by(|a, b| b.0.total_cmp(&a.0));
    Ok(rates.into_iter().take(2).map(|(_, tuning)| tuning).collect())
}

pub fn measure(plan: &Plan, tuning: Tuning, work: Work) -> Result<Measurement> {
    let binary = plan.gorush.clone().context("GORUSH is not set")?;
    cpu::await_calm(plan)?;
    isolation::delegate(Job { binary, tuning, work })
}

/// The part of [`measure`] that runs in the private network.
pub fn run_isolated(errand: &str) -> Result<()> {
    let (job, isolated): (Job, _) = isolation::enter(errand)?;
    let (folder, sandbox) = super::sandbox(|options| {
        options.listen.set_port(443);
        options.host_names.push(APNS_HOST.into());
    })?;
    let Work { count, latency_ms } = job.work;
    let slow = Behaviour { latency_ms, ..Behaviour::default() };
    sandbox.set_script(Script::of(Provider::Apns, slow))?;
    let mut process = job.start(&isolated, folder.path(), sandbox.apns())?;
    let client = Client::new(format!("http://127.0.0.1:{PORT}"), None);
    let arrivals = Arrivals { sandbox: &sandbox, provider: Provider::Apns };
    let send = |bodies: &mut [Parcel], total| {
        load::post_all(&client, "/api/push", bodies)?;
        arrivals.await_addresses(total).with_context(|| {
            format!(
                "gorush's first complaint: {}",
                process.stderr().lines().next().unwrap_or("none")
            )
        })
    };
    for primer in load::PRIMERS {
        send(&mut job.encode(primer.clone(), sandbox.apns()), primer.end)?;
    }
    let mut bodies = job.encode(load::measured(count), sandbox.apns());
    let meter = Meter::new([("sender", process.id())])?;
    sandbox.reset();

    let (before, began) = (meter.read()?, now());
    send(&mut bodies, count)?;
    let (cpu, peak_memory) = (meter.read()?.since(&before), Some(process.peak_memory()));
    process.terminate();
    let measured = Measurement { peak_memory, ..arrivals.judge(count, began, cpu)? };
    println!("{}", serde_json::to_string(&measured)?);
    Ok(())
}

impl Job {
    fn start(&self, _: &Isolated, folder: &Path, account: &ApnsAccount) -> Result<Process> {
        // JSON is YAML.
        let config = json!({
            "core": {
                "address": "127.0.0.1",
                "port": PORT.to_string(),
                "worker_num": self.tuning.workers,
                "queue_num": load::measured(self.work.count).end,
                "max_notification": load::PER_CALL,
            },
            "android": {"enabled": false},
            "ios": {
                "enabled": true,
                "production": true,
                "key_path": account.key_file,
                "key_id": account.key_id,
                "team_id": account.team_id,
                "max_concurrent_pushes": self.tuning.concurrent_pushes,
            },
            "log": {"access_level": "error"},
        });
        fs::write(folder.join("gorush.yml"), config.to_string())?;
        let mut command = Command::new(&self.binary);
        command.current_dir(folder).args(["--config", "gorush.yml"]);
        // Variables would override the file.
        command.env_clear().env("SSL_CERT_FILE", &account.ca_file);
        let mut process = Process::spawn(&mut command, &folder.join("gorush"));
        let ended = wait_for("gorush to listen", || match process.exit_status() {
            None => TcpStream::connect((Ipv4Addr::LOCALHOST, PORT)).ok().map(|_| None),
            ended => Some(ended),
        });
        match ended {
            None => Ok(process),
            Some(status) => bail!("gorush ended with {status}: {}", process.stderr()),
        }
    }

    fn encode(&self, people: Range<u64>, account: &ApnsAccount) -> Vec<Parcel> {
        let notification = |people: Range<u64>| {
            let Content { title, body, data, .. } = if self.tuning.tokens == 1 {
                load::content(people.start)
            } else {
                let [title, body] = load::sale("friend").map(Some);
                Content { title, body, ..Content::default() }
            };
            let tokens: Vec<_> = people.map(|it| load::token(Provider::Apns, it)).collect();
            json!({
                "platform": 1, "topic": account.topic, "tokens": tokens,
                "title": title, "message": body, "data": data,
            })
        };
        let body = |call| {
            let all: Vec<_> = load::in_runs(call, self.tuning.tokens).map(notification).collect();
            Parcel::new(json!({"notifications": all}).to_string().into())
        };
        load::in_runs(people, load::PER_CALL).map(body).collect()
    }
}
