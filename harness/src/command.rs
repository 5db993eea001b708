//! Programs that run to their end.

use std::{
    fs::{self, File},
    path::Path,
    process::{Command, ExitStatus},
};

use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::Process;

pub(crate) fn bellwire(binary: &Path, folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(binary);
    command.args(arguments).current_dir(folder);
    // The developer's own may name a real deployment.
    command.env_remove("BELLWIRE_URL").env_remove("BELLWIRE_KEY");
    command.env("AWS_EC2_METADATA_DISABLED", "true").env("NO_COLOR", "1");
    command
}

#[derive(Debug)]
pub struct Ran {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a command with `input` on its standard input.
#[track_caller]
pub fn run(command: &mut Command, input: &str) -> Ran {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("input");
    fs::write(&path, input).unwrap();
    let mut process = Process::spawn(command.stdin(File::open(&path).unwrap()), &path);
    Ran { status: process.await_exit(), stdout: process.stdout(), stderr: process.stderr() }
}

impl Ran {
    /// The output of a command that must have succeeded.
    #[track_caller]
    pub fn success(self) -> String {
        assert!(self.status.success(), "{}\n{}\n{}", self.status, self.stdout, self.stderr);
        self.stdout
    }

    /// All that a command wrote, which must have failed.
    #[track_caller]
    pub fn failure(self) -> String {
        assert!(self.status.code().is_some_and(|code| code != 0), "{self:?}");
        self.stdout + &self.stderr
    }

    /// The JSON values that a successful command printed.
    #[track_caller]
    pub fn json<T: DeserializeOwned>(self) -> Vec<T> {
        let text = self.success();
        let values = serde_json::Deserializer::from_str(&text).into_iter();
        values.collect::<Result<_, _>>().unwrap_or_else(|error| panic!("{error}: {text}"))
    }
}
