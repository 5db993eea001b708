//! Steady mixed traffic for a long time, to see whether memory stays flat.

use std::{
    collections::{BTreeMap, VecDeque},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Result, ensure};
use bellwire_harness::{Deployment, Node, Request, Rig, Tap, fcm_token, requests};
use bellwire_sandbox::{Answer, Behaviour, Provider, Rule};
use bellwire_schemas::{Millis, Status};

use crate::{
    pipeline::{self, campaign::fire_over_http},
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

/// One of each of the 60 kinds in [`request`].
const ROUND: u64 = 60;
const ROUNDS_A_SECOND: u64 = 5;
const CAMPAIGN: u64 = 2000;
const SECONDS_BETWEEN_CAMPAIGNS: u64 = 120;
/// Receipts are read this many seconds behind, by when the retries and schedules are over.
const RECEIPT_LAG: usize = 40;

pub fn run(plan: &Plan) -> Section {
    let mut section = Section::new("soak");
    let seconds = 60 * plan.minutes.unwrap_or(plan.size(30, 1));
    let mut rig = pipeline::rig(plan, Deployment::Kafka);
    if let Some(window) = plan.dedupe.as_deref() {
        for category in ["login_code", "order_update", "promotion"] {
            rig.set(&format!("categories.{category}.dedupe"), window);
        }
    }
    let node = rig.serve();
    let soaked = soak(&rig, &node, seconds);
    pipeline::show_complaints(&node);
    let Some((samples, summary)) = section.keep("soak", soaked) else { return section };

    section.note(summary);
    let thirds = samples.chunks(samples.len() / 3);
    for (name, third) in ["first third", "second third", "last third"].into_iter().zip(thirds) {
        let mut row = Row::new(name);
        row.figures.extend([
            Figure::new("mean", Unit::Megabytes, mean(third)),
            Figure::new("highest", Unit::Megabytes, third.iter().copied().fold(0.0, f64::max)),
        ]);
        section.rows.push(row);
    }
    let (half, mut row) = (&samples[samples.len() / 2..], Row::new("second half"));
    row.figures.extend([
        Figure::new("mean", Unit::Megabytes, mean(half)),
        Figure::new("growth", Unit::Megabytes, rise(half))
            .against(Target::Under(mean(half) / 20.0)),
    ]);
    section.rows.push(row);
    section
}

/// Gives the resident megabytes at each second, and how the notifications ended.
fn soak(rig: &Rig, node: &Node, seconds: u64) -> Result<(Vec<f64>, String)> {
    let unavailable = Rule::new(Answer::new(503, "ServiceUnavailable")).prefix("a").every(100);
    rig.script(Provider::Apns, Behaviour::rules([unavailable]));
    let opt_out = |second: u64| node.suppress(serde_json::json!({"user": format!("gone{second}")}));
    opt_out(0);
    // The time within which an opt-out takes hold.
    thread::sleep(Duration::from_secs(1));

    let mut endings = Endings { tap: rig.kafka().tap("receipts"), counts: BTreeMap::new() };
    let (began, mut samples, mut unread) = (Instant::now(), Vec::new(), VecDeque::new());
    let (mut next, mut rounds) = (0, 0);
    for second in 0..seconds {
        let first = next;
        for _ in 0..ROUNDS_A_SECOND {
            let due = Duration::from_secs(rounds) / ROUNDS_A_SECOND as u32;
            thread::sleep(due.saturating_sub(began.elapsed()));
            let mut round = requests(0..ROUND, |kind| request(next + kind, kind, second));
            rig.kafka().produce("send.normal", round.split_off(20));
            node.send(round);
            let found = node.get(&format!("/v1/notifications/orders/n{}", next / 2));
            ensure!([200, 404, 503].contains(&found.status), "a look-up said {}", found.text);
            (next, rounds) = (next + ROUND, rounds + 1);
        }
        opt_out(second + 1);
        if second % 10 == 0 {
            node.get("/metrics").expect(200);
        }
        if second % SECONDS_BETWEEN_CAMPAIGNS == 5 {
            fire_over_http(node, &format!("soak-{second}"), next..next + CAMPAIGN);
            next += CAMPAIGN;
        }
        unread.push_back(next - first);
        if unread.len() > RECEIPT_LAG {
            endings.read(unread.pop_front().unwrap_or_default());
        }
        let megabytes = node.process.resident_memory() as f64 / 1e6;
        samples.push(megabytes);
        if second % 60 == 59 {
            eprintln!("soak: {megabytes:.1} MB after {:.0?}", began.elapsed());
        }
    }
    let rate = next as f64 / began.elapsed().as_secs_f64();
    endings.read(unread.iter().sum());

    let accepted = next - 2 * rounds;
    let expected =
        [(Status::Accepted, accepted), (Status::Failed, rounds), (Status::Suppressed, rounds)];
    let counts = endings.counts;
    ensure!(counts == expected.into(), "expected {expected:?}, but the receipts say {counts:?}");
    let counters = rig.sandbox.counters();
    let reached = counters.apns.distinct_addresses + counters.fcm.distinct_addresses;
    ensure!(reached == accepted, "{reached} of {accepted} addresses were reached");
    let repeats = counters.apns.repeated_addresses + counters.fcm.repeated_addresses;
    let summary = format!(
        "{next} notifications at {rate:.0}/s: {accepted} accepted, {rounds} to dead tokens, \
         {rounds} opted out; {repeats} repeats"
    );
    Ok((samples, summary))
}

fn request(number: u64, kind: u64, second: u64) -> Request {
    let order = Request::order(number);
    match kind {
        0 => order.with("to.apns", [format!("dead{number:060}")]),
        1 => order.with("to.user", format!("gone{}", second / 2)),
        2..4 => order.with("send_at", Millis::now() + Duration::from_secs(20)),
        4..10 => Request::login_code(number),
        10..16 => Request::promotion(number),
        16..24 => order.with("content.body", "Order {{ n }}").with("vars.n", number),
        24..40 => order.on_fcm(&[&fcm_token(number)]),
        _ => order,
    }
}

/// Final receipts, counted and thrown away.
struct Endings {
    tap: Tap,
    counts: BTreeMap<Status, u64>,
}

impl Endings {
    fn read(&mut self, more: u64) {
        let statuses = std::iter::repeat_with(|| self.tap.take(1)[0].receipt().status);
        for status in statuses.filter(|it| !it.is_pending()).take(more as usize) {
            *self.counts.entry(status).or_default() += 1;
        }
    }
}

fn mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

/// From one end of the least-squares line to the other.
fn rise(samples: &[f64]) -> f64 {
    let middle = (samples.len() - 1) as f64 / 2.0;
    let offsets = (0..samples.len()).map(|place| place as f64 - middle);
    let moment: f64 = offsets.clone().zip(samples).map(|(offset, it)| offset * it).sum();
    2.0 * middle * moment / offsets.map(|offset| offset * offset).sum::<f64>()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_slope_is_a_rise_and_a_passing_peak_is_none() {
        assert_eq!(super::rise(&[10.0, 11.0, 12.0, 13.0, 14.0]), 4.0);
        assert_eq!(super::rise(&[10.0, 10.0, 50.0, 10.0, 10.0]), 0.0);
    }
}
