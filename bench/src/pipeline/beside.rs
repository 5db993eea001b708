//! Login codes, while a campaign on the same provider takes all the CPU that it can.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bellwire_harness::Request;
use bellwire_sandbox::Provider;
use bellwire_schemas::{Lane, Status};

use super::{
    Ingress, NODE, Traffic,
    campaign::{Campaign, NAME, order},
    cluster::until,
    feed::Feed,
};
use crate::{arrivals::Arrivals, cpu, load, measurement::Measurement, plan::Plan};

/// Also gives the longest that any of a few codes took from its call until a look-up showed it.
pub fn measure(plan: &Plan, gap: Duration) -> Result<(Measurement, Duration)> {
    let (people, codes) = (plan.size(3_000_000, 300_000), plan.size(1500, 100));
    let (provider, campaign) = (Provider::Apns, Campaign::APNS);
    let rig = campaign.rig(plan)?;
    let (node, arrivals) = (rig.node(NODE).start(), Arrivals { sandbox: &rig.sandbox, provider });
    let traffic = Traffic { ingress: Ingress::KafkaAvro, provider, lane: Lane::Urgent, gap: None };
    let feed = Feed::new(&rig, &node, traffic)?;
    feed.prime(&arrivals)?;
    let callers = load::measured(codes);
    campaign.stage(&rig, &node, NAME, callers.end..callers.end + people)?;
    let mut encoded = feed.encode(callers)?;
    cpu::await_calm(plan)?;
    rig.sandbox.reset();

    // The codes start with the campaign, so they meet its first seconds too.
    let began = order(&node, "fire", NAME)?;
    feed.send(&mut encoded, Some(gap))?;
    until("the codes to arrive", || {
        Ok(arrivals.counters().latency.is_some_and(|it| it.count >= codes))
    })?;
    let (latency, sending) = (arrivals.counters().latency, arrivals.last().saturating_sub(began));

    let look_ups = (0..plan.size(10, 2)).map(|number| {
        let called = Instant::now();
        node.send(Request::login_code(number));
        node.await_status("auth", &format!("n{number}"), Status::Accepted);
        called.elapsed()
    });
    let slowest = look_ups.max().unwrap_or_default();
    ensure!(arrivals.counters().accepted < people, "the campaign ran out before the codes did");
    let cpu = cpu::Usage(Vec::new());
    Ok((
        Measurement { pushes: codes, sending, latency, cpu, peak_memory: None, tail: None },
        slowest,
    ))
}
