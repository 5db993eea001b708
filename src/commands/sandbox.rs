use std::{
    fs::File,
    io::BufReader,
    net::SocketAddr,
    path::{Path, PathBuf},
    process::ExitCode,
};

use anyhow::{Context, Result};
use bellwire_sandbox::{Options, Script};
use serde_json::json;

use crate::{output::Output, process, text};

/// Run the stand-ins for the providers alone
#[derive(clap::Args)]
pub struct Sandbox {
    /// The folder for its throwaway credentials
    #[arg(long, value_name = "FOLDER", default_value = "bellwire-sandbox")]
    dir: PathBuf,
    /// The providers' TLS port; port 0 picks a free one
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// The port of the control API and the OAuth endpoint
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:8471")]
    control: SocketAddr,
    /// A further name for the server's certificate; may be repeated
    #[arg(long = "host-name", value_name = "NAME")]
    host_names: Vec<String>,
    /// Latency, limits and faults to start with, as JSON
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Count requests without listing them, for benchmarks
    #[arg(long)]
    counting_only: bool,
}

impl Sandbox {
    pub async fn run(self, output: &Output) -> Result<ExitCode> {
        let stop = process::stop_signal()?;
        let Self { dir, listen, control, host_names, script, counting_only } = self;
        let script = match script {
            Some(path) => read_script(&path).with_context(|| path.display().to_string())?,
            None => Script::default(),
        };
        let providers = std::path::absolute(dir.join("providers.toml"))?.display().to_string();
        let options = Options { dir, listen, control, host_names, script, counting_only };
        let sandbox = bellwire_sandbox::Sandbox::start(options)?;

        let (apns, fcm) = (&sandbox.apns().endpoint, &sandbox.fcm().endpoint);
        let control = sandbox.control_url();
        output.show(
            &json!({ "apns": apns, "fcm": fcm, "control": control, "providers_toml": providers }),
            [
                format!("APNs         {apns}"),
                format!("FCM          {fcm}"),
                format!("Control API  {control}"),
                format!("To send here, add the tables in {providers} to your configuration."),
            ],
        )?;
        stop.cancelled().await;
        Ok(ExitCode::SUCCESS)
    }
}

fn read_script(path: &Path) -> Result<Script> {
    Ok(serde_json::from_reader(BufReader::new(text::decode(File::open(path)?)))?)
}
