//! One test's world: a folder, a sandbox, a configuration and, on Kafka, topics of its own.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use anyhow::Context;
use bellwire_sandbox::{Behaviour, Options, Provider, Received, Sandbox, Script};
use scylla::client::session_builder::SessionBuilder;
use tempfile::TempDir;
use toml::{Table, Value};

use crate::{Kafka, Launch, Node, RUNTIME, eventually, test_variable, token};

pub const ADMIN_KEY: &str = "admin-key-0123456789abcdef012345678";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deployment {
    Embedded,
    /// With the registry and three partitions. The store is embedded until [`Rig::use_cql`].
    Kafka,
}

pub struct Rig {
    pub sandbox: Sandbox,
    pub deployment: Deployment,
    pub(crate) binary: PathBuf,
    config: Table,
    kafka: Option<Kafka>,
    keyspace: Option<String>,
    folder: TempDir,
}

impl Rig {
    /// The configuration starts as `defaults.toml`.
    pub fn new(binary: impl Into<PathBuf>, deployment: Deployment) -> Self {
        Self::with_sandbox(binary, deployment, |_| {})
    }

    pub fn with_sandbox(
        binary: impl Into<PathBuf>,
        deployment: Deployment,
        adjust: impl FnOnce(&mut Options),
    ) -> Self {
        let folder = TempDir::with_prefix("bellwire-rig-").unwrap();
        let mut options = Options::new(folder.path().join("sandbox"));
        adjust(&mut options);
        let sandbox = Sandbox::start(options).unwrap();
        let providers = sandbox.providers_toml().to_owned();
        let (binary, config) = (binary.into(), Table::new());
        let mut rig =
            Self { sandbox, deployment, binary, config, kafka: None, keyspace: None, folder };
        rig.configure(include_str!("defaults.toml")).configure(&providers);
        rig.set("server.admin_key", ADMIN_KEY);
        if deployment == Deployment::Kafka {
            let kafka = Kafka::new();
            rig.set("kafka.brokers", kafka.brokers.as_str())
                .set("kafka.prefix", kafka.prefix.as_str())
                .set("kafka.schema_registry", kafka.registry.as_str())
                .set("kafka.partitions", 3);
            rig.kafka = Some(kafka);
        }
        rig
    }

    /// Merges TOML over the configuration, for the nodes started from now on.
    pub fn configure(&mut self, toml: &str) -> &mut Self {
        merge(&mut self.config, toml.parse().unwrap());
        self
    }

