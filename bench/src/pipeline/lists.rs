//! A node that holds a great many opt-outs, or requests for later.

use std::{
    fs::{self, File},
    io::{BufWriter, Write},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Deployment, Request, requests};
use bellwire_sandbox::{Latency, Provider};
use bellwire_schemas::Millis;

use super::{NODE, campaign::timed};
use crate::{
    arrivals::{Arrivals, once_each},
    cpu,
    load::{self, Parcel},
    plan::Plan,
};

const DUE: u64 = 1000;

/// A time, and the node's peak memory by its end.
pub type Cost = (Duration, u64);

/// The import, and a start with an empty disk, until the last opt-out is seen to hold.
pub fn opt_outs(plan: &Plan, count: u64) -> Result<[Cost; 2]> {
    let rig = super::rig(plan, Deployment::Kafka);
    let path = rig.folder().join("opt-outs.csv");
    let mut file = BufWriter::new(File::create(&path)?);
    writeln!(file, "user")?;
    (0..count).try_for_each(|person| writeln!(file, "u{person}"))?;
    file.flush()?;

    let node = rig.node(NODE).start();
    let import = timed(node.command(&["choices", "import"]).arg(&path))?;
    let import = (import, node.process.peak_memory());
    node.stop();
    fs::remove_dir_all(rig.data_dir(NODE))?;
    cpu::await_calm(plan)?;

    let (began, node) = (Instant::now(), rig.node(NODE).start());
    node.send(requests([count - 1, count], Request::order));
    let endings = node.await_settled(2).endings();
    ensure!(
        endings == "1 accepted, 1 suppressed opted_out",
        "the last user on the list and one who is not on it ended as {endings}"
    );
    Ok([import, (began.elapsed(), node.process.peak_memory())])
}

/// Taking in `count` requests for tomorrow, and the lateness of some that then fall due.
pub fn scheduled(plan: &Plan, count: u64) -> Result<(Cost, Latency)> {
    let rig = super::rig(plan, Deployment::Kafka);
    let node = rig.node(NODE).start();
    let tomorrow = Millis::now().0 + 86_400_000;
    let later = |n| Request::order(n).with("send_at", Millis(tomorrow + n as i64));
    let bodies = load::in_runs(DUE..DUE + count, load::PER_CALL)
        .map(|call| serde_json::to_vec(&requests(call, later)).map(Parcel::new));
    let mut bodies = bodies.collect::<Result<Vec<_>, _>>()?;

    let (began, receipts) = (Instant::now(), rig.kafka().tap("receipts"));
    load::post_all(&node, "/v1/notifications", &mut bodies)?;
    // Each leaves a `deferred` receipt once it is put away.
    load::in_runs(0..count, load::PER_CALL).for_each(|run| drop(receipts.take(run.count())));
    let intake = began.elapsed();

    let soon = Millis::now().0 + 3000;
    node.send(requests(0..DUE, |n| {
        let due = soon + 2 * n as i64;
        let request = Request::order(n).with("send_at", Millis(due));
        request.with("content.data.sent_at_us", (due * 1000).to_string())
    }));
    let arrivals = Arrivals { sandbox: &rig.sandbox, provider: Provider::Apns };
    arrivals.await_addresses(DUE)?;
    let memory = node.process.peak_memory();
    node.kill();
    let counters = arrivals.counters();
    once_each(&counters, DUE)?;
    ensure!(counters.first_arrival_us >= Some(soon as u64 * 1000), "a request was sent early");
    Ok(((intake, memory), counters.latency.context("no push was timed")?))
}
