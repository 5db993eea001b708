use std::process::ExitCode;

use anyhow::Result;
use bellwire_topology::Role;
use serde_json::json;

use super::ConfigFile;
use crate::{output::Output, process, reload::Reloader, server::Server};

/// Run the pipeline and its HTTP API, until SIGTERM or Ctrl-C. It follows changes to its configuration
#[derive(clap::Args)]
pub struct Serve {
    #[command(flatten)]
    config: ConfigFile,
    /// Some of api, route, deliver, deliver:PROVIDER, callbacks, receipts and store [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    roles: Option<Vec<Role>>,
}

impl Serve {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let stop = process::stop_signal()?;
        let roles = self.roles.as_deref().unwrap_or(&Role::ALL);
        let (reloader, config) = Reloader::load(&self.config.path, roles)?;
        if config.pipeline.providers.is_empty() {
            tracing::warn!("the configuration has no provider, so nothing can be sent");
        }
        if let Some(server) = stop.run_until_cancelled(Server::start(config, roles)).await {
            let server = server?;
            let url = format!("http://{}", server.address);
            let reloading = reloader.follow(server.front.clone(), server.keys.clone());
            let announce_and_wait = async {
                output.show(&json!({ "listening": url }), [format!("listening on {url}")])?;
                stop.run_until_cancelled(reloading).await.unwrap_or(Ok(()))
            };
            server.run_during(announce_and_wait).await?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