    /// Sets a dotted key, such as `providers.ios.rate`.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) -> &mut Self {
        self.configure(&format!("{key} = {}", value.into()))
    }

    /// Removes a dotted key, or a whole table.
    pub fn unset(&mut self, key: &str) -> &mut Self {
        let mut names = key.split('.');
        let last = names.next_back().unwrap();
        let table = names.fold(&mut self.config, |table, name| table[name].as_table_mut().unwrap());
        assert!(table.remove(last).is_some(), "{key} is not set");
        self
    }

    /// On Kafka, keeps delivery state in a new keyspace, which takes seconds to make. Without
    /// this, each node's look-ups know only what that node stored.
    pub fn use_cql(&mut self) -> &mut Self {
        if let Some(kafka) = &self.kafka {
            let keyspace = kafka.prefix.replace('-', "_");
            self.set("store.nodes", vec![test_variable("CQL")]).set("store.keyspace", &*keyspace);
            self.keyspace = Some(keyspace);
        }
        self
    }

    /// Has Cassandra write these tables to disk within a second or so. Gives the keyspace.
    pub fn flush_store(&self, tables: &[&str]) -> anyhow::Result<&str> {
        let keyspace = self.keyspace.as_deref().context("this rig has no CQL store")?;
        for table in tables {
            let alter =
                format!("ALTER TABLE {keyspace}.{table} WITH memtable_flush_period_in_ms = 1000");
            RUNTIME.block_on(execute(alter))?;
        }
        Ok(keyspace)
    }

    pub fn key_of(&self, service: &str) -> &str {
        self.config["services"][service]["key"].as_str().unwrap()
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn data_dir(&self, node: &str) -> PathBuf {
        self.folder().join(format!("{node}-data"))
    }

    /// Writes the configuration as it is now, with the data folder of the named node.
    pub fn write_config(&self, node: &str) -> PathBuf {
        let mut config = self.config.clone();
        let server = config["server"].as_table_mut().unwrap();
        server.insert("data_dir".into(), self.data_dir(node).display().to_string().into());
        let path = self.folder().join(format!("{node}.toml"));
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    /// Starts the node `a` with every role, and waits until it is ready.
    pub fn serve(&self) -> Node {
        self.node("a").start()
    }

    /// A node started again under the same name finds its data folder.
    pub fn node(&self, name: &str) -> Launch {
        Launch::new(self, name)
    }

    /// `bellwire ARGUMENTS` in the rig's folder, for [`run`](crate::run).
    pub fn command(&self, arguments: &[&str]) -> Command {
        crate::command::bellwire(&self.binary, self.folder(), arguments)
    }

    pub fn kafka(&self) -> &Kafka {
        self.kafka.as_ref().expect("this rig is on the embedded log")
    }

    /// Replaces the sandbox's whole script.
    pub fn script(&self, provider: Provider, behaviour: Behaviour) {
        self.sandbox.set_script(Script::of(provider, behaviour)).unwrap();
    }

    /// Has every provider answer at once again.
    pub fn heal(&self) {
        self.sandbox.set_script(Script::default()).unwrap();
    }

    /// The addresses that the providers accepted, in order of arrival, repeats included.
    pub fn accepted(&self) -> Vec<String> {
        let received = self.sandbox.received().into_iter();
        received.filter(Received::accepted).map(|request| request.address).collect()
    }

    /// Waits until the providers have accepted at least this many different addresses.
    #[track_caller]
    pub fn await_accepted(&self, addresses: u64) {
        eventually(&format!("{addresses} addresses to be accepted"), || {
            let counters = self.sandbox.counters();
            counters.apns.distinct_addresses + counters.fcm.distinct_addresses >= addresses
        });
    }

    /// The providers accepted the [`token`] of each number once, and nothing else.
    #[track_caller]
    pub fn assert_accepted_once(&self, numbers: impl IntoIterator<Item = u64>) {
        let mut surplus = BTreeMap::<_, i64>::new();
        self.accepted().into_iter().for_each(|it| *surplus.entry(it).or_default() += 1);
        numbers.into_iter().for_each(|it| *surplus.entry(token(it)).or_default() -= 1);
        surplus.retain(|_, count| *count != 0);
        let first: Vec<_> = surplus.iter().take(5).collect();
        assert!(first.is_empty(), "{} addresses are over or short: {first:?}", surplus.len());
    }

    fn show_logs(&self) {
        for entry in fs::read_dir(self.folder()).into_iter().flatten().flatten() {
            if entry.path().extension().is_some_and(|it| it == "log") {
                let text = fs::read_to_string(entry.path()).unwrap_or_default();
                let lines: Vec<_> = text.lines().collect();
                let last = lines[lines.len().saturating_sub(60)..].join("\n");
                eprintln!("---- the end of {}\n{last}", entry.file_name().display());
            }
        }
        eprintln!("---- the sandbox\n{:?}", self.sandbox.counters());
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if thread::panicking() {
            self.show_logs();
        }
        if let Some(keyspace) = &self.keyspace
            && let Err(error) =
                RUNTIME.block_on(execute(format!("DROP KEYSPACE IF EXISTS {keyspace}")))
        {
            eprintln!("the keyspace {keyspace} is left behind: {error:#}");
        }
    }
}

async fn execute(statement: String) -> anyhow::Result<()> {
    let server = SessionBuilder::new().known_node(test_variable("CQL"));
    let session = server.fetch_schema_metadata(false).build().await?;
    session.query_unpaged(statement, ()).await?;
    Ok(())
}

fn merge(base: &mut Table, over: Table) {
    for (key, value) in over {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(inner)), Value::Table(more)) => merge(inner, more),
            (_, value) => drop(base.insert(key, value)),
        }
    }
}
