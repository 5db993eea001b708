//! What one run found, whoever the sender was.

use std::time::Duration;

use bellwire_sandbox::Latency;
use serde::{Deserialize, Serialize};

use crate::{
    cpu::Usage,
    report::{Figure, Row, Unit},
};

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    pub pushes: u64,
    /// From the first submission to the last push.
    pub sending: Duration,
    /// From each submission to its push.
    pub latency: Option<Latency>,
    pub cpu: Usage,
    /// The sender's, in bytes.
    pub peak_memory: Option<u64>,
    pub tail: Option<Tail>,
}

/// How long after the last push each was complete.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tail {
    pub receipts: Duration,
    pub store: Duration,
}

impl Measurement {
    pub fn seconds(&self) -> f64 {
        self.sending.as_secs_f64()
    }

    pub fn rate(&self) -> f64 {
        self.pushes as f64 / self.seconds()
    }

    /// In microseconds.
    pub fn cpu_per_push(&self) -> impl Iterator<Item = (&str, f64)> {
        let each = |time: &Duration| time.as_secs_f64() * 1e6 / self.pushes as f64;
        self.cpu.0.iter().map(move |(name, time)| (name.as_str(), each(time)))
    }

    /// The sender's own, in microseconds for each push.
    pub fn cost(&self) -> f64 {
        self.cpu_per_push().find(|(name, _)| *name == "sender").map_or(f64::NAN, |(_, cost)| cost)
    }

    pub fn p99_ms(&self) -> f64 {
        self.latency.map_or(f64::INFINITY, |it| it.p99_us as f64 / 1e3)
    }

    /// Shows progress, since the tables come only at the end.
    pub fn announced(&self, name: &str) -> &Self {
        let (pushes, seconds, rate) = (self.pushes, self.seconds(), self.rate());
        let p99 = self.latency.map(|_| format!(", p99 {:.1} ms", self.p99_ms()));
        eprintln!("{name}: {pushes} in {seconds:.2} s, {rate:.0}/s{}", p99.unwrap_or_default());
        self
    }

    pub fn latency_row(&self, name: &str) -> Row {
        let mut row = Row::new(name);
        row.figures.push(Figure::new("pushes", Unit::Count, self.pushes as f64));
        if let Some(Latency { p50_us, p99_us, max_us, .. }) = self.latency {
            for (name, micros) in [("p50", p50_us), ("p99", p99_us), ("max", max_us)] {
                row.figures.push(Figure::new(name, Unit::Milliseconds, micros as f64 / 1e3));
            }
        }
        row
    }

    pub fn throughput_row(&self, name: &str) -> Row {
        let mut row = self.latency_row(name);
        let figures = &mut row.figures;
        figures.insert(1, Figure::new("rate", Unit::PerSecond, self.rate()));
        if let Some(bytes) = self.peak_memory {
            figures.push(Figure::new("memory", Unit::Megabytes, bytes as f64 / 1e6));
        }
        if let Some(Tail { receipts, store }) = self.tail {
            for (name, after) in [("receipts_done", receipts), ("store_done", store)] {
                figures.push(Figure::new(name, Unit::Seconds, after.as_secs_f64()));
            }
        }
        figures
            .extend(self.cpu_per_push().map(|(name, it)| Figure::new(name, Unit::CpuPerPush, it)));
        row
    }
}
