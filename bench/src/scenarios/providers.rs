//! A campaign on each further provider, and push beside a provider that hangs.

use anyhow::Result;
use bellwire_sandbox::Provider::{self, Smtp, Sns, Twilio, Webhook, Webpush, Wns};

use super::campaign::{measure, note_skipped_store};
use crate::{
    pipeline::{campaign::Campaign, hanging},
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
        let campaign = Campaign { from_s3, callbacks, ..SLOW.on(providers) };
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
    vec![section, beside]
}

fn isolation(plan: &Plan) -> Result<Vec<Row>> {
    let run = |name, texts_hang| -> Result<_> {
        let (urgent, measured) = hanging::measure(plan, SLOW, super::disturbed(plan), texts_hang)?;
        let (rate, p99) = (measured.announced(name).rate(), urgent.p99_us as f64 / 1e3);
        let mut row = Row::new(name);
        row.figures.push(Figure::new("push_rate", Unit::PerSecond, rate));
        row.figures.push(Figure::new("urgent_p99", Unit::Milliseconds, p99));
        Ok((row, rate, p99))
    };
    // The second run finds the servers warmer, which must not flatter the one under test.
    let (mut hanging, rate, p99) = run("sms hanging", true)?;
    let (idle, usual_rate, usual_p99) = run("sms idle", false)?;
    hanging.figures.extend([
        Figure::new("rate_to_idle", Unit::Ratio, rate / usual_rate).against(Target::AtLeast(0.9)),
        Figure::new("p99_to_idle", Unit::Ratio, p99 / usual_p99).against(Target::Under(1.1)),
    ]);
    Ok(vec![idle, hanging])
}
