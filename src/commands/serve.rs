use std::process::ExitCode;

use anyhow::Result;
use bellwire_topology::Role;
use serde_json::json;

use super::ConfigFile;
use crate::{config::Config, output::Output, process, server::Server};

/// Run the pipeline and its HTTP API, until SIGTERM or Ctrl-C
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFile,
    /// Some of api, route, deliver, deliver:PROVIDER, receipts and store [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    roles: Option<Vec<Role>>,
}

impl Serve {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let stop = process::stop_signal()?;
        let config = Config::load(&self.config.path)?;
        if config.pipeline.providers.is_empty() {
            tracing::warn!("the configuration has no provider, so nothing can be sent");
        }
        let roles = self.roles.as_deref().unwrap_or(&Role::ALL);
        if let Some(server) = stop.run_until_cancelled(Server::start(config, roles)).await {
            let server = server?;
            let url = format!("http://{}", server.address);
            let announce_and_wait = async {
                output.show(&json!({ "listening": url }), [format!("listening on {url}")])?;
                stop.cancelled().await;
                Ok(())
            };
            server.run_during(announce_and_wait).await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
