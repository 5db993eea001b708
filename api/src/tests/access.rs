use super::*;

#[test]
fn unusable_keys_are_refused_without_being_shown() {
    let cases = [
        (["", "s3cret-b", "s3cret-c"], "server.admin_key: must not be empty"),
        (["s3cret-a", "", "s3cret-c"], "services.shop.key: must not be empty"),
        (["s3cret-a", "s3cret-b\n", "s3cret-c"], "services.shop.key: a key is ASCII"),
        (["s3cret-a", "s3cret-b", "s3cret-a"], "services.auth.key: the same as server.admin_key"),
        (["s3cret-a", "s3cret-b", "s3cret-b"], "services.shop.key: the same as services.auth.key"),
    ];
    for ([admin, shop, auth], expected) in cases {
        let error = api_settings(admin, shop, auth).validate().unwrap_err().to_string();
        assert!(error.starts_with(expected) && !error.contains("s3cret"), "{error}");
    }
    let mut settings = api_settings(ADMIN, SHOP, AUTH);
    settings.validate().unwrap();
    settings.public_url = Some("notify.example.com".into());
    assert!(settings.validate().unwrap_err().to_string().starts_with("server.public_url"));
}

#[tokio::test]
async fn every_described_route_under_v1_needs_a_known_key() {
    let rig = Rig::api_alone(Limits::default()).await;
    let document = answer(rig.get("", "/openapi.json").await, 200).await;
    let paths = document["paths"].as_object().unwrap();
    assert!(paths.contains_key("/v1/notifications"));
    for (path, methods) in paths.iter().filter(|(path, _)| path.starts_with("/v1/")) {
        for method in methods.as_object().unwrap().keys() {
            let call = || rig.keyless(method.to_uppercase().parse().unwrap(), path);
            for call in [call(), call().bearer_auth(""), call().bearer_auth("admin-ke")] {
                let response = call.send().await.unwrap();
                assert_eq!(response.headers()["www-authenticate"], "Bearer", "{method} {path}");
                problem(response, 401).await;
            }
        }
    }
    rig.stop().await;
}

#[tokio::test]
async fn a_key_sends_only_as_its_own_service() {
    let rig = Rig::api_alone(Limits::default()).await;
    assert_eq!(answer(rig.get(SHOP, "/v1/caller").await, 200).await, json!({"service": "shop"}));
    assert_eq!(answer(rig.get(ADMIN, "/v1/caller").await, 200).await, json!({"service": null}));

    let named = |service| with(request("a"), "service", service);
    let code = || with(request("b"), "category", "code");
    assert_eq!(problem(rig.send(SHOP, named("auth")).await, 403).await["field"], "service");
    assert_eq!(problem(rig.send(ADMIN, request("a")).await, 422).await["field"], "service");
    assert_eq!(problem(rig.send(SHOP, code()).await, 403).await["field"], "category");
    for (key, request) in [(SHOP, named("shop")), (ADMIN, named("jobs")), (AUTH, code())] {
        answer(rig.send(key, request).await, 202).await;
    }
    rig.stop().await;
}

#[tokio::test]
async fn a_key_sees_only_its_own_service() {
    let rig = Rig::routing().await;
    rig.settle("shop", unroutable("a")).await;
    rig.settle("auth", unroutable("b")).await;

    for path in [
        "/v1/notifications/auth/b",
        "/v1/notifications/auth/unknown",
        "/v1/users/u1/notifications?service=auth",
        "/v1/receipts?service=auth",
    ] {
        assert_eq!(problem(rig.get(SHOP, path).await, 403).await["field"], "service");
    }
    problem(rig.get(SHOP, "/v1/notifications/shop/b").await, 404).await;
    for (key, visible) in [(SHOP, &["shop/a"][..]), (ADMIN, &["auth/b", "shop/a"])] {
        assert_eq!(streamed(rig.get(key, "/v1/receipts").await).await, visible);
        let page = answer(rig.get(key, "/v1/users/u1/notifications").await, 200).await;
        assert_eq!(page["notifications"].as_array().unwrap().len(), visible.len());
        assert_eq!(page["notifications"][visible.len() - 1]["id"], "a");
    }
    rig.stop().await;
}

#[tokio::test]
async fn one_service_sets_and_lifts_an_opt_out_that_binds_another() {
    let rig = Rig::routing().await;
    let change = async |method, body: Value| rig.call(AUTH, method, "/v1/suppressions", body).await;
    let opt_out = json!({"user": "u1", "category": "news"});

    assert_eq!(change(Method::POST, opt_out.clone()).await.status(), 204);
    assert_eq!(rig.settle("shop", request("a")).await["reason"], "opted_out");
    assert_eq!(change(Method::DELETE, opt_out.clone()).await.status(), 204);
    assert_eq!(rig.settle("shop", request("b")).await["status"], "queued");

    for (field, value) in [("category", "nwes"), ("channel", "fax"), ("user", " ")] {
        let refused = change(Method::POST, with(opt_out.clone(), field, value)).await;
        assert_eq!(problem(refused, 422).await["field"], field);
    }
    rig.stop().await;
}
