//! A campaign, staged and fired through the command line and judged at the sandbox.

use std::{
    borrow::Borrow,
    fs::File,
    ops::Range,
    process::Command,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use bellwire_harness::{Deployment, Moto, Node, Rig};
use bellwire_sandbox::{Behaviour, Callbacks, Provider, Script};
use bellwire_schemas::{Lane, campaign::CampaignView};

use super::{
    NODE,
    audience::{self, Audience},
    cluster::until,
    tail::Backlog,
};
use crate::{
    arrivals::{Arrivals, now, once_each},
    cpu, load,
    measurement::Measurement,
    plan::Plan,
};

pub const NAME: &str = "sale";
/// Nobody follows a link to it.
pub(super) const PUBLIC_URL: &str = "http://localhost";
const ROWS_PER_OBJECT: usize = 10_000;
/// SNS reports one in this many as failed, afterwards.
const FAIL_EVERY: u64 = 100;

#[derive(Clone, Copy)]
pub struct Campaign {
    pub deployment: Deployment,
    pub audience: Audience,
    pub latency_ms: u32,
    pub from_s3: bool,
    /// For SNS alone.
    pub callbacks: bool,
}

/// What is waited for after the last push.
#[derive(Clone, Copy, PartialEq)]
pub enum Wait {
    Nothing,
    Receipts,
    Store,
}

pub struct Sent {
    pub measured: Measurement,
    pub staging: Duration,
    /// From the fire until 50, 95 and 99% had been accepted.
    pub handed_over: [Duration; 3],
    /// From the last push, for each stage that was waited for: receipts, then the store.
    pub tails: Vec<Duration>,
    pub callbacks: u64,
}

impl Borrow<Measurement> for Sent {
    fn borrow(&self) -> &Measurement {
        &self.measured
    }
}

/// Runs a client command for however long it takes, and says how long that was.
pub fn timed(command: &mut Command) -> Result<Duration> {
    let (began, output) = (Instant::now(), command.output()?);
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "the command ended with {}: {complaint}", output.status);
    Ok(began.elapsed())
}

/// Stages a promotion to these people's APNs tokens, and fires it.
pub fn fire_over_http(node: &Node, name: &str, people: std::ops::Range<u64>) {
    let spec = r#"{"service": "marketing", "category": "promotion", "content": {"body": "Sale"}}"#;
    let rows = people.map(|n| {
        format!("\n{{\"user\": \"u{n}\", \"apns\": [\"{}\"]}}", bellwire_harness::token(n))
    });
    let (path, body) =
        (format!("/v1/campaigns/{name}"), spec.to_owned() + &rows.collect::<String>());
    node.call("PUT", &path).body(body).reply().expect(201);
    node.call("POST", &format!("{path}/fire")).reply().expect(200);
}

/// `bellwire campaign VERB NAME`. Says when the command was started.
pub fn order(node: &Node, verb: &str, name: &str) -> Result<Duration> {
    let began = now();
    timed(&mut node.command(&["campaign", verb, name])).map(|_| began)
}

impl Campaign {
    pub const MIXED: Self = Self {
        deployment: Deployment::Kafka,
        audience: Audience { providers: &[Provider::Apns, Provider::Fcm], personalised: false },
        latency_ms: 0,
        from_s3: false,
        callbacks: false,
    };

    pub const APNS: Self = Self::MIXED.on(&[Provider::Apns]);

    pub const fn on(mut self, providers: &'static [Provider]) -> Self {
        self.audience.providers = providers;
        self
    }

    pub fn measure(self, plan: &Plan, count: u64, wait: Wait) -> Result<Sent> {
        let rig = self.rig(plan)?;
        self.send(plan, &rig, rig.node(NODE).start(), count, wait)
    }

    pub fn script(self) -> Script {
        self.audience.providers.iter().fold(Script::default(), |script, &provider| {
            let callbacks = self
                .callbacks
                .then(|| Callbacks { fail_every: Some(FAIL_EVERY), ..Callbacks::default() });
            let latency_ms = self.latency_ms;
            script.and(provider, Behaviour { latency_ms, callbacks, ..Behaviour::default() })
        })
    }

    pub fn rig(self, plan: &Plan) -> Result<Rig> {
        let mut rig = super::rig(plan, self.deployment);
        rig.sandbox.set_script(self.script())?;
        for &provider in self.audience.providers {
            add_provider(&mut rig, provider);
        }
        if self.callbacks {
            let sns = rig.sandbox.sns().clone();
            rig.set("providers.it.events.topics", vec![sns.topic_arn]);
            rig.set("providers.it.events.queues", vec![sns.queue_url]);
        }
        if self.audience.personalised {
            let hour = |ahead| format!("'{:02}:00'", (now().as_secs() / 3600 + ahead) % 24);
            let (from, until) = (hour(6), hour(12));
            rig.configure(&format!(
                "categories.promotion.quiet_hours = {{ from = {from}, until = {until}, time_zone = 'UTC' }}
                 caps.marketing = {{ categories = ['promotion'], most = 3, per = '24h' }}"
            ));
        }
        Ok(rig)
    }

