use std::process::ExitCode;

use anyhow::{Result, ensure};
use bellwire_topology::Finding;
use serde_json::json;

use super::ConfigFile;
use crate::{config::Config, output::Output};

/// Test a configuration and what it points at, changing nothing and notifying nobody
#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    config: ConfigFile,
}

impl Check {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let Config { pipeline, places, .. } = Config::load(&self.config.path)?;
        let findings = bellwire_topology::check(&pipeline).await;
        let width = findings.iter().map(|finding| finding.subject.len()).max().unwrap_or(0);
        let (total, mut failed) = (findings.len(), 0);
        for Finding { subject, result } in findings {
            let ok = result.is_ok();
            failed += usize::from(!ok);
            let detail = result.unwrap_or_else(|error| format!("{:#}", places.explain(error)));
            let line =
                format!("{:6}  {subject:width$}  {detail}", if ok { "ok" } else { "FAILED" });
            output.show(&json!({ "subject": subject, "ok": ok, "detail": detail }), [line])?;
        }
        ensure!(failed == 0, "{failed} of {total} checks failed");
        Ok(ExitCode::SUCCESS)
    }
}
