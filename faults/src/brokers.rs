//! Three small Kafka brokers of the run's own, each also a controller.

use std::{
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use bellwire_harness::{Process, eventually, test_variable};
use rdkafka::{
    ClientConfig,
    consumer::{BaseConsumer, Consumer},
};

pub const BROKERS: usize = 3;
const CLUSTER_ID: &str = "YmVsbHdpcmUtZmF1bHRzMQ";

/// Compiling with C1 alone halves the cost of a start.
const JAVA_OPTIONS: &str = "-Xmx640m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xmn128m \
    -XX:+ExitOnOutOfMemoryError -XX:-UsePerfData -Djava.net.preferIPv4Stack=true \
    -Dorg.slf4j.simpleLogger.defaultLogLevel=warn -Dorg.slf4j.simpleLogger.showDateTime=true";

/// Timeouts are Kafka's defaults.
const PROPERTIES: &str = "
process.roles=broker,controller
controller.listener.names=CONTROLLER
auto.create.topics.enable=false
offsets.topic.num.partitions=3
transaction.state.log.num.partitions=3
group.initial.rebalance.delay.ms=0
leader.imbalance.check.interval.seconds=60
log.index.size.max.bytes=262144
log.cleaner.dedupe.buffer.size=16777216
num.network.threads=1
num.io.threads=2
group.coordinator.threads=1
";

/// Ports below the ephemeral range, so that none is taken while its server is down.
pub fn free_ports(count: usize) -> Vec<u16> {
    let candidates = (fastrand::u16(26_500..32_000)..32_768)
        .filter(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok());
    let ports: Vec<_> = candidates.take(count).collect();
    assert_eq!(ports.len(), count, "there are too few free ports");
    ports
}

pub struct Brokers {
    pub addresses: String,
    folder: PathBuf,
    processes: [Option<Process>; BROKERS],
}

impl Brokers {
    pub fn start(folder: &Path) -> Self {
        let ports = free_ports(2 * BROKERS);
        let at = |index: usize| format!("127.0.0.1:{}", ports[index]);
        let list =
            |each: &dyn Fn(usize) -> String| Vec::from_iter((0..BROKERS).map(each)).join(",");
        let voters = list(&|id| format!("{id}@{}", at(BROKERS + id)));
        let mut brokers =
            Self { addresses: list(&at), folder: folder.into(), processes: Default::default() };
        let formatting = [0, 1, 2].map(|id| {
            let (address, controller) = (at(id), at(BROKERS + id));
            let properties = format!(
                "node.id={id}\ncontroller.quorum.voters={voters}\nlog.dirs=broker-{id}\n\
                 listeners=PLAINTEXT://{address},CONTROLLER://{controller}\n\
                 advertised.listeners=PLAINTEXT://{address}{PROPERTIES}"
            );
            fs::write(folder.join(format!("broker-{id}.properties")), properties).unwrap();
            brokers.java(id, &["kafka.tools.StorageTool", "format", "-t", CLUSTER_ID, "-c"])
        });
        for mut process in formatting {
            assert!(process.await_exit().success(), "cannot format a broker's storage");
        }
        brokers.revive();
        brokers
    }

    fn java(&self, id: usize, arguments: &[&str]) -> Process {
        let mut command = Command::new(test_variable("JAVA"));
        command.args(JAVA_OPTIONS.split_whitespace()).current_dir(&self.folder);
        command.args(["-cp", &test_variable("KAFKA_CLASSPATH")]).args(arguments);
        command.arg(format!("broker-{id}.properties")).stdin(Stdio::null());
        Process::spawn(&mut command, &self.folder.join(format!("broker-{id}")))
    }

    /// `kill -9`.
    pub fn kill(&mut self, id: usize) {
        self.processes[id] = None;
    }

    pub fn running(&mut self) -> impl Iterator<Item = &mut Process> {
        self.processes.iter_mut().flatten()
    }

    /// Starts those that are dead, and waits until every partition has all its replicas.
    pub fn revive(&mut self) {
        for id in 0..BROKERS {
            if self.processes[id].is_none() {
                self.processes[id] = Some(self.java(id, &["kafka.Kafka"]));
            }
        }
        let client: BaseConsumer = self.client_config().create().unwrap();
        eventually("three brokers in sync", || {
            assert!(self.running().all(|it| it.exit_status().is_none()), "a broker has ended");
            client.fetch_metadata(None, Duration::from_secs(2)).is_ok_and(|metadata| {
                let mut partitions = metadata.topics().iter().flat_map(|it| it.partitions());
                metadata.brokers().len() == BROKERS
                    && partitions.all(|it| it.leader() >= 0 && it.isr().len() == BROKERS)
            })
        });
    }

    pub fn client_config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.addresses).set("reconnect.backoff.max.ms", "500");
        config
    }
}
