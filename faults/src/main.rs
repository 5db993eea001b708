//! The fault harness. `scripts/faults` runs it, and docs/faults.md says what it proves.

mod brokers;
mod cluster;
mod doors;
mod event;
mod evidence;
mod havoc;
mod judge;
mod load;
mod plant;
mod schedule;
mod witness;

use std::{
    fs,
    path::{Path, PathBuf},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Deployment, Rig};
use bellwire_schemas::{Millis, Span};
use clap::Parser;
use parking_lot::Mutex;

use crate::{
    cluster::Nodes,
    doors::Doors,
    evidence::{Case, Evidence},
    havoc::Havoc,
    judge::{Terms, Verdict, Violation, judge},
    load::Load,
    schedule::{Fault, Kind},
    witness::Witness,
};

/// The load goes on for this long after the last fault should be over.
const TAIL: Duration = Duration::from_secs(3);

/// Breaks things under real Bellwire processes, and judges what the providers received
#[derive(Parser)]
#[command(bin_name = "scripts/faults")]
struct Arguments {
    /// Decides the faults, their order and the mix of the load
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Single events and campaigns' recipients together
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u32).range(1000..=10_000_000))]
    notifications: u32,
    /// How many [default: one of each kind]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..=1000))]
    faults: Option<u16>,
    /// Only these kinds of fault
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    only: Vec<Kind>,
    /// One process on the embedded log, in place of three on Kafka
    #[arg(long)]
    embedded: bool,
    /// Allowed between the last check and the sandbox [default: 250ms, or 3s if --starved]
    #[arg(long)]
    slack: Option<Span>,
    /// Judge nothing that a slow or busy machine could break
    #[arg(long)]
    starved: bool,
    /// Afterwards lose some requests on purpose, and fail unless the judge finds just those
    #[arg(long)]
    plant: bool,
    /// Copy the nodes' and brokers' logs to this folder
    #[arg(long, value_name = "FOLDER")]
    logs: Option<PathBuf>,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let Arguments { seed, notifications, ref only, .. } = arguments;
    let deployment = if arguments.embedded { Deployment::Embedded } else { Deployment::Kafka };
    let kinds = Vec::from_iter(schedule::kinds(deployment));
    if let Some(kind) = only.iter().find(|it| !kinds.contains(it)) {
        anyhow::bail!("--only: {kind:?} is no fault of this deployment");
    }
    let one_each = if only.is_empty() { kinds.len() } else { only.len() };
    let faults =
        schedule::draw(seed, deployment, arguments.faults.map_or(one_each, usize::from), only);

    let binary = std::env::var_os("BELLWIRE_BINARY").context("BELLWIRE_BINARY is not set")?;
    let binary = fs::canonicalize(binary).context("BELLWIRE_BINARY")?;
    let (mut rig, began) = (Rig::new(binary, deployment), Instant::now());
    let _keeper = arguments.logs.as_deref().map(|to| LogKeeper { from: rig.folder().into(), to });
    // Each provider gets half, so this is four times what it needs.
    let quota = (2 * notifications as usize / length(&faults).as_secs() as usize).max(200);
    let servers = cluster::configure(&mut rig, quota);
    let usual_slack = Duration::from_millis(if arguments.starved { 3000 } else { 250 });
    let terms = Terms {
        slack: arguments.slack.map_or(usual_slack, |it| it.0),
        // The throttle lets 30 ms of each provider's quota through in one turn.
        in_hand: 2 * (quota * 30 / 1000 + 1),
        judges_speed: !arguments.starved,
    };

    let (cases, doors) = (Mutex::default(), Doors::new()?);
    let witness = Witness::new(&rig.sandbox, &doors, &cases);
    let mut load = Load::new(&cases, &doors, seed, notifications as usize);
    if let Some(servers) = &servers {
        load.use_kafka(&rig, servers.brokers.client_config());
    }
    let mut havoc = Havoc {
        rig: &rig,
        doors: &doors,
        load: &load,
        witness: &witness,
        nodes: Nodes::start(&rig, &doors),
        servers,
        incidents: Vec::new(),
        resumptions: Vec::new(),
    };

    let mut stuck_after = None;
    with_witness(&witness, || load.during(|| stuck_after = play(&mut havoc, &faults)));
    let hear = |havoc: &Havoc, spared| {
        let mut evidence = gather(havoc, &cases, spared)?;
        evidence.stuck_after = stuck_after.clone();
        // On the embedded log there is no group that could drop a slow process.
        if arguments.starved && !arguments.embedded {
            evidence.incidents.extend(cluster::stumbles(rig.folder()));
        }
        anyhow::Ok(judge(&evidence, terms))
    };
    let verdict = hear(&havoc, 0)?;
    println!(
        "run         seed {seed}, {} faults, {:.0?}, {:?} of slack",
        faults.len(),
        began.elapsed(),
        terms.slack
    );
    print!("{verdict}");
    ensure!(verdict.violations.is_empty(), "a promise was broken");

    if arguments.plant {
        plant::lose_some_requests(&mut havoc)?;
        expect_the_loss(&hear(&havoc, plant::LOST)?)?;
    }
    Ok(())
}

