//! What is over a service's budget waits, and holds up neither other services nor its other budget.

use super::kit::*;

scenario!(for_normal_and_bulk);
scenario!(for_urgent);

fn for_normal_and_bulk(rig: &mut Rig) {
    let own = |n| [Request::order, Request::promotion][n as usize % 2](n).with("service", "auth");
    let free = [requests(50..60, Request::order), requests(60..70, Request::login_code)];
    holds_back(rig, "services.auth.rate", requests(0..50, own), free.concat());
}

fn for_urgent(rig: &mut Rig) {
    rig.set("categories.login_code.services", vec!["auth", "orders"]);
    let others = requests(50..60, |n| Request::login_code(n).with("service", "orders"));
    let own = requests(60..70, |n| Request::order(n).with("service", "auth"));
    let flood = requests(0..50, Request::login_code);
    holds_back(rig, "services.auth.urgent_rate", flood, [others, own].concat());
}

fn holds_back(rig: &mut Rig, budget: &str, flood: Vec<Request>, free: Vec<Request>) {
    let node = rig.set(budget, SHUT).serve();
    queue(&node, flood);
    node.send(free);
    await_places(rig, 50..70);
    assert!(places(rig, 0..50).len() <= 1);

    reload(rig.set(budget, "500/s"), &node);
    rig.await_accepted(70);
    rig.assert_accepted_once(0..70);
}
