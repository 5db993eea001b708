//! A PostgreSQL server of one test's own, on loopback.

use std::{
    fs,
    net::TcpListener,
    os::unix::{
        fs::{PermissionsExt, chown},
        process::CommandExt,
    },
    path::Path,
    process::Command,
};

use rustix::process::{Pid, Signal, geteuid, kill_process};
use tempfile::TempDir;

use crate::{Process, test_variable, wait_for};

const LOGIN: &str = "bellwire";

pub struct Postgres {
    pub port: u16,
    process: Process,
    folder: TempDir,
}

impl Postgres {
    pub const PASSWORD: &str = "a-test-password";

    pub fn primary() -> Self {
        Self::start(initialised(), &[])
    }

    /// A primary that also offers TLS, with this certificate and key in PEM.
    pub fn with_tls(certificate: &str, key: &str) -> Self {
        let folder = initialised();
        write_private(&folder.path().join("data/server.crt"), certificate);
        write_private(&folder.path().join("data/server.key"), key);
        Self::start(folder, &["--ssl=on"])
    }

    /// A streaming replica, which starts with all that this server has now.
    pub fn standby(&self) -> Self {
        let folder = new_folder();
        let options = ["--pgdata=data", "--write-recovery-conf", "--checkpoint=fast", "--no-sync"];
        finish(program("pg_basebackup", &folder).args(options).args(["--dbname", &self.url()]));
        Self::start(folder, &[])
    }

    pub fn url(&self) -> String {
        format!("postgres://{LOGIN}:{}@127.0.0.1:{}/postgres", Self::PASSWORD, self.port)
    }

    /// Runs statements, and gives the rows of the last as `psql` prints them unaligned.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> String {
        let options = ["--no-psqlrc", "--no-align", "--tuples-only", "--command", statements];
        finish(program("psql", &self.folder).args(options).arg(self.url())).trim().to_owned()
    }

    fn start(folder: TempDir, settings: &[&str]) -> Self {
        // Another program may take the port between this look and the server's start.
        let mut log = String::new();
        for attempt in 0..5 {
            let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
            let mut command = program("postgres", &folder);
            command.args([
                "-D",
                "data",
                "-F",
                "-h",
                "127.0.0.1",
                "-k",
                "",
                "-p",
                &port.to_string(),
            ]);
            let stem = folder.path().join(format!("server-{attempt}"));
            let mut process = Process::spawn(command.args(settings), &stem);
            let is_ready = wait_for("PostgreSQL to start", || match process.exit_status() {
                Some(_) => Some(false),
                None => process.stderr().contains("ready to accept").then_some(true),
            });
            if is_ready {
                return Self { port, process, folder };
            }
            log = process.stderr();
        }
        panic!("PostgreSQL does not start: {log}");
    }
}

impl Drop for Postgres {
    /// Unlike a kill, an immediate shutdown takes the server's children and shared memory with it.
    fn drop(&mut self) {
        if self.process.exit_status().is_none() {
            let server = Pid::from_raw(self.process.id().cast_signed()).unwrap();
            kill_process(server, Signal::QUIT).unwrap();
            self.process.await_exit();
        }
    }
}

/// PostgreSQL refuses to run as root, so root runs it as `nobody`.
fn other_owner() -> Option<u32> {
    geteuid().is_root().then_some(65534)
}

fn new_folder() -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    chown(folder.path(), other_owner(), other_owner()).unwrap();
    folder
}

fn write_private(path: &Path, content: &str) {
    fs::write(path, content).unwrap();
    fs::set_permissions(path, fs::Permissions::from_mode(0o600)).unwrap();
    chown(path, other_owner(), other_owner()).unwrap();
}

fn initialised() -> TempDir {
    let folder = new_folder();
    write_private(&folder.path().join("password"), Postgres::PASSWORD);
    let login = ["--username", LOGIN, "--pwfile=password", "--auth=scram-sha-256"];
    let options = ["--pgdata=data", "--encoding=UTF8", "--no-locale", "--no-sync"];
    finish(program("initdb", &folder).args(login).args(options));
    folder
}

fn program(name: &str, folder: &TempDir) -> Command {
    let mut command = Command::new(Path::new(&test_variable("POSTGRES_BIN")).join(name));
    command.current_dir(folder).env_clear();
    if let Some(id) = other_owner() {
        command.uid(id).gid(id);
    }
    command
}

#[track_caller]
fn finish(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}
