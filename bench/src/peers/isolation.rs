//! A private network, for a peer that cannot be told to call anything but the real providers.

use std::{
    env, fs,
    path::PathBuf,
    process::{Command, Stdio},
};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

pub const APNS_HOST: &str = "api.push.apple.com";
const HOSTS: &str = "127.0.0.1 localhost api.push.apple.com fcm.googleapis.com\n";

/// It runs only as the argument of `unshare`, so it cannot cover the machine's own hosts file.
const SET_UP: &str = r#"ip link set lo up && mount --bind "$1" /etc/hosts && shift && exec "$@""#;

/// Proof that this process can reach nothing but its own loopback. Only [`enter`] makes one.
pub struct Isolated(());

#[derive(Serialize, Deserialize)]
struct Errand<T> {
    job: T,
    outside: Surroundings,
}

#[derive(Clone, Serialize, Deserialize)]
struct Surroundings {
    network: PathBuf,
    mounts: PathBuf,
    interfaces: Vec<String>,
    has_our_hosts: bool,
}

impl Surroundings {
    fn here() -> Result<Self> {
        let devices = fs::read_to_string("/proc/self/net/dev")?;
        let names = devices.lines().filter_map(|line| line.rsplit_once(':'));
        Ok(Self {
            network: fs::read_link("/proc/self/ns/net")?,
            mounts: fs::read_link("/proc/self/ns/mnt")?,
            interfaces: names.map(|(name, _)| name.trim().to_owned()).collect(),
            has_our_hosts: fs::read("/etc/hosts")? == HOSTS.as_bytes(),
        })
    }

    fn apart_from(&self, outside: &Self) -> Result<Isolated> {
        ensure!(self.network != outside.network, "the network namespace is not private");
        ensure!(self.mounts != outside.mounts, "the mount namespace is not private");
        let names = &self.interfaces;
        ensure!(names == &["lo"], "loopback is not the only interface: {}", names.join(", "));
        ensure!(self.has_our_hosts, "/etc/hosts does not send the providers' names to loopback");
        Ok(Isolated(()))
    }
}

/// Has a copy of this program do the job in new namespaces, and reads the JSON that it prints.
pub fn delegate<A: DeserializeOwned>(job: impl Serialize) -> Result<A> {
    let hosts = NamedTempFile::new()?;
    fs::write(&hosts, HOSTS)?;
    let errand = serde_json::to_string(&Errand { job, outside: Surroundings::here()? })?;
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", "--mount", "--propagation", "private"]);
    command.args(["sh", "-c", SET_UP, "sh"]).arg(hosts.path()).arg(env::current_exe()?);
    // The command line requires a binary, although nothing in there runs it.
    command.args(["--bellwire", "unused", "--isolated", &errand]);
    let ran = command.stdin(Stdio::null()).output().context("starting unshare")?;
    let complaint = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "in the private network: {}", complaint.trim());
    Ok(serde_json::from_slice(&ran.stdout)?)
}

/// The other end of [`delegate`].
pub fn enter<T: DeserializeOwned>(errand: &str) -> Result<(T, Isolated)> {
    let Errand { job, outside } = serde_json::from_str(errand)?;
    let isolated = Surroundings::here()?.apart_from(&outside);
    Ok((job, isolated.context("refusing to start a peer that could reach the real providers")?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_sign_of_the_outside_is_refused() {
        let outside = Surroundings::here().unwrap();
        let inside = Surroundings {
            network: "net:[1]".into(),
            mounts: "mnt:[2]".into(),
            interfaces: vec!["lo".into()],
            has_our_hosts: true,
        };
        assert!(inside.apart_from(&outside).is_ok());
        for flawed in [
            Surroundings { network: outside.network.clone(), ..inside.clone() },
            Surroundings { mounts: outside.mounts.clone(), ..inside.clone() },
            Surroundings { interfaces: vec!["lo".into(), "eth0".into()], ..inside.clone() },
            Surroundings { has_our_hosts: false, ..inside.clone() },
        ] {
            assert!(flawed.apart_from(&outside).is_err());
        }
    }
}
