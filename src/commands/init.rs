use std::{
    fs::OpenOptions,
    io::{ErrorKind, Write},
    os::unix::fs::OpenOptionsExt,
    process::ExitCode,
};

use anyhow::{Context, Result, bail};
use serde_json::json;

use super::ConfigFile;
use crate::{config::starter, output::Output};

/// Write a commented configuration with fresh keys
#[derive(clap::Args)]
pub struct Init {
    #[command(flatten)]
    config: ConfigFile,
}

impl Init {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let name = self.config.path.display().to_string();
        let file =
            OpenOptions::new().write(true).create_new(true).mode(0o600).open(&self.config.path);
        match file.and_then(|mut file| file.write_all(starter().as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{name} exists already, and was left as it is")
            }
            written => written.with_context(|| format!("cannot write {name}"))?,
        }
        output.show(
            &json!({ "config": name }),
            [
                &format!("Wrote {name}, with fresh keys that only you can read."),
                "Add a provider to it, test it with `bellwire check`, and run `bellwire serve`.",
                "Other commands then need one of its keys in BELLWIRE_KEY.",
            ],
        )?;
        Ok(ExitCode::SUCCESS)
    }
}
