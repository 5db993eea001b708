//! Outcomes reach the store no faster than its rate, and urgent ones do not wait for it.

use crate::support::*;

scenario!(spares_urgent);

fn spares_urgent(rig: &mut Rig) {
    let node = rig.set("store.write_rate", "1/h").serve();
    node.send(Request::order(1));
    node.await_settled(1);
    node.send(Request::order(2));
    node.await_settled(2);
    // Each of these windows would also have held the order, had it been allowed in.
    for number in 3..5 {
        node.send(Request::login_code(number));
        node.await_status("auth", &format!("n{number}"), Status::Accepted);
    }
    let stored: Notification = node.get("/v1/notifications/orders/n2").json();
    assert_eq!(stored.status, Status::Queued);

    node.stop();
    rig.unset("store.write_rate").serve().await_status("orders", "n2", Status::Accepted);
}
