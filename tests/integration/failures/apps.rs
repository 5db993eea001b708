//! `app` on the request, on `to` or on a device chooses among a channel's providers.

use crate::support::*;

scenario!(choose_the_provider on embedded);

/// Makes `ios` the app `rider`, and adds the app `driver` with a sandbox of its own.
pub fn two_apps(rig: &mut Rig) -> Rig {
    let driver = Rig::new("unused", Deployment::Embedded);
    rig.configure(&driver.sandbox.apns().toml("ios_driver"));
    rig.set("providers.ios.app", "rider").set("providers.ios_driver.app", "driver");
    driver
}

fn choose_the_provider(rig: &mut Rig) {
    let driver = two_apps(rig);
    let node = rig.serve();
    let with_both = |n| {
        let device = |n, app| json!({"channel": "apns", "address": token(n), "app": app});
        order_to(n, "devices", [device(n, "rider"), device(n + 1, "driver")])
    };
    node.send([
        Request::order(1).with("app", "driver"),
        Request::order(2).with("to.app", "driver"),
        Request::order(3).with("to.app", "rider"),
        with_both(10),
        with_both(20).with("app", "rider"),
        Request::order(30),
        Request::order(31).with("app", "courier"),
        Request::order(32).with("app", "rider").with("to.app", "driver"),
    ]);
    assert_eq!(node.await_settled(9).endings(), "6 accepted, 3 rejected no_provider");
    rig.assert_accepted_once([3, 10, 20]);
    driver.assert_accepted_once([1, 2, 11]);
}
