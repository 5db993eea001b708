//! A real Prometheus with the shipped rules, and the shipped manifests.

use std::{fs, process::Command};

use reqwest::Url;

use crate::support::*;

pub struct Prometheus {
    client: Client,
    _process: Process,
}

impl Prometheus {
    pub fn scraping(rig: &Rig, node: &Node) -> Self {
        let target = node.url.trim_start_matches("http://");
        let config = json!({
            "global": {"scrape_interval": "4s", "scrape_timeout": "4s", "evaluation_interval": "1s"},
            "rule_files": [project_file("deploy/prometheus/alerts.yml")],
            "scrape_configs": [{"job_name": "bellwire", "static_configs": [{"targets": [target]}]}],
        });
        fs::write(rig.folder().join("prometheus.yml"), config.to_string()).unwrap();
        let mut command = Command::new(test_variable("PROMETHEUS"));
        command.arg("--web.listen-address=127.0.0.1:0").current_dir(rig.folder());
        let process = Process::spawn(&mut command, &rig.folder().join("prometheus"));
        let port = wait_for("Prometheus to listen", || listening_port(&process));
        let client = Client::new(format!("http://127.0.0.1:{port}"), None);
        eventually("Prometheus to be ready", || client.get("/-/ready").status == 200);
        Self { client, _process: process }
    }

    /// The `data` of an answer from its API.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.client.get(&format!("/api/v1/{path}")).expect(200).json::<Value>()["data"].take()
    }

    /// The value of each series, now.
    #[track_caller]
    pub fn query(&self, query: &str) -> Vec<f64> {
        let url = Url::parse_with_params(&self.client.url, [("query", query)]).unwrap();
        let data = self.get(&format!("query?{}", url.query().unwrap()));
        let series = data["result"].as_array().unwrap().iter();
        series.map(|it| it["value"][1].as_str().unwrap().parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn await_value(&self, query: &str, value: f64) {
        eventually(&format!("{query} to be {value}"), || self.query(query) == [value]);
    }
}

/// It does not log the port that it was given, so this finds its socket in the kernel's table.
fn listening_port(process: &Process) -> Option<u16> {
    const LISTENING: &str = "0A";
    let files = fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten();
    let own: Vec<_> = files.flat_map(|file| fs::read_link(file.path())).collect();
    fs::read_to_string("/proc/net/tcp").unwrap().lines().find_map(|line| {
        let columns: Vec<_> = line.split_whitespace().collect();
        let is_own = own.contains(&format!("socket:[{}]", columns[9]).into());
        let port = u16::from_str_radix(columns[1].split_once(':')?.1, 16).ok()?;
        (is_own && columns[3] == LISTENING).then_some(port)
    })
}

/// The resources of `deploy/kubernetes`, as `kubectl` would apply them.
pub struct Manifests(Vec<Value>);

impl Manifests {
    pub fn render() -> Self {
        let mut kubectl = Command::new(test_variable("KUBECTL"));
        let yaml = run(kubectl.arg("kustomize").arg(project_file("deploy/kubernetes")), "");
        let as_json = "import json, sys, yaml\n\
                       for it in yaml.safe_load_all(sys.stdin): print(json.dumps(it))";
        Self(
            run(Command::new(test_variable("PYTHON")).args(["-c", as_json]), &yaml.success())
                .json(),
        )
    }

    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Value> {
        self.0.iter().filter(move |it| it["kind"] == kind)
    }
}

pub fn keda_query(scaled_object: &Value) -> &str {
    scaled_object["spec"]["triggers"][0]["metadata"]["query"].as_str().unwrap()
}
