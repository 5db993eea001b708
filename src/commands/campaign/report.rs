//! A campaign, for people.

use std::{collections::BTreeMap, fmt::Display, time::Duration};

use bellwire_schemas::{
    Millis, Rate, Span,
    campaign::{CampaignState, CampaignView, Forecast, HandOver, StagingReport},
};
use indicatif::HumanCount;

/// `--json` has them all.
const BAD_ROWS_SHOWN: usize = 20;
/// Until then, the server's average includes time before the start.
const RATE_SETTLES: Duration = Duration::from_secs(4);

pub fn summary(view: &CampaignView) -> String {
    let CampaignView { name, service, category, .. } = view;
    let people = Some(counted(&view.counts)).filter(|_| view.fired_at.is_some());
    let people =
        people.or_else(|| Some(format!("{} people", HumanCount(view.audience.as_ref()?.people))));
    let line = format!("{name} ({service}, {category})  {}", state(view));
    [line].into_iter().chain(people).collect::<Vec<_>>().join("  ")
}

pub fn live(view: &CampaignView) -> String {
    let forecast = view.forecast.as_ref().filter(|_| view.state == CampaignState::Running);
    let speed = forecast.map(|it| format!("  {}", speed(view, it))).unwrap_or_default();
    format!("{}: {}{speed}", state(view), counted(&view.counts))
}

pub fn after_order(view: &CampaignView) -> Vec<String> {
    let heading = match firing(view).filter(|_| view.already_fired) {
        Some(firing) => format!("{} was already fired {firing}; it is {}", view.name, state(view)),
        None => format!("{} is {}", view.name, state(view)),
    };
    let mut lines = Lines(vec![heading]);
    lines.outlook(view);
    lines.0
}

pub fn in_full(view: &CampaignView) -> Vec<String> {
    let CampaignView { name, service, category, .. } = view;
    let mut lines = Lines(vec![format!("{name} ({service}, {category}) is {}", state(view))]);
    if let Some(report) = &view.audience {
        lines.staging(report);
    }
    if let Some(firing) = firing(view) {
        lines.add("Fired", firing);
        lines.add("By person", counted(&view.counts));
        lines.add("By address", counted(&view.address_counts));
        let HandOver { p50, p95, p99 } = view.handed_over;
        let shares = [(50, p50), (95, p95), (99, p99)].into_iter();
        let shares = shares.filter_map(|(share, by)| Some(format!("{share}% in {}", span(by?))));
        lines.add("Handed over", shares.collect::<Vec<_>>().join(", "));
    }
    lines.outlook(view);
    if let Some(at) = view.finished_at {
        lines.add("Finished", at);
    }
    lines.0
}

struct Lines(Vec<String>);

impl Lines {
    /// Leaves out a line that has nothing to say.
    fn add(&mut self, label: &str, value: impl ToString) {
        let value = value.to_string();
        if !value.is_empty() {
            self.0.push(format!("  {label:<13}{value}"));
        }
    }

    fn staging(&mut self, report: &StagingReport) {
        let rows = [("people", report.people), ("repeated", report.repeated), ("bad", report.bad)];
        self.add("Rows", format!("{}: {}", HumanCount(report.rows), listed(rows)));
        self.add(
            "People",
            listed([
                ("reachable", report.reachable),
                ("opted out", report.opted_out),
                ("with no usable address", report.unreachable),
            ]),
        );
        if report.from_contacts > 0 {
            self.add("Contacts", format!("{} people looked up", HumanCount(report.from_contacts)));
        }
        self.add("Addresses", counted(&report.by_channel));
        let variables =
            report.variables.iter().map(|(name, rows)| match report.rows - report.bad {
                good if good == *rows => name.to_string(),
                _ => format!("{name} (in {} of the rows)", HumanCount(*rows)),
            });
        self.add("Variables", variables.collect::<Vec<_>>().join(", "));
        let shown = &report.bad_rows[..report.bad_rows.len().min(BAD_ROWS_SHOWN)];
        for (index, row) in shown.iter().enumerate() {
            self.add(if index == 0 { "Bad rows" } else { "" }, row);
        }
        if let more @ 1.. = report.bad - shown.len() as u64 {
            self.add("", format!("and {} more", HumanCount(more)));
        }
        for (cause, people) in &report.unrenderable {
            self.add(
                "Warning",
                format!("{} people will be rejected: {cause}", HumanCount(*people)),
            );
        }
        if report.reachable == 0 {
            self.add("Warning", "nobody could be reached when it was staged");
        }
    }

