//! Applies each kind of fault, notes the incidents, and waits until sending has resumed.

use std::{
    fs,
    net::TcpStream,
    process::Stdio,
    sync::atomic::Ordering::Relaxed,
    thread::sleep,
    time::{Duration, Instant},
};

use bellwire_harness::{Client, Node, Process, Rig, eventually, run};
use bellwire_sandbox::{Action, Answer, Behaviour, Rule};
use bellwire_schemas::Millis;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

use crate::{
    brokers::{BROKERS, free_ports},
    cluster::{Nodes, PROVIDER_TIMEOUT, Servers, script},
    doors::Doors,
    evidence::{Cause, Incident},
    load::Load,
    schedule::{Fault, Kind},
    witness::Witness,
};

const KAFKA_AWAY_FOR: Duration = Duration::from_secs(30);
const BRIEFLY: Duration = Duration::from_secs(2);

pub struct Havoc<'a> {
    pub rig: &'a Rig,
    pub doors: &'a Doors,
    pub load: &'a Load<'a>,
    pub witness: &'a Witness<'a>,
    pub nodes: Nodes<'a>,
    pub servers: Option<Servers>,
    pub incidents: Vec<Incident>,
    pub resumptions: Vec<Duration>,
}

impl Havoc<'_> {
    /// `None` if sending does not resume.
    pub fn apply(&mut self, fault: Fault) -> Option<()> {
        sleep(fault.pause);
        match fault.kind {
            Kind::Kill => self.kill(fault)?,
            Kind::Freeze => self.freeze(fault)?,
            Kind::RollingRestart => {
                for _ in 0..self.nodes.count() {
                    let name = self.stop(0);
                    self.nodes.launch(name);
                    self.nodes.await_ready();
                }
            }
            Kind::Scale => {
                let name = self.nodes.new_name();
                self.nodes.launch(name);
                self.surge();
                self.recover()?;
                let gone = self.stop(fault.victim);
                fs::remove_dir_all(self.rig.data_dir(&gone)).unwrap();
            }
            Kind::BrokerKill => self.incident(Cause::Outage, |havoc| {
                havoc.servers().brokers.kill(fault.victim % BROKERS);
                let went_on = havoc.flow();
                havoc.servers().brokers.revive();
                went_on.map(drop)
            })?,
            Kind::KafkaAway => {
                self.incident(Cause::Outage, |havoc| havoc.take_kafka_away(fault))?
            }
            Kind::StoreAway => {
                self.servers().store.cut();
                sleep(BRIEFLY);
                let went_on = self.flow();
                self.servers().store.mend();
                went_on?;
            }
            Kind::RegistryAway => {
                self.servers().registry.cut();
                self.load.change_schema(self.rig);
                sleep(BRIEFLY);
                self.servers().registry.mend();
            }
            Kind::Resets => self.incident(Cause::Provider, |havoc| {
                havoc.misbehave([
                    Rule::new(Action::DropConnection).every(23),
                    Rule::new(Action::Reset).every(7),
                ]);
                Some(())
            })?,
            Kind::Stalls => self.incident(Cause::Provider, |havoc| {
                let action =
                    if fault.is_harsh { Action::SilenceConnection } else { Action::Ignore };
                havoc.misbehave([Rule::new(action).every(3)]);
                sleep(PROVIDER_TIMEOUT.saturating_sub(BRIEFLY));
                Some(())
            })?,
            // An error is an answer, so it explains no repeat.
            Kind::Errors => {
                let failure = |status| Rule::new(Answer { status, ..Answer::default() });
                self.misbehave([failure(500).every(3), failure(503)]);
            }
            Kind::DiskFull => self.incident(Cause::Outage, |havoc| {
                havoc.fill_the_disk(fault);
                Some(())
            })?,
            Kind::SecondProcess => {
                let config = self.rig.write_config(&self.nodes.oldest().0);
                let said = run(self.rig.command(&["serve", "--config"]).arg(config), "").failure();
                assert!(said.contains("another Bellwire is using"), "{said}");
            }
        }
        self.recover()
    }

    fn servers(&mut self) -> &mut Servers {
        self.servers.as_mut().expect("a fault of Kafka's deployment")
    }

    /// Leaves the senders with a backlog, so that there is something to lose or repeat.
    fn surge(&self) {
        self.load.advance(BRIEFLY);
        sleep(Duration::from_millis(400));
    }

    /// When new notifications had come through by every partition.
    fn flow(&self) -> Option<Millis> {
        self.witness.await_accepted(self.load.probe())
    }

    fn recover(&self) -> Option<()> {
        self.nodes.await_ready();
        self.flow().map(drop)
    }

    /// It lasts until the pipeline is over it.
    fn incident(&mut self, cause: Cause, act: impl FnOnce(&mut Self) -> Option<()>) -> Option<()> {
        self.surge();
        let from = Millis::now();
        let over = act(self).and_then(|()| self.recover());
        self.incidents.push(Incident { cause, from, until: Millis::now() });
        over
    }

    fn stop(&mut self, victim: usize) -> String {
        self.surge();
        let (name, node) = self.nodes.take(victim);
        node.stop();
        name
    }

    fn crash(&mut self, node: Node) -> Millis {
        let from = Millis::now();
        node.kill();
        self.incidents.push(Incident { cause: Cause::Crash, from, until: Millis::now() });
        from
    }

    /// The others must take over before it comes back. The harsher form loses its disk as well.
    fn kill(&mut self, fault: Fault) -> Option<()> {
        self.surge();
        let (name, node) = self.nodes.take(fault.victim);
        let died_at = self.crash(node);
        let is_alone = self.servers.is_none();
        if is_alone {
            self.nodes.launch(name.clone());
        }
        let resumed_at = self.flow();
        if !is_alone {
            if fault.is_harsh {
                fs::remove_dir_all(self.rig.data_dir(&name)).unwrap();
            }
            self.nodes.launch(name);
        }
        self.resumptions.push(resumed_at?.since(died_at));
        Some(())
    }

    /// The harsher form lasts until the others have its partitions.
    fn freeze(&mut self, fault: Fault) -> Option<()> {
        self.surge();
        let (name, mut node) = self.nodes.take(fault.victim);
        let from = Millis::now();
        node.process.freeze();
        sleep(BRIEFLY);
        let went_on = !fault.is_harsh || self.servers.is_none() || self.flow().is_some();
        self.incidents.push(Incident { cause: Cause::Freeze, from, until: Millis::now() });
        node.process.thaw();
        self.nodes.admit(name, node);
        went_on.then_some(())
    }

    /// The brokers are killed in the harsher form, and otherwise frozen. A node that starts
    /// meanwhile must wait for them, and say that it is not ready.
    fn take_kafka_away(&mut self, fault: Fault) -> Option<()> {
        let (began, brokers) = (Instant::now(), &mut self.servers().brokers);
        match fault.is_harsh {
            true => (0..BROKERS).for_each(|id| brokers.kill(id)),
            false => brokers.running().for_each(Process::freeze),
        }
        let (mut latecomer, client) = self.start_latecomer();
        client.get("/healthz").expect(200);
        client.get("/readyz").expect(503);
        sleep(KAFKA_AWAY_FOR.saturating_sub(began.elapsed()));

        let brokers = &mut self.servers().brokers;
        brokers.running().for_each(Process::thaw);
        brokers.revive();
        eventually("the node that started without Kafka to be ready", || {
            assert_eq!(latecomer.exit_status(), None, "it did not wait for Kafka");
            latecomer.stdout().contains("listening") && client.get("/readyz").status == 200
        });
        self.recover()?;
        assert!(latecomer.terminate().success(), "the node that started late did not stop cleanly");
        Some(())
    }

    /// It names its port only once it has started, so it is given one.
    fn start_latecomer(&self) -> (Process, Client) {
        let (address, config) =
            (format!("127.0.0.1:{}", free_ports(1)[0]), self.rig.write_config("late"));
        let text = fs::read_to_string(&config).unwrap();
        fs::write(&config, text.replace("127.0.0.1:0", &address)).unwrap();
        let mut command = self.rig.command(&["serve", "--config"]);
        command.arg(config).stdin(Stdio::null());
        let process = Process::spawn(&mut command, &self.rig.folder().join("late"));
        eventually("a node to listen without Kafka", || TcpStream::connect(&address).is_ok());
        (process, Client::new(format!("http://{address}"), None))
    }

    fn misbehave(&self, rules: impl IntoIterator<Item = Rule>) {
        script(self.rig, Behaviour::rules(rules));
        sleep(BRIEFLY);
        script(self.rig, Behaviour::default());
    }

    /// No file of the node's can be written, its log included. It must refuse what it cannot
    /// store. In the harsher form it must then go on by itself; otherwise it is killed.
    fn fill_the_disk(&mut self, fault: Fault) {
        let pid = Pid::from_raw(self.nodes.oldest().1.process.id() as i32);
        let (usual, refusals) = (getrlimit(Resource::Fsize), self.doors.refusals.load(Relaxed));
        prlimit(pid, Resource::Fsize, Rlimit { current: Some(0), ..usual }).unwrap();
        self.load.probe();
        eventually("a call to be refused", || self.doors.refusals.load(Relaxed) > refusals);
        sleep(2 * BRIEFLY);
        if fault.is_harsh {
            prlimit(pid, Resource::Fsize, usual).unwrap();
        } else {
            let (name, node) = self.nodes.take(0);
            node.kill();
            self.nodes.launch(name);
        }
    }
}
