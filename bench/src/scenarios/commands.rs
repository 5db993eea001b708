//! Each command, single calls, and what the console asks for, timed on a little and on a lot.

use std::{
    fs::{self, File},
    ops::Range,
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use bellwire_harness::{Deployment, Node, Request, Rig};
use bellwire_sandbox::{Answer, Behaviour, Provider, Rule};
use bellwire_schemas::{Status, operations::Backlog};

use crate::{
    arrivals::{Arrivals, once_each},
    load,
    pipeline::{
        campaign::{Campaign, timed},
        cluster::until,
    },
    plan::Plan,
    report::{Figure, Row, Section, Unit},
};

const SMALL: u64 = 1000;
const CALLERS: usize = 32;
const CONSOLE: [&str; 5] = ["/", "/v1/lag", "/v1/providers", "/v1/campaigns", "/metrics"];
/// Those whose work should not grow with what is stored.
const QUICK: [&str; 14] = [
    "status orders n0",
    "status --user u0",
    "campaign show sale",
    "campaign list",
    "contacts show u0",
    "lag",
    "dead",
    "actions",
    "pause --lane bulk",
    "resume --lane bulk",
    "suppress --user u0",
    "cancel --service orders --id n0",
    "contacts erase u0",
    "campaign delete sale",
];

/// What was done, to how many, and how long it took.
type Timing = (String, u64, Duration);

pub fn run(plan: &Plan) -> Vec<Section> {
    let runs = [("commands kafka", Deployment::Kafka), ("commands embedded", Deployment::Embedded)];
    let large = plan.sizes.items.unwrap_or(plan.size(200_000, 3000));
    let section = |(name, deployment)| {
        let mut section = Section::new(name);
        let [small, large] =
            [SMALL, large].map(|size| section.keep(name, Tour::make(plan, deployment, size)));
        for ((step, _, few), (_, count, many)) in
            small.into_iter().flatten().zip(large.into_iter().flatten())
        {
            let mut row = Row::new(&step);
            row.figures.push(Figure::new("small", Unit::Milliseconds, few.as_secs_f64() * 1e3));
            row.figures.push(Figure::new("large", Unit::Milliseconds, many.as_secs_f64() * 1e3));
            if count > 1 {
                row.figures.push(Figure::new("items", Unit::Count, count as f64));
                row.figures.push(Figure::new(
                    "rate",
                    Unit::PerSecond,
                    count as f64 / many.as_secs_f64(),
                ));
            }
            section.rows.push(row);
        }
        section
    };
    runs.into_iter().filter(|(name, _)| plan.wants(name)).map(section).collect()
}

struct Tour<'a> {
    rig: &'a Rig,
    node: Node,
    campaign: Campaign,
    people: u64,
    timings: Vec<Timing>,
}