    /// Says how long `campaign create` took, which leaves out the making of the audience.
    pub fn stage(self, rig: &Rig, node: &Node, name: &str, people: Range<u64>) -> Result<Duration> {
        let whom = if self.audience.personalised { "{{ first_name }}" } else { "friend" };
        let mut create = node.command(&["campaign", "create", name, "--rate", "max"]);
        create.args(["--service", "marketing", "--category", "promotion"]);
        let [title, body] = load::sale(whom);
        create.args(["--title", &title, "--body", &body]);
        if !self.from_s3 {
            let file = tempfile::NamedTempFile::new_in(rig.folder())?;
            self.audience.write(&rig.sandbox, people, File::create(&file)?)?;
            return timed(create.arg("--audience").arg(file.path()));
        }
        let moto = Moto::start();
        for part in load::in_runs(people, ROWS_PER_OBJECT) {
            let (key, mut csv) = (format!("{name}/part-{}.csv", part.start), Vec::new());
            self.audience.write(&rig.sandbox, part, &mut csv)?;
            moto.put("lists", &key, csv);
        }
        timed(create.args(["--audience", &format!("s3://lists/{name}")]).envs(moto.environment()))
    }

    pub(super) fn arrivals(self, rig: &Rig) -> impl Iterator<Item = Arrivals<'_>> {
        self.audience.providers.iter().map(|&provider| Arrivals { sandbox: &rig.sandbox, provider })
    }

    pub(super) fn last_arrival(self, rig: &Rig) -> Duration {
        self.arrivals(rig).map(|it| it.last()).max().unwrap_or_default()
    }

    /// Each provider, with the number of the people who are dealt to it.
    pub(super) fn shares(self, rig: &Rig, count: u64) -> impl Iterator<Item = (Arrivals<'_>, u64)> {
        let ways = self.audience.providers.len() as u64;
        self.arrivals(rig).zip((0..ways).map(move |place| (count - place).div_ceil(ways)))
    }

    pub(super) fn send(
        self,
        plan: &Plan,
        rig: &Rig,
        node: Node,
        count: u64,
        wait: Wait,
    ) -> Result<Sent> {
        let staging = self.stage(rig, &node, NAME, load::measured(count))?;
        eprintln!("staged {count} in {staging:.2?}");
        let (backlog, meter) = (Backlog::new(rig, Lane::Bulk)?, super::meter(rig, &node)?);
        cpu::await_calm(plan)?;
        rig.sandbox.reset();

        let (before, began) = (meter.read()?, order(&node, "fire", NAME)?);
        self.shares(rig, count).try_for_each(|(at, share)| at.await_addresses(share))?;
        let last = self.last_arrival(rig);
        let (tails, cpu) = if wait == Wait::Nothing {
            (Vec::new(), meter.read()?)
        } else {
            let stages = if wait == Wait::Store { 2 } else { 1 };
            let drained = backlog.await_stages(stages, &meter)?;
            (drained.at[..stages].iter().map(|at| at.saturating_sub(last)).collect(), drained.cpu)
        };
        until("the campaign to finish", || {
            let reply = node.get(&format!("/v1/campaigns/{NAME}"));
            Ok(serde_json::from_str::<CampaignView>(&reply.text)?.finished)
        })?;
        let callbacks = if self.callbacks { count / FAIL_EVERY } else { 0 };
        until("the failure callbacks to be taken", || {
            Ok(rig.sandbox.counters().callbacks.deleted >= callbacks)
        })?;
        let peak_memory = Some(node.process.peak_memory());
        super::show_complaints(&node);
        node.kill();

        self.shares(rig, count).try_for_each(|(at, share)| once_each(&at.counters(), share))?;
        if wait == Wait::Store {
            let receipts = backlog.count_receipts()?;
            let expected = count..=count + callbacks;
            ensure!(expected.contains(&receipts), "{count} people left {receipts} receipts");
        }
        let (sending, cpu) = (last.saturating_sub(began), cpu.since(&before));
        let measured =
            Measurement { pushes: count, sending, latency: None, cpu, peak_memory, tail: None };
        let handed_over = self.hand_over(rig, count)?.map(|at| at.saturating_sub(began));
        Ok(Sent { measured, staging, handed_over, tails, callbacks })
    }

    /// When the sandbox had accepted 50, 95 and 99%, to the end of a step of its curves.
    fn hand_over(self, rig: &Rig, count: u64) -> Result<[Duration; 3]> {
        let mut steps = Vec::new();
        for &provider in self.audience.providers {
            let curve = rig.sandbox.curve(provider);
            let start = curve.start_us.context("nothing reached a provider")?;
            steps.extend((1..).map(|step| start + step * curve.step_us).zip(curve.accepted));
        }
        steps.sort_unstable();
        Ok([50, 95, 99].map(|percent| {
            let mut accepted = 0;
            let reached = steps.iter().find(|(_, more)| {
                accepted += u64::from(*more);
                accepted * 100 >= count * percent
            });
            reached.map_or(Duration::MAX, |(at, _)| Duration::from_micros(*at))
        }))
    }
}

/// As `it`, with no limit on its rate, and as the only channel of promotions.
pub(super) fn add_provider(rig: &mut Rig, provider: Provider) {
    let sandbox = &rig.sandbox;
    let table = match provider {
        Provider::Apns | Provider::Fcm => return,
        Provider::Sns | Provider::Sqs => sandbox.sns().toml("it"),
        Provider::Wns => sandbox.wns().toml("it"),
        Provider::Smtp => sandbox.smtp().toml("it"),
        Provider::Twilio => sandbox.twilio().toml("it"),
        Provider::Webpush => sandbox.webpush().toml("it"),
        Provider::Webhook => sandbox.webhook().toml("it", "sms"),
    };
    rig.configure(&table).set("providers.it.rate", "max");
    rig.set("categories.promotion.channels", vec![audience::channel(provider)]);
    // For the unsubscribe links in mail, and Twilio's statuses.
    rig.set("server.public_url", PUBLIC_URL);
}
