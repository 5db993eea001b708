//! Login codes overtake bulk, whether the quota or the sender is what holds that up.

use super::kit::*;

scenario!(on_a_slow_provider);
scenario!(within_a_large_quota);
scenario!(with_no_quota);

fn on_a_slow_provider(rig: &mut Rig) {
    let node = serve_shut(rig);
    queue(&node, requests(100..700, Request::promotion));
    queue(&node, requests(0..20, Request::login_code));
    open(rig, &node, "100/s");
    let codes = await_places(rig, 0..20);
    assert!(codes[19] < 50, "{codes:?}");

    open(rig, &node, "max");
    rig.await_accepted(620);
    rig.assert_accepted_once((0..20).chain(100..700));
}

fn within_a_large_quota(rig: &mut Rig) {
    during_a_campaign(rig.set("providers.ios.rate", "10000/s"));
}

fn with_no_quota(rig: &mut Rig) {
    during_a_campaign(rig.set("providers.ios.rate", "max"));
}

fn during_a_campaign(rig: &mut Rig) {
    // Few streams keep the campaign going, and leave most of it released but unsent.
    rig.script(Apns, Behaviour { latency_ms: 100, max_streams: Some(20), ..Behaviour::default() });
    let node = rig.set("providers.ios.connections", 1).serve();
    let rows: String = (100..10_100).map(|n| format!("u{n},{}\n", token(n))).collect();
    let mut create = node.command(&["campaign", "create", "sale", "--title", "Sale"]);
    create.args(["--service", "marketing", "--category", "promotion", "--rate", "max"]);
    run(create.args(["--audience", "-"]), &format!("user,apns\n{rows}")).success();
    node.cli(&["campaign", "fire", "sale"]).success();
    rig.await_accepted(100);

    node.send(requests(0..10, Request::login_code));
    let codes = await_places(rig, 0..10);
    assert!(codes[9] < 5000, "{codes:?}");
}
