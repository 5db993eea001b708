use super::*;

#[tokio::test]
async fn history_is_paged_and_receipts_are_filtered() {
    let rig = Rig::routing().await;
    let first = rig.settle("shop", unroutable("a")).await;
    rig.settle("shop", unroutable("b")).await;
    assert_eq!(first["receipts"][0]["reason"], "no_provider");

    let page = async |query: &str| {
        answer(rig.get(SHOP, &format!("/v1/users/u1/notifications?{query}")).await, 200).await
    };
    let newest = page("limit=1").await;
    assert_eq!(newest["notifications"][0]["id"], "b");
    let rest = page(&format!("cursor={}", newest["next"].as_str().unwrap())).await;
    assert_eq!(rest, json!({"notifications": [first], "next": null}));

    let status = format!("status={}", first["status"].as_str().unwrap());
    for (query, count) in [
        (status.as_str(), 2),
        ("since=2020-01-01T00:00:00Z", 2),
        ("status=accepted", 0),
        ("campaign=spring", 0),
        ("since=2999-01-01T00:00:00Z", 0),
    ] {
        let found = streamed(rig.get(SHOP, &format!("/v1/receipts?{query}")).await).await;
        assert_eq!(found.len(), count, "{query}");
    }
    rig.stop().await;
}

#[tokio::test]
async fn a_followed_stream_carries_new_receipts_and_ends_at_a_stop() {
    let rig = Rig::routing().await;
    let mut stream = rig.get(SHOP, "/v1/receipts?follow=true").await;
    answer(rig.send(SHOP, unroutable("a")).await, 202).await;
    let line = stream.chunk().await.unwrap().unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&line).unwrap()["id"], "a");
    rig.stop().await;
    assert_eq!(stream.chunk().await.unwrap(), None);
}

#[tokio::test]
async fn bad_parameters_routes_and_methods_are_problems() {
    let rig = Rig::api_alone(Limits::default()).await;
    for (path, field) in [
        ("/v1/users/u1/notifications?limit=many", "limit"),
        ("/v1/users/u1/notifications?limit=0", "limit"),
        ("/v1/users/u1/notifications?limit=501", "limit"),
        ("/v1/users/u1/notifications?cursor=elsewhere", "cursor"),
        ("/v1/receipts?since=yesterday", "since"),
        ("/v1/receipts?status=lost", "status"),
        ("/v1/receipts?folow=true", "folow"),
        ("/v1/notifications/shop/%FF", "id"),
    ] {
        assert_eq!(problem(rig.get(SHOP, path).await, 422).await["field"], field, "{path}");
    }
    problem(rig.get(SHOP, "/v1/notification").await, 404).await;
    let wrong_method = rig.get(SHOP, "/v1/notifications").await;
    assert_eq!(wrong_method.headers()["allow"], "POST");
    problem(wrong_method, 405).await;
    rig.stop().await;
}