fn length(faults: &[Fault]) -> Duration {
    faults.iter().map(|it| it.expected).sum::<Duration>() + TAIL
}

/// Gives the fault after which sending did not resume, if there is one.
fn play(havoc: &mut Havoc, faults: &[Fault]) -> Option<String> {
    havoc.load.fire_campaigns(&havoc.nodes.oldest().1, length(faults));
    for (index, fault) in faults.iter().enumerate() {
        let name = format!("fault {} of {}, {:?}", index + 1, faults.len(), fault.kind);
        eprintln!("{} {name}", Millis::now());
        havoc.load.spread(fault.expected, length(&faults[index + 1..]));
        if index == faults.len() / 3 {
            havoc.load.cancel_a_campaign();
        }
        if havoc.apply(*fault).is_none() {
            return Some(name);
        }
    }
    havoc.load.hurry_the_other_campaign();
    havoc.load.advance(TAIL);
    None
}

fn with_witness<T>(witness: &Witness, work: impl FnOnce() -> T) -> T {
    let (working, ended) = std::sync::mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            let timed_out = Err(std::sync::mpsc::RecvTimeoutError::Timeout);
            while ended.recv_timeout(Duration::from_secs(1)) == timed_out {
                witness.copy_arrivals();
            }
        });
        let _held_until_the_end = working;
        work()
    })
}

fn gather(havoc: &Havoc, cases: &Mutex<Vec<Case>>, spared: usize) -> Result<Evidence> {
    let Havoc { witness, incidents, resumptions, .. } = havoc;
    eprintln!("{} reading the receipts", Millis::now());
    with_witness(witness, || witness.read_endings(spared))?;
    eprintln!("{} asking the store", Millis::now());
    witness.look_up();
    eprintln!("{} auditing", Millis::now());
    let audit = witness::audit(&havoc.nodes.oldest().1)?;
    let strangers = witness.copy_arrivals();
    let (cases, incidents, resumptions) =
        (cases.lock().clone(), incidents.clone(), resumptions.clone());
    Ok(Evidence { cases, incidents, resumptions, strangers, stuck_after: None, audit })
}

fn expect_the_loss(verdict: &Verdict) -> Result<()> {
    let (lost, differences) =
        (verdict.found(Violation::Lost), verdict.found(Violation::AuditDisagrees));
    println!("planted     {} requests skipped; the judge finds {lost} lost", plant::LOST);
    ensure!(lost == plant::LOST && differences > 0, "the planted bug was not caught:\n{verdict}");
    Ok(())
}

/// Copies the logs when it is dropped, so also after a panic.
struct LogKeeper<'a> {
    from: PathBuf,
    to: &'a Path,
}

impl Drop for LogKeeper<'_> {
    fn drop(&mut self) {
        let copy = || {
            fs::create_dir_all(self.to)?;
            for entry in fs::read_dir(&self.from)? {
                let entry = entry?;
                if entry.path().extension().is_some_and(|it| it == "log") {
                    fs::copy(entry.path(), self.to.join(entry.file_name()))?;
                }
            }
            std::io::Result::Ok(())
        };
        if let Err(error) = copy() {
            eprintln!("cannot copy the logs to {}: {error}", self.to.display());
        }
    }
}