impl Tour<'_> {
    fn make(plan: &Plan, deployment: Deployment, size: u64) -> Result<Vec<Timing>> {
        let campaign = Campaign { deployment, latency_ms: plan.slow_latency(), ..Campaign::APNS };
        let rig = &campaign.rig(plan)?;
        let mut tour = Tour { rig, node: rig.serve(), campaign, people: 0, timings: Vec::new() };
        tour.send(size)?;
        tour.replay(size / 10)?;
        tour.read(size)?;
        for path in CONSOLE {
            tour.time(&format!("GET {path}"), 1, |tour| {
                tour.node.get(path).expect(200);
                Ok(())
            })?;
        }
        QUICK.into_iter().try_for_each(|command| tour.command(command, 1))?;
        Ok(tour.timings)
    }

    /// Each way of sending is timed to its last push.
    fn send(&mut self, size: u64) -> Result<()> {
        let people = self.new_people(size);
        self.write("requests.ndjson", people.clone(), Request::order)?;
        self.time_to_last_push("send", size, |tour| tour.run("send requests.ndjson"))?;

        let callers = self.new_people(size / 10);
        self.time_to_last_push("single calls", size / 10, |tour| {
            thread::scope(|scope| {
                for share in load::in_runs(callers, (size as usize / 10).div_ceil(CALLERS)) {
                    let client = &*tour.node;
                    scope.spawn(move || share.for_each(|it| client.send(Request::order(it))));
                }
            });
            Ok(())
        })?;

        let people = self.new_people(size);
        let book = File::create(self.rig.folder().join("book.csv"))?;
        self.campaign.audience.write(&self.rig.sandbox, people.clone(), book)?;
        self.command("contacts import book.csv", size)?;
        self.write("by-user.ndjson", people, |it| {
            Request::order(it).with("to", serde_json::json!({"user": format!("user-{it}")}))
        })?;
        self.time_to_last_push("send to user ids", size, |tour| tour.run("send by-user.ndjson"))?;
        self.node
            .call("PUT", "/v1/users/u0/contacts")
            .json(serde_json::json!({"locale": "vi"}))
            .reply()
            .expect(204);

        let people = self.new_people(size);
        let staging = self.campaign.stage(self.rig, &self.node, "sale", people)?;
        self.timings.push(("campaign create".into(), size, staging));
        self.command("campaign arm sale", 1)?;
        self.time_to_last_push("campaign fire", size, |tour| tour.run("campaign fire sale"))?;
        self.run("campaign wait sale")
    }

    fn replay(&mut self, size: u64) -> Result<()> {
        let (people, arrivals) = (self.new_people(size), self.arrivals());
        let refused = arrivals.counters().requests + size;
        self.write("refused.ndjson", people.clone(), Request::order)?;
        self.rig.script(
            Provider::Apns,
            Behaviour::rules([Rule::new(Answer::new(400, "BadCollapseId"))]),
        );
        self.run("send refused.ndjson")?;
        until("the refusals", || Ok(self.arrivals().counters().requests >= refused))?;
        self.node.await_status("orders", &format!("n{}", people.end - 1), Status::Failed);
        self.settle()?;
        self.rig.sandbox.set_script(self.campaign.script())?;

        self.command("replay --status failed", self.people)?;
        let replay = "replay --status failed --rate max --execute";
        self.time_to_last_push(replay, size, |tour| tour.run(replay))
    }

    /// Commands that go through all that has been sent.
    fn read(&mut self, size: u64) -> Result<()> {
        self.command("audit", self.people)?;
        self.command("receipts", self.people)?;
        self.command("rebuild", self.people)?;
        self.command("campaign export sale", size)?;
        let users: String = (0..size).map(|it| format!("left-{it}\n")).collect();
        fs::write(self.rig.folder().join("opt-outs.csv"), format!("user\n{users}"))?;
        self.command("choices import opt-outs.csv", size)?;
        self.command("choices export", size)
    }

    fn new_people(&mut self, count: u64) -> Range<u64> {
        self.people += count;
        self.people - count..self.people
    }

    fn arrivals(&self) -> Arrivals<'_> {
        Arrivals { sandbox: &self.rig.sandbox, provider: Provider::Apns }
    }

    fn write(
        &self,
        name: &str,
        people: Range<u64>,
        request: impl Fn(u64) -> Request,
    ) -> Result<()> {
        let lines: String = people.map(|it| format!("{}\n", request(it).0)).collect();
        Ok(fs::write(self.rig.folder().join(name), lines)?)
    }

    fn run(&self, command: &str) -> Result<()> {
        timed(&mut self.node.command(&command.split(' ').collect::<Vec<_>>())).map(drop)
    }

    fn command(&mut self, command: &str, count: u64) -> Result<()> {
        self.time(command, count, |tour| tour.run(command))
    }

    fn time(
        &mut self,
        name: &str,
        count: u64,
        work: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let began = Instant::now();
        work(self).map_err(|error| error.context(name.to_owned()))?;
        self.timings.push((name.into(), count, began.elapsed()));
        Ok(())
    }

    fn time_to_last_push(
        &mut self,
        name: &str,
        count: u64,
        work: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        self.rig.sandbox.reset();
        self.time(name, count, |tour| {
            work(tour)?;
            tour.arrivals().await_addresses(count)
        })?;
        self.settle()?;
        once_each(&self.arrivals().counters(), count)
    }

    /// So that one step's receipts and rows are not written on the next one's time.
    fn settle(&self) -> Result<()> {
        // The figures may be this old.
        thread::sleep(Duration::from_secs(2));
        until("the backlog to clear", || {
            let rows: Vec<Backlog> = self.node.get("/v1/lag").expect(200).json();
            Ok(rows.iter().all(|row| row.notifications == 0))
        })
    }
}
