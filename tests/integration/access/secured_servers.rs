//! Kafka over TLS with SCRAM, and Cassandra over TLS with a password.

use std::{path::Path, thread};

use crate::support::*;

const WRONG: &str = "the-wrong-password";

#[test]
fn carry_a_message_and_name_what_is_wrong() {
    let (kafka, store) = thread::scope(|scope| {
        let store = scope.spawn(Secured::cassandra);
        (Secured::kafka(), store.join().unwrap())
    });
    let mut rig = Rig::new(env!("CARGO_BIN_EXE_bellwire"), Deployment::Embedded);
    let mut configure = |name, password: &str, [for_kafka, for_store]: [&Path; 2]| {
        let (user, brokers, node) = (Secured::USER, &kafka.address, &store.address);
        rig.configure(&format!(
            "[kafka]
            brokers = '{brokers}'
            partitions = 1
            [kafka.properties]
            'security.protocol' = 'sasl_ssl'
            'sasl.mechanism' = 'SCRAM-SHA-512'
            'sasl.username' = '{user}'
            'sasl.password' = '{password}'
            'ssl.ca.location' = {for_kafka:?}
            [store]
            nodes = ['{node}']
            username = '{user}'
            password = '{password}'
            ca_file = {for_store:?}"
        ));
        rig.write_config(name)
    };
    let (own, swapped) = ([&*kafka.ca_file, &store.ca_file], [&*store.ca_file, &kafka.ca_file]);
    let faulty = [
        (configure("password", WRONG, own), ["invalid credentials", "password are incorrect"]),
        (
            configure("trust", Secured::PASSWORD, swapped),
            ["certificate verify failed", "certificate"],
        ),
    ];
    let right = configure("a", Secured::PASSWORD, own);
    let bellwire = |verb, config: &Path| {
        let ran = run(rig.command(&[verb, "--config"]).arg(config), "");
        assert_no_password(&format!("{ran:?}"));
        ran
    };

    // Each waits out its patience with the broker, so they wait together.
    thread::scope(|scope| {
        for (config, causes) in &faulty {
            scope.spawn(|| {
                let said = bellwire("check", config).failure();
                for (subject, cause) in ["kafka", "store"].into_iter().zip(*causes) {
                    let finding =
                        said.lines().find(|it| it.starts_with(&format!("FAILED  {subject}")));
                    assert!(finding.is_some_and(|it| it.contains(cause)), "not `{cause}`: {said}");
                }
            });
            scope.spawn(|| {
                let said = bellwire("serve", config).failure();
                assert!(said.lines().last().unwrap().contains(causes[0]), "{said}");
            });
        }
    });

    let passed = bellwire("check", &right).success();
    assert!(
        passed.contains("brokers that answer: 1") && passed.contains("1 of 1 nodes"),
        "{passed}"
    );
    let node = rig.node("a").env("BELLWIRE_LOG", "warn,bellwire=debug").start();
    node.send(Request::order(1));
    node.await_status("orders", "n1", Status::Accepted);
    assert_eq!(rig.accepted().iter().filter(|it| **it == token(1)).count(), 1);
    assert_no_password(&node.process.stderr());
}

#[track_caller]
fn assert_no_password(text: &str) {
    assert!(!text.contains(Secured::PASSWORD) && !text.contains(WRONG), "{text}");
}
