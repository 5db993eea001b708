//! A campaign on each further provider, and push beside a provider that hangs.

use std::time::Duration;

use anyhow::Result;
use bellwire_sandbox::Provider::{self, Smtp, Sns, Twilio, Webhook, Webpush, Wns};

use super::campaign::{measure, note_skipped_store};
use crate::{
    pipeline::{
        callbacks::{self, Caller},
        campaign::{Campaign, Wait},
        failures::{self, Flood},
        hanging,
    },
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

const SLOW: Campaign = Campaign { latency_ms: 50, ..Campaign::MIXED };
/// With whether it is staged from S3, and the rate that it must hold.
const RUNS: [(&str, &[Provider], bool, Option<f64>); 6] = [
    ("provider sns", &[Sns], true, Some(8400.0)),
    ("provider wns", &[Wns], true, Some(8400.0)),
    ("provider smtp", &[Smtp], false, Some(2000.0)),
    ("provider twilio", &[Twilio], false, None),
    ("provider webpush", &[Webpush], false, None),
    ("provider webhook", &[Webhook], false, None),
];

pub fn run(plan: &Plan) -> Vec<Section> {
    let mut section = Section::new("providers");
    for (name, providers, from_s3, least) in RUNS.into_iter().filter(|it| plan.wants(it.0)) {
        let count = match from_s3 {
            true => plan.sizes.from_s3.unwrap_or(plan.size(1_000_000, 2000)),
            false => plan.sizes.per_provider.unwrap_or(plan.size(100_000, 500)),
        };
        let callbacks = providers == [Sns] && !plan.sizes.skip_callbacks;
        if providers == [Sns] && !callbacks {
            section.note(format!("{name} ran without failure callbacks"));
        }
        let campaign =
            Campaign { from_s3, callbacks, latency_ms: plan.slow_latency(), ..SLOW.on(providers) };
        if let Some((mut row, _)) = measure(plan, &mut section, name, campaign, count) {
            least.into_iter().for_each(|least| row.aim("rate", Target::AtLeast(least)));
            section.rows.push(row);
        }
    }
    note_skipped_store(plan, &mut section);

    let mut beside = Section::new("isolation");
    if plan.wants("isolation") {
        beside.rows = beside.keep("isolation", isolation(plan)).unwrap_or_default();
    }
    let mut flood = Section::new("callbacks");
    if plan.wants("failure flood") {
        flood.rows = flood.keep("failure flood", failures(plan)).unwrap_or_default();
    }
    let callers = [("callbacks twilio", Caller::Twilio), ("callbacks app", Caller::App)];
    for (name, caller) in callers.into_iter().filter(|(name, _)| plan.wants(name)) {
        for count in [200, plan.sizes.per_provider.unwrap_or(plan.size(100_000, 500))] {
            let Some(times) = flood.keep(name, callbacks::measure(plan, caller, count)) else {
                continue;
            };
            let mut row = Row::new(name);
            row.figures.push(Figure::new("calls", Unit::Count, count as f64));
            row.figures.extend(
                ["answered", "counted"]
                    .into_iter()
                    .zip(times)
                    .map(|(name, time)| Figure::new(name, Unit::Seconds, time.as_secs_f64())),
            );
            flood.rows.push(row);
        }
    }
    vec![section, beside, flood]
}

fn failures(plan: &Plan) -> Result<Vec<Row>> {
    let count = plan.sizes.from_s3.unwrap_or(plan.size(1_000_000, 2000));
    let limit = plan.size(20_000, 500) as f64;
    let Flood { matched, stored, memory } = failures::measure(plan, count, limit)?;
    let rate = |name, time: Duration| {
        Figure::new(name, Unit::PerSecond, count as f64 / time.as_secs_f64())
    };
    let mut row = Row::new("failure flood");
    row.figures = vec![
        Figure::new("failures", Unit::Count, count as f64),
        rate("matched", matched),
        rate("stored", stored).against(Target::Under(1.05 * limit)),
        Figure::new("memory", Unit::Megabytes, memory as f64 / 1e6),
    ];
    Ok(vec![row])
}

/// Runs differ by more than the target, so the two kinds take turns and each gives its medians.
fn isolation(plan: &Plan) -> Result<Vec<Row>> {
    let count = super::disturbed(plan);
    SLOW.measure(plan, count, Wait::Nothing)?;
    let mut runs: [Vec<[f64; 3]>; 2] = Default::default();
    for turn in 0..2 * plan.size(5, 1) {
        let texts_hang = turn % 2 == 0;
        let (urgent, measured) = hanging::measure(plan, SLOW, count, texts_hang)?;
        let figures = [measured.rate(), urgent.p50_us as f64 / 1e3, urgent.p99_us as f64 / 1e3];
        eprintln!("texts hang: {texts_hang}; rate, p50 and p99: {figures:.1?}");
        runs[usize::from(texts_hang)].push(figures);
    }
    let medians = |name, runs: &mut [[f64; 3]]| {
        let [rate, p50, p99] = [0, 1, 2].map(|figure| {
            runs.sort_by(|a, b| a[figure].total_cmp(&b[figure]));
            runs[runs.len() / 2][figure]
        });
        let mut row = Row::new(name);
        row.figures.push(Figure::new("push_rate", Unit::PerSecond, rate));
        row.figures.push(Figure::new("urgent_p50", Unit::Milliseconds, p50));
        row.figures.push(Figure::new("urgent_p99", Unit::Milliseconds, p99));
        (row, rate, p99)
    };
    let (idle, usual_rate, usual_p99) = medians("sms idle", &mut runs[0]);
    let (mut hanging, rate, p99) = medians("sms hanging", &mut runs[1]);
    hanging.figures.extend([
        Figure::new("rate_to_idle", Unit::Ratio, rate / usual_rate).against(Target::AtLeast(0.9)),
        Figure::new("p99_to_idle", Unit::Ratio, p99 / usual_p99).against(Target::Under(1.1)),
    ]);
    Ok(vec![idle, hanging])
}
