//! A `bellwire serve` process.

use std::{
    ops::Deref,
    path::PathBuf,
    process::{Command, Stdio},
};

use crate::{ADMIN_KEY, Client, Process, Ran, Rig, command, eventually, run, wait_for};

/// A node that is about to start.
pub struct Launch {
    command: Command,
    config: PathBuf,
    binary: PathBuf,
    folder: PathBuf,
    name: String,
}

impl Launch {
    pub(crate) fn new(rig: &Rig, name: &str) -> Self {
        let mut command = rig.command(&["serve"]);
        command.stdin(Stdio::null());
        let (config, binary) = (rig.write_config(name), rig.binary.clone());
        Self { command, config, binary, folder: rig.folder().into(), name: name.into() }
    }

    /// A file to use in place of the rig's configuration.
    pub fn config(self, path: impl Into<PathBuf>) -> Self {
        Self { config: path.into(), ..self }
    }

    /// As `--roles` takes them: `api,route`.
    pub fn roles(mut self, roles: &str) -> Self {
        self.command.args(["--roles", roles]);
        self
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.command.env(name, value);
        self
    }

    /// Returns once the node is ready.
    #[track_caller]
    pub fn start(self) -> Node {
        let node = self.start_unready();
        node.await_ready();
        node
    }

    /// Returns once the node listens.
    #[track_caller]
    pub fn start_unready(self) -> Node {
        let Self { mut command, config, binary, folder, name } = self;
        let mut process = Process::spawn(command.arg("--config").arg(config), &folder.join(&name));
        let url = wait_for("the node to listen", || {
            assert_eq!(process.exit_status(), None, "the node {name} did not start");
            Some(process.stdout().strip_prefix("listening on ")?.split_once('\n')?.0.to_owned())
        });
        Node { process, client: Client::new(url, Some(ADMIN_KEY)), binary, folder }
    }
}

/// Dropping it kills the process. It derefs to a [`Client`] with the admin key.
pub struct Node {
    pub process: Process,
    client: Client,
    binary: PathBuf,
    folder: PathBuf,
}

impl Node {
    #[track_caller]
    pub fn await_ready(&self) {
        eventually("the node to be ready", || self.get("/readyz").status == 200);
    }

    /// SIGTERM, after which it must exit with success.
    #[track_caller]
    pub fn stop(mut self) {
        let status = self.process.terminate();
        assert!(status.success(), "the node ended with {status}");
    }

    /// `kill -9`.
    #[track_caller]
    pub fn kill(mut self) {
        assert_eq!(self.process.exit_status(), None, "the node had already ended");
    }

    /// A client command that points at this node, with the admin key.
    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command::bellwire(&self.binary, &self.folder, arguments);
        command.env("BELLWIRE_URL", &self.url).env("BELLWIRE_KEY", ADMIN_KEY);
        command
    }

    #[track_caller]
    pub fn cli(&self, arguments: &[&str]) -> Ran {
        run(&mut self.command(arguments), "")
    }
}

impl Deref for Node {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}
