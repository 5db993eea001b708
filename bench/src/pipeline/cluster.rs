//! Several workers on Kafka, under traffic of several kinds at once. Dropping it kills them, so
//! no backlog is waited for.

use std::{
    collections::HashSet,
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Deployment, Node, Rig};
use bellwire_sandbox::Provider;
use bellwire_schemas::Lane;

use super::{Ingress, Traffic, feed::Feed};
use crate::{
    arrivals::{Arrivals, POLL, STALL, now},
    load,
    plan::Plan,
};

/// A group gives a newcomer its partitions a round after it has joined.
const REBALANCE: Duration = Duration::from_secs(3);

pub struct Cluster {
    /// Dropped before the rig deletes their topics.
    pub nodes: Vec<Node>,
    pub rig: Rig,
    people: u64,
}

/// With every pace at `max`. `listing` has the sandbox keep each request, for [`Cluster::times_of`].
pub fn shared_rig(plan: &Plan, listing: bool) -> Rig {
    let mut rig =
        Rig::with_sandbox(&plan.bellwire, Deployment::Kafka, |it| it.counting_only = !listing);
    rig.unset("kafka.partitions").set("categories.promotion.pace", "max");
    rig
}

fn name(worker: usize) -> String {
    format!("worker-{worker}")
}

impl Cluster {
    pub fn start(rig: Rig, workers: usize) -> Self {
        let nodes: Vec<_> = (0..workers).map(|it| rig.node(&name(it)).start_unready()).collect();
        nodes.iter().for_each(Node::await_ready);
        if workers > 1 {
            thread::sleep(REBALANCE);
        }
        Self { nodes, rig, people: 0 }
    }

    pub fn join(&mut self) {
        self.nodes.push(self.rig.node(&name(self.nodes.len())).start());
        thread::sleep(REBALANCE);
    }

    /// The workers take it up within a second or so.
    pub fn reconfigure(&mut self, key: &str, value: &str) {
        self.rig.set(key, value);
        (0..self.nodes.len()).for_each(|it| drop(self.rig.write_config(&name(it))));
    }

    pub fn feed(&self, provider: Provider, lane: Lane) -> Result<Feed> {
        let traffic = Traffic { ingress: Ingress::KafkaAvro, provider, lane, gap: None };
        Feed::new(&self.rig, &self.nodes[0], traffic)
    }

    pub fn new_people(&mut self, count: u64) -> Range<u64> {
        self.people += count;
        self.people - count..self.people
    }

    /// Returns once Kafka has them all. The sandbox's latencies leave them out.
    pub fn flood(&mut self, provider: Provider, lane: Lane, count: u64) -> Result<Range<u64>> {
        let (feed, people) = (self.feed(provider, lane)?, self.new_people(count));
        for run in load::in_runs(people.clone(), 10_000) {
            feed.send(&mut feed.encode(run)?.unstamped(), None)?;
        }
        feed.flush().map(|()| people)
    }

    /// Sends events whose latency is measured, and waits until they have arrived. Gives the people,
    /// and the time during which they were produced.
    pub fn probe(
        &mut self,
        feed: &Feed,
        count: u64,
        gap: Option<Duration>,
    ) -> Result<(Range<u64>, Range<Duration>)> {
        let people = self.new_people(count);
        let arrived = || self.arrivals(feed.provider()).counters().latency.map_or(0, |it| it.count);
        let (mut encoded, before, began) = (feed.encode(people.clone())?, arrived(), now());
        feed.send(&mut encoded, gap)?;
        let ended = now();
        until("the measured events to arrive", || Ok(arrived() >= before + count))?;
        Ok((people, began..ended))
    }

    pub fn arrivals(&self, provider: Provider) -> Arrivals<'_> {
        Arrivals { sandbox: &self.rig.sandbox, provider }
    }

    /// When each of these people was reached, earliest first.
    pub fn times_of(&self, provider: Provider, people: &Range<u64>) -> Vec<Duration> {
        let tokens: HashSet<_> = people.clone().map(|it| load::token(provider, it)).collect();
        let received = self.rig.sandbox.received().into_iter();
        let theirs = received.filter(|it| it.accepted() && tokens.contains(&it.address));
        theirs.map(|it| Duration::from_micros(it.arrived_at_us)).collect()
    }

    /// Pushes accepted in a second, on average over this time.
    pub fn rate(&self, provider: Provider, during: &Range<Duration>) -> Result<f64> {
        let curve = self.rig.sandbox.curve(provider);
        let start = curve.start_us.context("nothing reached the provider")?;
        let times = (0..).map(|step| Duration::from_micros(start + step * curve.step_us));
        let steps = times.zip(curve.accepted).filter(|(at, _)| during.contains(at));
        let accepted: u32 = steps.map(|(_, count)| count).sum();
        Ok(f64::from(accepted) / (during.end - during.start).as_secs_f64())
    }

    /// The most accepted in any one second, wherever that begins.
    pub fn peak_rate(&self, provider: Provider) -> f64 {
        let curve = self.rig.sandbox.curve(provider);
        let seconds = curve.accepted.windows((1_000_000 / curve.step_us) as usize);
        seconds.map(|it| it.iter().sum::<u32>()).max().map_or(f64::NAN, f64::from)
    }
}

/// Lets this long pass, and says when that was.
pub fn watch(seconds: u64) -> Range<Duration> {
    let began = now();
    thread::sleep(Duration::from_secs(seconds));
    began..now()
}

pub fn until(what: &str, mut holds: impl FnMut() -> Result<bool>) -> Result<()> {
    let began = Instant::now();
    while !holds()? {
        ensure!(began.elapsed() < STALL, "gave up waiting for {what}");
        thread::sleep(POLL);
    }
    Ok(())
}
