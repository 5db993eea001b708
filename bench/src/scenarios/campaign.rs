//! Campaigns at full speed, and how soon they obey.

use std::time::Duration;

use bellwire_harness::Deployment;
use bellwire_sandbox::Provider;

use super::events::{TIMES_GORUSH, run_gorush};
use crate::{
    peers::gorush,
    pipeline::{
        campaign::{Campaign, Wait},
        controls,
    },
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

const MIXED: Campaign = Campaign::MIXED;
const MOST_FOR_GORUSH: u64 = 1_000_000;

pub fn run(plan: &Plan) -> Vec<Section> {
    vec![throughput(plan), obedience(plan)]
}

fn throughput(plan: &Plan) -> Section {
    let mut section = Section::new("campaign");
    let count = plan.sizes.recipients.unwrap_or(plan.size(4_000_000, 4000));
    let large = plan.sizes.large.unwrap_or(plan.size(15_000_000, 15_000));
    let variants = plan.sizes.variants.unwrap_or(count);
    let for_peer = count.min(MOST_FOR_GORUSH);
    let peer = run_gorush(plan, &mut section, "gorush 500-token", gorush::MANY_TOKENS, for_peer);
    section.note(match peer {
        Some(_) => format!("gorush's rate is from {for_peer} pushes, all to APNs"),
        None => "gorush did not run, so there is no ratio to it".into(),
    });

    let mut runs = vec![
        ("campaign mixed", MIXED, count),
        ("campaign apns", MIXED.on(&[Provider::Apns]), variants),
        ("campaign latency", Campaign { latency_ms: 50, ..MIXED }, variants),
        ("campaign embedded", Campaign { deployment: Deployment::Embedded, ..MIXED }, variants),
        ("campaign large", MIXED, large),
    ];
    runs.retain(|(name, ..)| plan.wants(name));
    if plan.wants("campaign personalised") {
        if !plan.wants("campaign mixed") || variants != count {
            runs.push(("campaign plain", MIXED, variants));
        }
        let mut personalised = MIXED;
        personalised.audience.personalised = true;
        runs.push(("campaign personalised", personalised, variants));
    }
    if runs.iter().any(|(_, campaign, _)| campaign.deployment == Deployment::Kafka) {
        section.keep("warm-up", MIXED.measure(plan, (count / 20).max(100), Wait::Nothing));
    }

    let mut plain_rate = None;
    for (name, campaign, count) in runs {
        let Some((mut row, rate)) = measure(plan, &mut section, name, campaign, count) else {
            continue;
        };
        row.aim("staging", Target::AtLeast(200_000.0));
        row.aim("memory", Target::Under(400.0));
        let ratio = match campaign.audience.personalised {
            true => plain_rate.map(|plain| ("to_plain", rate / plain, 0.7)),
            false => peer.map(|peer| ("to_gorush", rate / peer, TIMES_GORUSH)),
        };
        if let Some((name, ratio, least)) = ratio {
            let ratio = Figure::new(name, Unit::Ratio, ratio);
            row.figures.insert(2, ratio.against(Target::AtLeast(least)));
        }
        if ["campaign mixed", "campaign plain"].contains(&name) && count == variants {
            plain_rate = Some(rate);
        }
        section.rows.push(row);
    }
    note_skipped_store(plan, &mut section);
    section
}

/// Makes the run, and gives its row and its rate.
pub(super) fn measure(
    plan: &Plan,
    section: &mut Section,
    name: &str,
    campaign: Campaign,
    count: u64,
) -> Option<(Row, f64)> {
    let wait = if plan.sizes.skip_store_tail { Wait::Receipts } else { Wait::Store };
    let sent = section.keep(name, campaign.measure(plan, count, wait))?;
    let measured = sent.measured.announced(name);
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
    Some((row, measured.rate()))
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
        section.rows.push(row("armed: fire to first push", delays[delays.len() / 2], 250.0));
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
