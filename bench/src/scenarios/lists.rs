//! What a long list of opt-outs costs, and a long schedule.

use crate::{
    pipeline::lists::{self, Cost},
    plan::Plan,
    report::{Figure, Row, Section, Target, Unit},
};

pub fn run(plan: &Plan) -> Section {
    let mut section = Section::new("lists");
    let count = plan.sizes.opt_outs.unwrap_or(plan.size(10_000_000, 10_000));
    if plan.wants("opt-outs")
        && let Some([import, restart]) = section.keep("opt-outs", lists::opt_outs(plan, count))
    {
        let mut restart = row("opt-outs restart", count, restart);
        restart.aim("time", Target::Under(30.0));
        restart.aim("memory", Target::Under(400.0));
        section.rows.extend([row("opt-outs import", count, import), restart]);
    }
    let count = plan.sizes.scheduled.unwrap_or(plan.size(1_000_000, 2000));
    if plan.wants("scheduled")
        && let Some((intake, late)) = section.keep("scheduled", lists::scheduled(plan, count))
    {
        let mut row = row("scheduled", count, intake);
        for (name, micros) in [("late_p50", late.p50_us), ("late_max", late.max_us)] {
            row.figures.push(Figure::new(name, Unit::Milliseconds, micros as f64 / 1e3));
        }
        row.aim("late_max", Target::Under(1000.0));
        section.rows.push(row);
    }
    section
}

fn row(name: &str, count: u64, (time, memory): Cost) -> Row {
    let mut row = Row::new(name);
    row.figures.extend([
        Figure::new("entries", Unit::Count, count as f64),
        Figure::new("time", Unit::Seconds, time.as_secs_f64()),
        Figure::new("memory", Unit::Megabytes, memory as f64 / 1e6),
    ]);
    row
}
