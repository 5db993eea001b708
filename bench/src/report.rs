//! Figures beside their targets, as tables or as JSON.

use std::{fmt, fs, thread};

use anyhow::Result;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    processor: String,
    cores: usize,
    build: &'static str,
    pub scenarios: Vec<Section>,
}

#[derive(Default, Serialize)]
pub struct Section {
    pub name: &'static str,
    pub rows: Vec<Row>,
    notes: Vec<String>,
    pub failures: Vec<String>,
}

#[derive(Serialize)]
pub struct Row {
    name: String,
    pub figures: Vec<Figure>,
}

#[derive(Serialize)]
pub struct Figure {
    name: String,
    unit: Unit,
    value: f64,
    #[serde(flatten)]
    verdict: Option<Verdict>,
}

#[derive(Serialize)]
struct Verdict {
    target: Target,
    met: bool,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    AtLeast(f64),
    Under(f64),
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    Count,
    PerSecond,
    Ratio,
    Milliseconds,
    Seconds,
    Megabytes,
    Bytes,
    Percent,
    /// These get a table of their own.
    #[serde(rename = "cpu_microseconds_per_push")]
    CpuPerPush,
}

impl Unit {
    fn suffix_and_decimals(self) -> (&'static str, usize) {
        match self {
            Self::Count => ("", 0),
            Self::PerSecond => ("/s", 0),
            Self::Ratio => ("", 2),
            Self::Milliseconds => (" ms", 1),
            Self::Seconds => (" s", 1),
            Self::Megabytes => (" MB", 0),
            Self::Bytes => (" B", 0),
            Self::Percent => (" %", 1),
            Self::CpuPerPush => ("", 2),
        }
    }
}

impl Report {
    pub fn new() -> Result<Self> {
        let about = fs::read_to_string("/proc/cpuinfo")?;
        let model = about.lines().find_map(|it| it.strip_prefix("model name")?.split_once(": "));
        Ok(Self {
            processor: model.map_or("an unnamed processor", |(_, name)| name).into(),
            cores: thread::available_parallelism()?.get(),
            build: if cfg!(debug_assertions) { "unoptimised" } else { "release" },
            scenarios: Vec::new(),
        })
    }
}

impl Section {
    pub fn new(name: &'static str) -> Self {
        Self { name, ..Self::default() }
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    /// Records a failure, so that the other runs are still made.
    pub fn keep<T>(&mut self, run: &str, result: Result<T>) -> Option<T> {
        let noted = result.inspect_err(|error| {
            let failure = format!("{run} failed: {error:#}");
            eprintln!("{failure}");
            self.failures.push(failure);
        });
        noted.ok()
    }

    fn table(&self, f: &mut fmt::Formatter, title: &str, shown: fn(Unit) -> bool) -> fmt::Result {
        // The fullest row sets the order of the columns.
        let mut fullest_first: Vec<_> = self.rows.iter().collect();
        fullest_first.sort_by_key(|row| std::cmp::Reverse(row.figures.len()));
        let mut columns = Vec::<&Figure>::new();
        for figure in fullest_first.iter().flat_map(|row| &row.figures) {
            if shown(figure.unit) && !columns.iter().any(|it| it.name == figure.name) {
                columns.push(figure);
            }
        }
        if columns.is_empty() {
            return Ok(());
        }

        let mut lines = vec![vec![title.to_owned()]];
        lines[0].extend(columns.iter().map(|it| it.heading()));
        for row in &self.rows {
            let cell = |column: &&Figure| {
                let figure = row.figures.iter().find(|it| it.name == column.name);
                figure.map_or("-".into(), Figure::to_string)
            };
            lines.push([row.name.clone()].into_iter().chain(columns.iter().map(cell)).collect());
        }
        let width = |place: usize| lines.iter().map(|it| it[place].chars().count()).max();
        writeln!(f)?;
        for line in &lines {
            write!(f, "{:1$}", line[0], width(0).unwrap_or(0))?;
            for (place, cell) in line.iter().enumerate().skip(1) {
                write!(f, "  {cell:>0$}", width(place).unwrap_or(0))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

impl Row {
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), figures: Vec::new() }
    }

    pub fn aim(&mut self, figure: &str, target: Target) {
        self.figures.iter_mut().filter(|it| it.name == figure).for_each(|it| it.judge(target));
    }
}

impl Figure {
    pub fn new(name: &str, unit: Unit, value: f64) -> Self {
        Self { name: name.into(), unit, value, verdict: None }
    }

    pub fn against(mut self, target: Target) -> Self {
        self.judge(target);
        self
    }

    fn judge(&mut self, target: Target) {
        let met = match target {
            Target::AtLeast(least) => self.value >= least,
            Target::Under(limit) => self.value < limit,
        };
        self.verdict = Some(Verdict { target, met });
    }

    pub fn heading(&self) -> String {
        self.name.replace('_', " ") + self.unit.suffix_and_decimals().0
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let decimals = self.unit.suffix_and_decimals().1;
        write!(f, "{:.decimals$}", self.value)?;
        let Some(Verdict { target, met }) = self.verdict else { return Ok(()) };
        let (sign, bound) = match target {
            Target::AtLeast(bound) => ('≥', bound),
            Target::Under(bound) => ('<', bound),
        };
        write!(f, " ({sign}{bound:.decimals$} {})", if met { "ok" } else { "MISS" })
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{} cores of {}, {} build", self.cores, self.processor, self.build)?;
        for section in &self.scenarios {
            section.table(f, section.name, |unit| unit != Unit::CpuPerPush)?;
            section.table(f, "CPU µs per push", |unit| unit == Unit::CpuPerPush)?;
            let remarks = section.notes.iter().chain(&section.failures);
            remarks.enumerate().try_for_each(|(place, remark)| {
                writeln!(f, "{}{remark}", if place == 0 { "\n" } else { "" })
            })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_figure_stands_beside_its_target() {
        let judged = |value, target| {
            let mut row = Row::new("run");
            row.figures.push(Figure::new("it", Unit::Seconds, value));
            row.aim("it", target);
            row.figures[0].to_string()
        };
        assert_eq!(judged(2.0, Target::AtLeast(2.0)), "2.0 (≥2.0 ok)");
        assert_eq!(judged(1.9, Target::AtLeast(2.0)), "1.9 (≥2.0 MISS)");
        assert_eq!(judged(1.9, Target::Under(2.0)), "1.9 (<2.0 ok)");
        assert_eq!(judged(2.0, Target::Under(2.0)), "2.0 (<2.0 MISS)");
    }
}
