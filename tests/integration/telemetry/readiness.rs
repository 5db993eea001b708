//! A process is unready only if it cannot work, and says which server is away.

use crate::support::*;

scenario!(with_servers_away on kafka);

fn with_servers_away(rig: &mut Rig) {
    let (registry, url) = Proxy::before(&rig.kafka().registry);
    let store = Proxy::to(&test_variable("CQL"));
    rig.use_cql().set("store.nodes", vec![store.address.to_string()]);
    rig.set("kafka.schema_registry", url);
    let sender = rig.node("a").roles("api,route,deliver:ios").start();
    let keeper = rig.node("b").roles("store").start();
    let await_page = |page: &str| eventually(page, || sender.get("/readyz").text == page);
    for dependency in ["log", "store", "registry"] {
        await_metric(&sender, &format!("dependency_up{{dependency=\"{dependency}\"}} 1"));
    }
    await_page("ok\n");

    store.cut();
    registry.cut();
    await_page("ok\ndegraded: the store does not answer\ndegraded: the registry does not answer\n");
    await_metric(&sender, r#"dependency_up{dependency="store"} 0"#);
    await_metric(&sender, r#"dependency_up{dependency="registry"} 0"#);
    sender.send(Request::order(1));
    rig.await_accepted(1);
    eventually("the process that only stores to be unready", || {
        let reply = keeper.get("/readyz");
        reply.status == 503 && reply.text.contains("the store does not answer")
    });
    keeper.get("/healthz").expect(200);

    registry.mend();
    store.mend();
    await_page("ok\n");
    keeper.await_ready();
}
