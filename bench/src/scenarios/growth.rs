//! What ten times the usual size costs, in each way that input can grow.

use std::{thread, time::Duration};

use anyhow::Result;
use bellwire_harness::{Deployment, Node, Request, requests, token};
use bellwire_sandbox::Provider;

use crate::{
    arrivals::{Arrivals, once_each},
    load,
    pipeline::{self, campaign::fire_over_http},
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

/// Ten, and room for noise.
const MOST_RATIO: f64 = 12.0;

struct Dimension {
    name: &'static str,
    usual: u64,
    /// How many inputs of the size make a run.
    inputs: u64,
    provider: Provider,
    /// Takes the size and the number of inputs. Says how many addresses are to be reached.
    submit: fn(&Node, u64, u64) -> u64,
}

const DIMENSIONS: [Dimension; 5] = [
    Dimension {
        name: "requests in a call",
        usual: 1000,
        inputs: 20,
        provider: Provider::Apns,
        submit: |node, size, calls| send(node, size * calls, size, Request::order),
    },
    Dimension {
        name: "addresses of a person",
        usual: 10,
        inputs: 2000,
        provider: Provider::Apns,
        submit: |node, size, people| {
            let tokens = |n| (n * size..(n + 1) * size).map(token).collect::<Vec<_>>();
            size * send(node, people, 100, |n| Request::order(n).with("to.apns", tokens(n)))
        },
    },
    Dimension {
        name: "bytes of a mail",
        usual: 20_000,
        inputs: 500,
        provider: Provider::Smtp,
        submit: |node, size, mails| {
            let body = "Some text\n".repeat(size as usize / 10);
            send(node, mails, 10, |n| {
                let mail = Request::order(n).with("category", "letter").with("content.body", &body);
                mail.with("to.email", format!("u{n}@example.org"))
            })
        },
    },
    Dimension {
        name: "tags in a template",
        usual: 10,
        inputs: 20_000,
        provider: Provider::Apns,
        submit: |node, size, count| {
            let body = "Hi {{ n }}. ".repeat(size as usize);
            let request = |n| Request::order(n).with("content.body", &body).with("vars.n", n);
            send(node, count, 500, request)
        },
    },
    Dimension {
        name: "rows of an audience",
        usual: 30_000,
        inputs: 1,
        provider: Provider::Apns,
        submit: |node, size, _| {
            fire_over_http(node, "growth", 0..size);
            size
        },
    },
];

pub fn run(plan: &Plan) -> Section {
    let mut section = Section::new("growth");
    for dimension in DIMENSIONS.iter().filter(|it| plan.wants(it.name)) {
        let row = section.keep(dimension.name, dimension.compare(plan));
        section.rows.extend(row);
    }
    section
}

impl Dimension {
    fn compare(&self, plan: &Plan) -> Result<Row> {
        let (usual, tenfold) = (self.cost(plan, self.usual)?, self.cost(plan, 10 * self.usual)?);
        let mut row = Row::new(self.name);
        row.figures.push(Figure::new("usual", Unit::Count, self.usual as f64));
        for (part, (name, unit)) in
            [("cpu", Unit::Milliseconds), ("memory", Unit::Megabytes)].into_iter().enumerate()
        {
            let ratio = tenfold[part] / usual[part];
            row.figures.extend([
                Figure::new(name, unit, usual[part]),
                Figure::new(&format!("{name}_tenfold"), unit, tenfold[part]),
                Figure::new(&format!("{name}_ratio"), Unit::Ratio, ratio)
                    .against(Target::Under(MOST_RATIO)),
            ]);
        }
        Ok(row)
    }

    /// Milliseconds of CPU and peak megabytes, beyond those of the node when it became ready.
    fn cost(&self, plan: &Plan, size: u64) -> Result<[f64; 2]> {
        let mut rig = pipeline::rig(plan, Deployment::Embedded);
        rig.configure(&rig.sandbox.smtp().toml("mail")).set("providers.mail.rate", "max");
        rig.configure("[categories.letter]\nlane = 'normal'\nchannels = ['email']")
            .set("categories.letter.transactional", true);
        let node = rig.serve();
        let (cpu, memory) = (node.process.cpu_time(), node.process.resident_memory());

        let addresses =
            (self.submit)(&node, size, plan.size(self.inputs, self.inputs.div_ceil(20)));
        let arrivals = Arrivals { sandbox: &rig.sandbox, provider: self.provider };
        arrivals.await_addresses(addresses)?;
        await_idle(&node);
        once_each(&arrivals.counters(), addresses)?;
        Ok([
            (node.process.cpu_time() - cpu).as_secs_f64() * 1e3,
            node.process.peak_memory().saturating_sub(memory) as f64 / 1e6,
        ])
    }
}

fn send(node: &Node, count: u64, per_call: u64, request: impl Fn(u64) -> Request) -> u64 {
    load::in_runs(0..count, per_call as usize).for_each(|call| node.send(requests(call, &request)));
    count
}

/// Lets receipts and the store finish, for up to a minute.
fn await_idle(node: &Node) {
    for _ in 0..30 {
        let before = node.process.cpu_time();
        thread::sleep(Duration::from_secs(2));
        if node.process.cpu_time() - before < Duration::from_millis(60) {
            return;
        }
    }
    eprintln!("the node is still busy, so its CPU time is too low");
}
