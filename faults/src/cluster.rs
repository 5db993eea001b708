//! The nodes of a run, and the servers that they need.

use std::{fs, path::Path, time::Duration};

use bellwire_harness::{Deployment, Node, Proxy, Rig, test_variable};
use bellwire_sandbox::{Behaviour, Provider, Script};
use bellwire_schemas::Millis;

use crate::{
    brokers::Brokers,
    doors::Doors,
    evidence::{Cause, Incident},
};

/// So that a fourth node has work too.
pub const PARTITIONS: u32 = 4;
pub const PROVIDER_TIMEOUT: Duration = Duration::from_secs(3);
const LATENCY_MS: u32 = 20;

/// What a deployment on Kafka has besides its nodes.
pub struct Servers {
    pub brokers: Brokers,
    pub store: Proxy,
    pub registry: Proxy,
}

/// Sets the rig up with each provider's quota.
pub fn configure(rig: &mut Rig, each_second: usize) -> Option<Servers> {
    rig.set("categories.login_code.ttl", "24h").set("categories.promotion.pace", "max");
    for provider in ["ios", "android"] {
        rig.configure(&format!(
            "[providers.{provider}]\nrate = '{each_second}/s'\nconnections = 1\ntimeout = '{}s'",
            PROVIDER_TIMEOUT.as_secs()
        ));
    }
    script(rig, Behaviour::default());
    (rig.deployment == Deployment::Kafka).then(|| {
        let brokers = Brokers::start(rig.folder());
        let store = Proxy::to(&test_variable("CQL"));
        let (registry, url) = Proxy::before(&rig.kafka().registry);
        rig.use_cql().set("store.nodes", vec![store.address.to_string()]);
        rig.set("kafka.brokers", &*brokers.addresses).set("kafka.schema_registry", url);
        rig.set("kafka.replication", 3);
        for table in ["kafka", "providers.ios", "providers.android"] {
            rig.set(&format!("{table}.partitions"), PARTITIONS);
        }
        Servers { brokers, store, registry }
    })
}

/// For both providers. Their answers take a while, so that something is always on the wire.
pub fn script(rig: &Rig, behaviour: Behaviour) {
    let behaviour = Behaviour { latency_ms: LATENCY_MS, ..behaviour };
    let script = Script::of(Provider::Apns, behaviour.clone()).and(Provider::Fcm, behaviour);
    rig.sandbox.set_script(script).unwrap();
}

pub struct Nodes<'a> {
    rig: &'a Rig,
    doors: &'a Doors,
    /// Oldest first.
    running: Vec<(String, Node)>,
    named: usize,
}

impl<'a> Nodes<'a> {
    pub fn start(rig: &'a Rig, doors: &'a Doors) -> Self {
        let mut nodes = Self { rig, doors, running: Vec::new(), named: 0 };
        let count = if rig.deployment == Deployment::Kafka { 3 } else { 1 };
        for _ in 0..count {
            let name = nodes.new_name();
            nodes.launch(name);
        }
        nodes.await_ready();
        nodes
    }

    /// A node under a new name starts with an empty disk.
    pub fn new_name(&mut self) -> String {
        self.named += 1;
        format!("node-{}", self.named)
    }

    pub fn launch(&mut self, name: String) {
        let node = self.rig.node(&name).start_unready();
        self.admit(name, node);
    }

    pub fn admit(&mut self, name: String, node: Node) {
        self.doors.urls.write().push(node.url.clone());
        self.running.push((name, node));
    }

    /// It gets no new calls, since its port may soon be another program's. Those in progress go on.
    pub fn take(&mut self, victim: usize) -> (String, Node) {
        let (name, node) = self.running.remove(victim % self.count());
        self.doors.urls.write().retain(|url| *url != node.url);
        (name, node)
    }

    pub fn count(&self) -> usize {
        self.running.len()
    }

    pub fn oldest(&self) -> &(String, Node) {
        &self.running[0]
    }

    pub fn await_ready(&self) {
        self.running.iter().for_each(|(_, node)| node.await_ready());
    }
}

/// The times at which a node has logged that it lost its place in a provider's queue.
pub fn stumbles(folder: &Path) -> Vec<Incident> {
    let logs = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let logs = logs.filter(|path| path.extension().is_some_and(|it| it == "log"));
    let text: String = logs.map(|path| fs::read_to_string(path).unwrap_or_default()).collect();
    let lines = text.lines().filter(|it| it.contains("deliver.") && it.contains("starting again"));
    let times = lines.filter_map(|line| line.split_once(' ')?.0.parse::<Millis>().ok());
    // Its partitions may have moved on a session before it noticed.
    let from = |at: Millis| at - Duration::from_secs(10);
    times.map(|at| Incident { cause: Cause::Starvation, from: from(at), until: at }).collect()
}