    fn outlook(&mut self, view: &CampaignView) {
        view.not_ready.iter().for_each(|what| self.add("Waiting for", what));
        let Some(forecast) = &view.forecast else { return };
        let ramp = view.ramp.map(|ramp| format!(" after a ramp of {ramp}")).unwrap_or_default();
        match view.pace {
            pace if pace == Rate::MAX => self.add("Pace", format!("max{ramp}")),
            pace => {
                let (rate, takes) =
                    (pace.each_second(), span(sends_left(view) / pace.each_second()));
                self.add("Pace", format!("{}{ramp}: {takes}", per_second(rate)));
            }
        }
        let quotas = forecast.quota_seconds.iter();
        let quotas = quotas.map(|(provider, seconds)| format!("{provider}: {}", span(*seconds)));
        self.add("Quotas", quotas.collect::<Vec<_>>().join(", "));
        if let Some(limit) = &forecast.limited_by {
            self.add("Takes", format!("at least {}, because of {limit}", span(forecast.seconds)));
        }
        if view.state == CampaignState::Running && view.rate > 0.0 {
            self.add("Now", speed(view, forecast));
        }
        if forecast.outlasts_lifetime {
            self.add("Warning", "that outlasts its lifetime, so the last people would get nothing");
        }
    }
}

fn state(view: &CampaignView) -> String {
    let detail = match (view.state, view.starts_at, view.braked_to) {
        (CampaignState::Armed, ..) if view.ready => " and ready".into(),
        (CampaignState::Armed, ..) => ", and not ready yet".into(),
        (CampaignState::Scheduled, Some(at), _) => format!(" for {at}"),
        (CampaignState::Running, _, Some(0.0)) => ", but held by its health URL".into(),
        (CampaignState::Running, _, Some(rate)) => {
            format!(", slowed to {} by its health URL", per_second(rate))
        }
        _ => String::new(),
    };
    format!("{}{detail}", view.state)
}

fn firing(view: &CampaignView) -> Option<String> {
    Some(format!("by {} at {}", view.fired_by.as_ref()?, view.fired_at?))
}

/// The time left is by the present rate, unless a limit asks for more.
fn speed(view: &CampaignView, forecast: &Forecast) -> String {
    let is_new = view.starts_at.is_none_or(|at| Millis::now().since(at) < RATE_SETTLES);
    if is_new || view.rate == 0.0 {
        return format!("at least {} left", span(forecast.seconds));
    }
    let left = (sends_left(view) / view.rate).max(forecast.seconds);
    format!("{}, about {} left", per_second(view.rate), span(left))
}

fn sends_left(view: &CampaignView) -> f64 {
    let pending = view.address_counts.iter().filter(|(status, _)| status.is_pending());
    pending.map(|(_, count)| count).sum::<u64>() as f64
}

fn per_second(rate: f64) -> String {
    match rate {
        ..10.0 => format!("{}/s", (rate * 1000.0).round() / 1000.0),
        _ => format!("{}/s", HumanCount(rate.round() as u64)),
    }
}

fn span(seconds: f64) -> String {
    match seconds {
        ..1.0 => format!("{:.0}ms", seconds * 1000.0),
        ..60.0 => format!("{seconds:.1}s"),
        _ => Span(Duration::from_secs(seconds.round() as u64)).to_string(),
    }
}

fn counted(counts: &BTreeMap<impl Display, u64>) -> String {
    listed(counts.iter().map(|(what, count)| (what, *count)))
}

fn listed(counts: impl IntoIterator<Item = (impl Display, u64)>) -> String {
    let each = counts.into_iter().map(|(what, count)| format!("{} {what}", HumanCount(count)));
    each.collect::<Vec<_>>().join(", ")
}
