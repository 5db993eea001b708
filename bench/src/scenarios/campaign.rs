//! Campaigns at full speed, and how soon they obey.

use std::{collections::BTreeMap, time::Duration};

use bellwire_harness::Deployment;
use bellwire_sandbox::Provider;

use super::events::run_gorush;
use crate::{
    measurement::Measurement,
    peers::gorush::{self, Work},
    pipeline::{
        campaign::{Campaign, Wait},
        controls,
    },
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

const MIXED: Campaign = Campaign::MIXED;
const APNS: Campaign = Campaign::APNS;
const FCM: Campaign = MIXED.on(&[Provider::Fcm]);
const MOST_FOR_GORUSH: u64 = 1_000_000;
const LATENCY_MS: u32 = 50;

pub fn run(plan: &Plan) -> Vec<Section> {
    vec![throughput(plan), obedience(plan)]
}

/// A run that is compared with another comes after it.
fn runs(plan: &Plan, count: u64) -> Vec<(&'static str, Campaign, u64)> {
    let large = plan.sizes.large.unwrap_or(plan.size(15_000_000, 15_000));
    let variants = plan.sizes.variants.unwrap_or(count);
    let slow = |campaign| Campaign { latency_ms: LATENCY_MS, ..campaign };
    let embedded = |campaign| Campaign { deployment: Deployment::Embedded, ..campaign };
    let mut personalised = MIXED;
    personalised.audience.personalised = true;
    let mut runs = vec![
        ("campaign kafka apns", APNS, count),
        ("campaign latency apns", slow(APNS), variants),
        ("campaign embedded apns", embedded(APNS), variants),
        ("campaign tenth apns", APNS, large / 10),
        ("campaign large apns", APNS, large),
        ("campaign kafka fcm", FCM, count),
        ("campaign latency fcm", slow(FCM), variants),
        ("campaign embedded fcm", embedded(FCM), variants),
        ("campaign large fcm", FCM, large),
        ("campaign mixed", MIXED, variants),
        ("campaign personalised", personalised, variants),
    ];
    runs.retain(|(name, ..)| plan.wants(name));
    runs
}

fn throughput(plan: &Plan) -> Section {
    let mut section = Section::new("campaign");
    let count = plan.sizes.recipients.unwrap_or(plan.size(4_000_000, 4000));
    let work = Work { count: count.min(MOST_FOR_GORUSH), latency_ms: 0 };
    let peer = run_gorush(plan, &mut section, "gorush 500-token", gorush::MANY_TOKENS, work);
    let slow = Work { latency_ms: LATENCY_MS, ..work };
    let slow_peer = run_gorush(plan, &mut section, "gorush latency", gorush::MANY_IN_FLIGHT, slow);
    section.note(match peer.as_ref().or(slow_peer.as_ref()) {
        Some(_) => format!("gorush's rates are from {} pushes, all to APNs", work.count),
        None => "gorush did not run, so there is no ratio to it".into(),
    });

    let runs = runs(plan, count);
    if runs.iter().any(|(_, campaign, _)| campaign.deployment == Deployment::Kafka) {
        section.keep("warm-up", MIXED.measure(plan, (count / 10).max(100), Wait::Store));
    }
    let mut earlier = BTreeMap::<_, Measurement>::new();
    for (name, campaign, count) in runs {
        let Some((mut row, measured)) = measure(plan, &mut section, name, campaign, count) else {
            continue;
        };
        let (staging, memory) = match campaign.audience.providers {
            [Provider::Apns] => (500_000.0, 300.0),
            _ => (200_000.0, 400.0),
        };
        row.aim("staging", Target::AtLeast(staging));
        row.aim("memory", Target::Under(memory));
        row.aim("receipts_done", Target::Under(measured.seconds()));
        row.aim("store_done", Target::Under(measured.seconds()));

        let mut ratios = Vec::new();
        let peer = if campaign.latency_ms == 0 { &peer } else { &slow_peer };
        match (peer, campaign.audience.providers, earlier.get("campaign mixed")) {
            (_, _, Some(plain)) if campaign.audience.personalised => {
                ratios.push(("to_plain", measured.rate() / plain.rate(), Target::AtLeast(0.7)))
            }
            (Some(peer), [Provider::Apns], _) => {
                ratios.push(("to_gorush", measured.rate() / peer.rate(), Target::AtLeast(3.0)));
                let cpu =
                    ("cpu_to_gorush", measured.cost() / peer.cost(), Target::Under(1.0 / 3.0));
                ratios.extend((!plan.sizes.skip_store_tail).then_some(cpu));
            }
            (Some(peer), [_, _], _) if !campaign.audience.personalised => {
                ratios.push(("to_gorush", measured.rate() / peer.rate(), Target::AtLeast(2.0)))
            }
            _ => {}
        }
        let tenth = earlier.get("campaign tenth apns").filter(|_| name == "campaign large apns");
        if let Some((peak, less)) = measured.peak_memory.zip(tenth.and_then(|it| it.peak_memory)) {
            ratios.push(("memory_to_tenth", peak as f64 / less as f64, Target::Under(1.2)));
        }
        let ratios = ratios.into_iter();
        row.figures.splice(
            2..2,
            ratios.map(|(name, it, target)| Figure::new(name, Unit::Ratio, it).against(target)),
        );
        section.rows.push(row);
        earlier.insert(name, measured);
    }
    note_skipped_store(plan, &mut section);
    section
}

pub(super) fn measure(
    plan: &Plan,
    section: &mut Section,
    name: &str,
    campaign: Campaign,
    count: u64,
) -> Option<(Row, Measurement)> {
    let wait = if plan.sizes.skip_store_tail { Wait::Receipts } else { Wait::Store };
    let sent = plan.median(name, Measurement::seconds, || campaign.measure(plan, count, wait));
    let sent = section.keep(name, sent)?;
    let measured = sent.measured;
    let mut row = measured.throughput_row(name);
    let staging = count as f64 / sent.staging.as_secs_f64();
    row.figures.push(Figure::new("staging", Unit::PerSecond, staging));
    let shares = ["50%", "95%", "99%"].into_iter().zip(sent.handed_over);
    for (name, time) in shares.chain(["receipts_done", "store_done"].into_iter().zip(sent.tails)) {
        row.figures.push(Figure::new(name, Unit::Seconds, time.as_secs_f64()));
    }
    if sent.callbacks > 0 {
        section.note(format!("{name} also took {} failure callbacks from SQS", sent.callbacks));
    }
    Some((row, measured))
}

pub(super) fn note_skipped_store(plan: &Plan, section: &mut Section) {
    if plan.sizes.skip_store_tail && !section.rows.is_empty() {
        section.note(
            "the store ran but was not waited for: CPU and memory leave out the rest of its work, \
             and receipts were not counted",
        );
    }
}

fn obedience(plan: &Plan) -> Section {
    let mut section = Section::new("campaign commands");
    let row = |name, delay: Duration, limit| {
        let mut row = Row::new(name);
        let delay = Figure::new("delay", Unit::Milliseconds, delay.as_secs_f64() * 1e3);
        row.figures.push(delay.against(Target::Under(limit)));
        row
    };
    let name = "campaign armed";
    if plan.wants(name)
        && let Some(delays) = section.keep(name, controls::first_pushes(plan, plan.size(5, 3)))
    {
        section.rows.push(row("armed: fire to first push", delays[delays.len() / 2], 50.0));
        section.note(format!("the armed figure is the median of {delays:.0?}"));
    }
    let (name, count) = ("campaign stops", super::disturbed(plan));
    if plan.wants(name)
        && let Some([pause, cancel]) = section.keep(name, controls::last_pushes(plan, count))
    {
        section.rows.push(row("stops: pause to last push", pause, 500.0));
        section.rows.push(row("stops: cancel to last push", cancel, 500.0));
    }
    section
}
