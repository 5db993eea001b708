//! Delivery state comes back from the log, and erased users do not.

use super::kit::*;

scenario!(without_erased_users);

fn without_erased_users(rig: &mut Rig) {
    let node = rig.use_cql().serve();
    node.send(requests(0..3, Request::order));
    (0..3).for_each(|n| drop(node.await_status("orders", &format!("n{n}"), Status::Accepted)));
    command(&node, "contacts erase u1").success();
    await_lag(&node, "");
    node.stop();

    match rig.deployment {
        Deployment::Kafka => drop(rig.unset("store")),
        Deployment::Embedded => {
            let files = std::fs::read_dir(rig.data_dir("a")).unwrap().map(Result::unwrap);
            let store = files.filter(|it| it.file_name().to_string_lossy().starts_with("store"));
            store.for_each(|file| std::fs::remove_file(file.path()).unwrap());
        }
    }
    let node = rig.serve();
    node.get("/v1/notifications/orders/n0").expect(404);
    assert!(command(&node, "rebuild").success().starts_with("2 outcomes stored; 1 of erased"));
    for (id, status) in [("n0", 200), ("n1", 404), ("n2", 200)] {
        node.get(&format!("/v1/notifications/orders/{id}")).expect(status);
    }
    let history = node.get("/v1/users/u1/notifications").expect(200).json::<Value>();
    assert_eq!(history["notifications"], json!([]));
    rig.assert_accepted_once(0..3);
}
