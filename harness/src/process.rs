//! A child process that cannot outlive its handle.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::wait_for;

pub struct Process {
    child: Child,
    stdout: PathBuf,
    stderr: PathBuf,
}

impl Process {
    /// Output goes to `STEM.out`, and errors to `STEM.log` after those of earlier processes.
    #[track_caller]
    pub fn spawn(command: &mut Command, stem: &Path) -> Self {
        let (stdout, stderr) = (stem.with_added_extension("out"), stem.with_added_extension("log"));
        command.stdout(File::create(&stdout).unwrap());
        command.stderr(File::options().create(true).append(true).open(&stderr).unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}"));
        Self { child, stdout, stderr }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn stderr(&self) -> String {
        fs::read_to_string(&self.stderr).unwrap()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    #[track_caller]
    pub fn await_exit(&mut self) -> ExitStatus {
        wait_for("the process to exit", || self.exit_status())
    }

    /// SIGTERM, and the exit that follows.
    #[track_caller]
    pub fn terminate(&mut self) -> ExitStatus {
        self.signal(Signal::TERM);
        self.await_exit()
    }

    /// SIGHUP.
    pub fn hang_up(&mut self) {
        self.signal(Signal::HUP);
    }

    /// SIGSTOP.
    pub fn freeze(&mut self) {
        self.signal(Signal::STOP);
    }

    pub fn thaw(&mut self) {
        self.signal(Signal::CONT);
    }

    #[track_caller]
    fn signal(&mut self, signal: Signal) {
        // Once reaped, the id may be another process's.
        assert_eq!(self.exit_status(), None, "the process has already ended");
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// In bytes.
    pub fn resident_memory(&self) -> u64 {
        self.memory("VmRSS:")
    }

    /// In bytes.
    pub fn peak_memory(&self) -> u64 {
        self.memory("VmHWM:")
    }

    pub(crate) fn memory(&self, label: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.id())).unwrap();
        let kibibytes = status.split_whitespace().skip_while(|word| *word != label).nth(1);
        kibibytes.unwrap().parse::<u64>().unwrap() << 10
    }

    /// User and system time, over all threads.
    pub fn cpu_time(&self) -> Duration {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let after_name = stat.rsplit_once(')').unwrap().1.split_whitespace();
        let ticks: u64 = after_name.skip(11).take(2).map(|it| it.parse::<u64>().unwrap()).sum();
        Duration::from_secs_f64(ticks as f64 / rustix::param::clock_ticks_per_second() as f64)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // It may have ended already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
