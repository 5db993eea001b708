//! Runs `collector.py`, which decodes exports with OpenTelemetry's own package.

use std::{collections::BTreeMap, process::Command};

use serde::Deserialize;

use crate::support::*;

/// The collector wants it in a header, exactly as it is written here.
pub const COLLECTOR_KEY: &str = "collector%20key-0123456789";

#[derive(Debug, Deserialize)]
pub struct Span {
    pub service: String,
    pub name: String,
    pub kind: String,
    pub trace: String,
    pub id: String,
    pub parent: String,
    pub start: u64,
    pub end: u64,
    pub error: Option<String>,
    pub attributes: BTreeMap<String, String>,
}

impl Span {
    /// The request's id.
    pub fn request(&self) -> &str {
        &self.attributes["bellwire.id"]
    }
}

pub struct Collector(pub Process);

impl Collector {
    /// The rig's nodes export to it from now on.
    pub fn start(rig: &mut Rig) -> Self {
        let mut command = Command::new(test_variable("PYTHON"));
        command.arg(project_file("tests/integration/telemetry/collector.py")).arg(COLLECTOR_KEY);
        let process = Process::spawn(&mut command, &rig.folder().join("collector"));
        let port = wait_for("the collector to listen", || {
            Some(process.stdout().split_once('\n')?.0.to_owned())
        });
        rig.set("telemetry.otlp", format!("http://127.0.0.1:{port}"))
            .set("telemetry.headers.x-api-key", COLLECTOR_KEY);
        Self(process)
    }

    /// A node that has stopped has exported all of its own.
    pub fn spans(&self) -> Vec<Span> {
        let text = self.0.stdout();
        let whole = text.split_inclusive('\n').skip(1).filter(|line| line.ends_with('\n'));
        whole.map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}
