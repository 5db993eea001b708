//! A name belongs to one campaign, and to one service, until it is deleted.

use super::kit::*;

scenario!(delete_frees_one);
scenario!(another_key_is_refused on embedded);

fn delete_frees_one(rig: &mut Rig) {
    let node = rig.serve();
    for (round, size) in [(1, 20), (2, 10)] {
        create(&node, "sale", &people(0..size), &[]);
        campaign(&node, "fire sale");
        assert_eq!(ending(&node, "sale"), format!("done: {size} accepted"), "round {round}");
        let again = run(creation(&node, "sale").args(["--audience", "-"]), &people(0..1));
        assert!(again.failure().contains("a campaign of that name exists"));
        campaign(&node, "delete sale");
        assert!(attempt(&node, "show sale").failure().contains("no campaign of that name"));
    }
    rig.assert_accepted_once((0..20).chain(0..10));
}

fn another_key_is_refused(rig: &mut Rig) {
    let node = rig.serve();
    create(&node, "sale", &people(0..5), &[]);
    let [own, other] = ["marketing", "orders"].map(|service| node.with_key(rig.key_of(service)));
    let verbs = ["arm", "disarm", "fire", "pause", "resume", "cancel", "pace", "test"];
    let calls = verbs.map(|verb| ("POST", format!("/{verb}"))).into_iter();
    let calls =
        calls.chain([("GET", ""), ("GET", "/export"), ("DELETE", "")].map(|(m, p)| (m, p.into())));
    for (method, rest) in calls {
        let path = format!("/v1/campaigns/sale{rest}");
        other.call(method, &path).reply().expect(404);
        node.anonymous().call(method, &path).reply().expect(401);
    }
    let put = |name: &str, service: &str| {
        let spec = json!({"service": service, "category": "promotion", "content": {"title": "Hi"}});
        let body = format!("{spec}\n{{\"user\": \"u1\"}}");
        other.call("PUT", &format!("/v1/campaigns/{name}")).body(body).reply().status
    };
    assert_eq!([put("sale", "orders"), put("new", "marketing")], [409, 403]);
    assert_eq!(other.get("/v1/campaigns").json::<Value>(), json!({"campaigns": []}));
    other.get("/v1/campaigns?service=marketing").expect(403);

    assert_eq!(own.get("/v1/campaigns").json::<Value>()["campaigns"][0]["state"], "staged");
    let fired: CampaignView =
        own.call("POST", "/v1/campaigns/sale/fire").reply().expect(200).json();
    assert_eq!(fired.fired_by.as_deref(), Some("marketing"));
    assert_eq!(ending(&own, "sale"), "done: 5 accepted");
}
