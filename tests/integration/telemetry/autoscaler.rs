//! The test plays KEDA, with the configuration, roles and query of the shipped manifests.

use super::prometheus::*;
use crate::campaigns::kit::*;

scenario!(from_zero_and_back on kafka);

/// Takes the manifests' configuration, with the rig's servers and keys in place of theirs.
fn adopt_configuration(rig: &mut Rig, manifests: &Manifests) {
    let (brokers, registry) = (rig.kafka().brokers.clone(), rig.kafka().registry.clone());
    let providers = rig.sandbox.providers_toml().to_owned() + &rig.sandbox.smtp().toml("mail");
    let keys = ["auth", "orders", "marketing"].map(|name| (name, rig.key_of(name).to_owned()));
    let files = &manifests.of_kind("ConfigMap").next().unwrap()["data"];
    rig.configure(files["bellwire.toml"].as_str().unwrap()).configure(&providers);
    for (name, key) in keys {
        rig.set(&format!("services.{name}.key"), key);
    }
    rig.set("server.listen", "127.0.0.1:0").set("server.admin_key", ADMIN_KEY);
    rig.set("kafka.brokers", brokers).set("kafka.schema_registry", registry).use_cql();
    run(rig.command(&["check", "--config"]).arg(rig.write_config("a")), "").success();
    // Making a keyspace takes seconds, and nothing here is looked up.
    rig.unset("store");
}

fn from_zero_and_back(rig: &mut Rig) {
    let manifests = Manifests::render();
    adopt_configuration(rig, &manifests);
    let rig = &*rig;
    let start = |name: &str| {
        let named = manifests.of_kind("Deployment").find(|it| it["metadata"]["name"] == name);
        let arguments = &named.unwrap()["spec"]["template"]["spec"]["containers"][0]["args"];
        assert_eq!([&arguments[0], &arguments[1]], ["serve", "--roles"]);
        rig.node(name).roles(arguments[2].as_str().unwrap()).start()
    };
    let scaler = manifests.of_kind("ScaledObject").find(|it| it["spec"]["minReplicaCount"] == 0);
    let scaler = scaler.unwrap();
    let (query, worker) = (keda_query(scaler), &scaler["spec"]["scaleTargetRef"]["name"]);
    let worker = worker.as_str().unwrap();
    let api = start("api");
    let prometheus = Prometheus::scraping(rig, &api);
    let _others = ["route", "record"].map(start);

    let list: String = (0..100).map(|n| format!("u{n},{}\n", mailbox(n))).collect();
    create(&api, "sale", &format!("user,email\n{list}"), &["--rate", "max"]);
    // Work for another provider wakes nobody here.
    api.send(Request::order(100));
    prometheus.await_value(r#"sum(bellwire_backlog{provider="ios"})"#, 1.0);
    prometheus.await_value(query, 0.0);

    let unready = attempt(&api, "arm sale --timeout 1s");
    assert_eq!(unready.status.code(), Some(4), "{unready:?}");
    prometheus.await_value(query, 100.0);
    api.send(requests(200..220, |n| order_to(n, "email", mailbox(n))));
    prometheus.await_value(query, 120.0);
    assert_eq!(rig.sandbox.counters().smtp.distinct_addresses, 0);

    let pod = start(worker);
    assert!(campaign(&api, "arm sale --timeout 100s").contains("armed and ready"));
    prometheus.await_value(query, 100.0);
    campaign(&api, "fire sale");
    assert_eq!(ending(&api, "sale"), "done: 100 accepted");
    prometheus.await_value(query, 0.0);

    pod.stop();
    api.send(order_to(220, "email", mailbox(220)));
    prometheus.await_value(query, 1.0);
    let mailed = rig.accepted().into_iter().filter(|address| address.contains('@'));
    assert_once_each(mailed.collect(), (0..100).chain(200..220).map(mailbox));
}
