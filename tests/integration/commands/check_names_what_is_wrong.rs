//! `bellwire check` tries all that a configuration points at, and names each part that fails.

use crate::support::*;

scenario!(and_nothing_else on kafka);
scenario!(mail_that_needs_an_unsubscribe_link on embedded);

/// Each part that was checked, and whether it passed.
fn check(rig: &Rig) -> Vec<(String, bool)> {
    let ran = run(rig.command(&["check", "--json", "--config"]).arg(rig.write_config("a")), "");
    let lines = ran.stdout.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let findings: Vec<_> =
        lines.map(|it| (it["subject"].as_str().unwrap().to_owned(), it["ok"] == true)).collect();
    assert_eq!(ran.status.success(), findings.iter().all(|(_, ok)| *ok), "{ran:?}");
    findings
}

fn and_nothing_else(rig: &mut Rig) {
    let (registry, url) = Proxy::before(&rig.kafka().registry);
    let store = Proxy::to(&test_variable("CQL"));
    rig.use_cql().set("store.nodes", vec![store.address.to_string()]);
    rig.set("kafka.schema_registry", url);
    let failing = ["store", "kafka.schema_registry", "providers.ios"];
    let sound = check(rig);
    for part in failing.into_iter().chain(["categories", "kafka", "providers.android"]) {
        assert!(sound.contains(&(part.to_owned(), true)), "{sound:?}");
    }

    registry.cut();
    store.cut();
    rig.script(Apns, Behaviour { fault: Some(Fault::FailTls), ..Behaviour::default() });
    let failed: Vec<_> = check(rig).into_iter().filter(|(_, ok)| !ok).map(|it| it.0).collect();
    assert_eq!(failed, failing);
}

fn mail_that_needs_an_unsubscribe_link(rig: &mut Rig) {
    let passes = |rig: &Rig| check(rig).contains(&("categories".into(), true));
    assert!(passes(by_mail(rig)));
    assert!(!passes(rig.set("categories.order_update.transactional", false)));
    assert!(passes(rig.set("server.public_url", "http://localhost")));
}
