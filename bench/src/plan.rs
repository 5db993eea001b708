//! How large the runs are, and how often each is made.

use std::{borrow::Borrow, num::NonZero, path::PathBuf};

use anyhow::{Result, ensure};

use crate::{measurement::Measurement, sizes::Sizes};

#[derive(clap::Args)]
pub struct Plan {
    /// Small sizes, to see that everything works
    #[arg(long)]
    quick: bool,
    /// Notifications in each run of `events` [default: 1000000, or 20000 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=10_000_000))]
    pub events: Option<u64>,
    /// The length of `soak` [default: 30, or 1 with --quick]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1200))]
    pub minutes: Option<u64>,
    /// The categories' `dedupe` in `soak`, such as 1m [default: Bellwire's]
    #[arg(long, value_name = "SPAN")]
    pub dedupe: Option<String>,
    /// How long providers take to answer [default: 50 in `providers` and `commands`, 0 in `events`]
    #[arg(long, value_name = "MS")]
    pub latency: Option<u32>,
    #[command(flatten)]
    pub sizes: Sizes,
    /// Make each run this many times, and report the median one
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZero<u8>,
    /// Make only the runs whose names contain one of these
    #[arg(long, value_name = "TEXT,…", value_delimiter = ',')]
    only: Vec<String>,
    /// The binary to measure
    #[arg(long, value_name = "FILE", env = "BELLWIRE_BINARY", hide_env_values = true)]
    pub bellwire: PathBuf,
    /// gorush's binary
    #[arg(long, value_name = "FILE", env = "GORUSH", hide_env_values = true)]
    pub gorush: Option<PathBuf>,
}

impl Plan {
    pub fn check(&self) -> Result<()> {
        for binary in self.gorush.iter().chain([&self.bellwire]) {
            // They are started in other folders.
            let usable = binary.is_absolute() && binary.is_file();
            ensure!(usable, "{} is not the absolute path of a file", binary.display());
        }
        Ok(())
    }

    pub fn size(&self, full: u64, quick: u64) -> u64 {
        if self.quick { quick } else { full }
    }

    pub fn slow_latency(&self) -> u32 {
        self.latency.unwrap_or(50)
    }

    pub fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| name.contains(part))
    }

    /// Of two in the middle, it gives the worse.
    pub fn median<Run: Borrow<Measurement>>(
        &self,
        name: &str,
        cost: fn(&Measurement) -> f64,
        mut run: impl FnMut() -> Result<Run>,
    ) -> Result<Run> {
        let mut all = Vec::new();
        for _ in 0..self.repeat.get() {
            let made = run()?;
            made.borrow().announced(name);
            all.push(made);
        }
        all.sort_by(|a, b| cost(a.borrow()).total_cmp(&cost(b.borrow())));
        Ok(all.swap_remove(all.len() / 2))
    }
}
