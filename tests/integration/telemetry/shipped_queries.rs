//! The alerts, the dashboard, the autoscalers and the docs agree with what a real node shows.

use std::{collections::BTreeSet, fs};

use super::prometheus::*;
use crate::support::*;

scenario!(find_their_series on kafka);

fn read(path: &str) -> String {
    fs::read_to_string(project_file(path)).unwrap()
}

/// Each metric that a query names, with its label matchers.
fn selectors(query: &str) -> impl Iterator<Item = &str> {
    query.match_indices("bellwire_").map(|(start, _)| {
        let rest = &query[start..];
        let name = rest.find(|it: char| it != '_' && !it.is_alphanumeric()).unwrap_or(rest.len());
        &rest[..if rest[name..].starts_with('{') { rest.find('}').unwrap() + 1 } else { name }]
    })
}

/// The members of the list `inner`, over all the members of `outer`.
fn nested<'a>(outer: &'a Value, inner: &'a str) -> impl Iterator<Item = &'a Value> {
    outer.as_array().unwrap().iter().filter_map(move |it| it[inner].as_array()).flatten()
}

fn find_their_series(rig: &mut Rig) {
    let node = by_mail(rig).serve();
    let prometheus = Prometheus::scraping(rig, &node);
    rig.script(Fcm, Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
    node.send(requests(0..10, Request::login_code));
    node.send(requests(10..50, |n| Request::promotion(n).on_fcm(&[&fcm_token(n)])));
    node.send(Request::login_code(50).with("send_at", seconds_from_now(200)));

    let manifests = Manifests::render();
    let dashboard: Value = read("deploy/grafana/dashboard.json").parse().unwrap();
    let panels = nested(&dashboard["panels"], "targets").map(|it| it["expr"].as_str().unwrap());
    let shown: Vec<_> = (panels.chain(manifests.of_kind("ScaledObject").map(keda_query)))
        .map(|query| query.replace("$__rate_interval", "1m"))
        .collect();
    assert!(shown.len() > 10, "{shown:?}");
    for query in &shown {
        eventually(query, || !prometheus.query(query).is_empty());
    }

    prometheus.await_value(r#"sum(bellwire_latency_seconds_count{lane="urgent"})"#, 10.0);
    prometheus.await_value(r#"ALERTS{alertname="BellwireProviderDown",provider="android"}"#, 1.0);
    node.cli(&["pause", "--service", "auth"]).success();
    node.send(Request::login_code(51));
    let rules = prometheus.get("rules");
    let runbook = read("docs/runbook.md");
    let mut queries = shown;
    for rule in nested(&rules["groups"], "rules") {
        assert_ne!(rule["health"], "err", "{rule}");
        assert!(runbook.contains(&format!("\n## {}\n", rule["name"].as_str().unwrap())), "{rule}");
        // This node has answered no call with an error of its own.
        queries.push(rule["query"].as_str().unwrap().replace("5..", "2.."));
    }
    for selector in queries.iter().flat_map(|query| selectors(query)) {
        eventually(selector, || !prometheus.query(selector).is_empty());
    }

    let (page, manual) = (node.get("/metrics").text, read("docs/monitoring.md"));
    let metrics = page.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next());
    let rows = manual.lines().filter(|line| line.starts_with("| `bellwire_"));
    let described = rows.map(|row| selectors(row).next().unwrap().trim_end_matches("_total"));
    assert_eq!(described.collect::<BTreeSet<_>>(), metrics.collect());
}
