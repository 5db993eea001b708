//! A Kafka broker and a Cassandra node of one test's own, which demand TLS and a password.

use std::{
    fs,
    net::{TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
};

use scylla::client::session_builder::SessionBuilder;
use tempfile::TempDir;

use crate::{Process, RUNTIME, run, test_variable, wait_for};

const TEMPLATES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/stack.d");

const KAFKA_SECURITY: &str = "
listeners=SASL_SSL://127.0.0.1:@kafka_port@,CONTROLLER://127.0.0.1:@controller_port@,\
    PLAINTEXT://127.0.0.1:@peer_port@
advertised.listeners=SASL_SSL://127.0.0.1:@kafka_port@,PLAINTEXT://127.0.0.1:@peer_port@
listener.security.protocol.map=SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT
sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
    org.apache.kafka.common.security.scram.ScramLoginModule required;
ssl.keystore.type=PEM
ssl.keystore.location=identity.pem
log.cleaner.dedupe.buffer.size=8388608
";

const CASSANDRA_SECURITY: &str = "
authenticator: PasswordAuthenticator
client_encryption_options:
  enabled: true
  optional: false
  keystore: identity.pem
  ssl_context_factory: {class_name: org.apache.cassandra.security.PEMBasedSslContextFactory}
";

pub struct Secured {
    /// `host:port`.
    pub address: String,
    /// The server's certificate, which it signed itself.
    pub ca_file: PathBuf,
    _process: Process,
    _folder: TempDir,
}

impl Secured {
    pub const USER: &str = "bellwire";
    pub const PASSWORD: &str = "the-right-password";

    pub fn kafka() -> Self {
        let ports = ["kafka", "controller", "peer"];
        let is_ready = |process: &Process, _: &str| process.stderr().contains("Server started");
        Self::start(("kafka.properties", KAFKA_SECURITY), &ports, is_ready, |folder| {
            let jars = format!("{}/*", test_variable("KAFKA_JARS"));
            let login = format!("SCRAM-SHA-512=[name={},password={}]", Self::USER, Self::PASSWORD);
            let mut format = java(folder);
            format.args(["-cp", &jars, "kafka.tools.StorageTool", "format", "--add-scram", &login]);
            run(format.args(["-t", "YmVsbHdpcmUtc3RhY2stMQ", "-c", "kafka.properties"]), "")
                .success();
            let mut broker = java(folder);
            broker.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
            broker.arg("-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info");
            broker.args(["-Xmx512m", "-cp", &jars, "kafka.Kafka", "kafka.properties"]);
            broker
        })
    }

    pub fn cassandra() -> Self {
        let ports = ["cassandra", "gossip"];
        let is_ready = |_: &Process, address: &str| TcpStream::connect(address).is_ok();
        let server =
            Self::start(("cassandra.yaml", CASSANDRA_SECURITY), &ports, is_ready, |folder| {
                let jars = test_variable("CASSANDRA_JARS");
                let mut names = fs::read_dir(&jars).unwrap().map(|it| it.unwrap().file_name());
                let agent = names.find(|it| it.to_string_lossy().starts_with("jamm-")).unwrap();
                let mut node = java(folder);
                node.arg(format!("@{TEMPLATES}/cassandra.options")).args(["-Xms256m", "-Xmx512m"]);
                node.arg(format!("-javaagent:{jars}/{}", agent.display()));
                node.arg(format!("-Dlogback.configurationFile={TEMPLATES}/logback.xml"));
                node.args(["-Dcassandra.config=file:cassandra.yaml", "-cp", &format!("{jars}/*")]);
                node.arg("-Dcassandra.superuser_setup_delay_ms=0");
                node.arg("-Dcassandra.auth_bcrypt_gensalt_log2_rounds=4");
                node.arg("org.apache.cassandra.service.CassandraDaemon");
                node
            });
        let tls = bellwire_connectors::tls::client_config(Some(&server.ca_file)).unwrap();
        let first =
            SessionBuilder::new().known_node(&server.address).user("cassandra", "cassandra");
        let first = first.tls_context(Some(Arc::new(tls))).fetch_schema_metadata(false);
        let session = wait_for("Cassandra's first role", || RUNTIME.block_on(first.build()).ok());
        let (user, password) = (Self::USER, Self::PASSWORD);
        let create = format!("CREATE ROLE {user} WITH PASSWORD = '{password}' AND LOGIN = true");
        RUNTIME.block_on(session.query_unpaged(create, ())).unwrap();
        server
    }

    /// Runs a server on one of the stack's files and an addition to it. Clients use the first port.
    fn start(
        (file, addition): (&str, &str),
        ports: &[&str],
        is_ready: impl Fn(&Process, &str) -> bool,
        command: impl Fn(&Path) -> Command,
    ) -> Self {
        let mut log = String::new();
        // Another program may take a port between the look and the server's start.
        for _ in 0..3 {
            let folder = TempDir::with_prefix("bellwire-secured-").unwrap();
            let mut settings =
                fs::read_to_string(format!("{TEMPLATES}/{file}")).unwrap() + addition;
            let mut held = Vec::new();
            for name in ports {
                let listener = TcpListener::bind("127.0.0.1:0").unwrap();
                let port = listener.local_addr().unwrap().port().to_string();
                settings = settings.replace(&format!("@{name}_port@"), &port);
                held.push(listener);
            }
            fs::write(folder.path().join(file), settings).unwrap();
            let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
            let identity = own.signing_key.serialize_pem() + &own.cert.pem();
            fs::write(folder.path().join("identity.pem"), identity).unwrap();
            let ca_file = folder.path().join("ca.pem");
            fs::write(&ca_file, own.cert.pem()).unwrap();

            let (address, mut command) =
                (held[0].local_addr().unwrap().to_string(), command(folder.path()));
            drop(held);
            let mut process = Process::spawn(&mut command, &folder.path().join("server"));
            let started = wait_for("the server to start", || match process.exit_status() {
                Some(_) => Some(false),
                None => is_ready(&process, &address).then_some(true),
            });
            if started {
                return Self { address, ca_file, _process: process, _folder: folder };
            }
            log = process.stdout() + &process.stderr();
        }
        panic!("the server of {file} does not start: {log}");
    }
}

fn java(folder: &Path) -> Command {
    let mut command = Command::new(test_variable("JAVA"));
    command.current_dir(folder).stdin(Stdio::null()).arg("-Djava.net.preferIPv4Stack=true");
    // The least work for a server that lives for seconds.
    command.args(["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]);
    command
}
