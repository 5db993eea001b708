//! `lag` follows notifications from stage to stage.

use super::kit::*;
use crate::campaigns::kit::{campaign, create, people};

scenario!(follows_the_work);

fn follows_the_work(rig: &mut Rig) {
    let with = |rig: &Rig, roles| rig.node("a").roles(roles).start();
    let node = with(rig, "api");
    assert_eq!(command(&node, "lag").success(), "nothing is waiting\n");
    node.send(requests(0..200, Request::order));
    node.send(Request::login_code(200).with("send_at", seconds_from_now(3600)));
    create(&node, "sale", &people(300..340), &[]);
    let taken_at = Instant::now();
    node.post("/v1/campaigns/sale/arm", json!({})).expect(200);
    let intake = "intake - urgent waiting 1; intake - normal waiting 200";
    await_lag(&node, &format!("{intake}; campaigns ios bulk upcoming 40"));
    campaign(&node, "disarm sale");
    let waited = taken_at.elapsed().as_secs_f64();
    assert!(await_lag(&node, intake)[1].age_seconds + 0.01 >= waited);
    let table = command(&node, "lag").success();
    assert!(table.lines().any(|it| it.starts_with("intake") && it.contains(" 200 ")), "{table}");
    node.stop();

    let later = "route - urgent later 1";
    let node = with(rig, "api,route,receipts,store");
    await_lag(&node, &format!("{later}; deliver ios normal waiting 200"));
    node.stop();

    let node = with(rig, "api,deliver,receipts");
    await_lag(&node, &format!("{later}; store - normal waiting 200"));
    node.stop();
    await_lag(&rig.serve(), later);
}
