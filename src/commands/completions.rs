use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::{Cli, output::Output};

/// Print a script that completes this command in a shell
#[derive(clap::Args)]
pub struct Completions {
    shell: Shell,
}

impl Completions {
    pub fn run(self, output: &Output) -> Result<ExitCode> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "bellwire", &mut script);
        let script = String::from_utf8(script)?.replace('\t', "    ");
        output.show(&script, script.lines())?;
        Ok(ExitCode::SUCCESS)
    }
}
