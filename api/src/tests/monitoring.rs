use super::*;

#[tokio::test]
async fn metrics_count_calls_by_route_and_requests_by_lane() {
    let rig = Rig::api_alone(Limits::default()).await;
    let batch = json!([request("a"), with(request("b"), "category", "code"), request("c")]);
    answer(rig.send(AUTH, &batch).await, 202).await;
    problem(rig.send(SHOP, &batch).await, 403).await;
    answer(rig.get(AUTH, "/v1/notifications/auth/a").await, 200).await;
    problem(rig.get(AUTH, "/elsewhere").await, 404).await;

    let page = rig.get("", "/metrics").await.text().await.unwrap();
    for line in [
        r#"bellwire_requests_accepted_total{lane="urgent"} 1"#,
        r#"bellwire_requests_accepted_total{lane="normal"} 2"#,
        r#"bellwire_requests_accepted_total{lane="bulk"} 0"#,
        r#"bellwire_http_requests_total{route="/v1/notifications",status="403"} 1"#,
        r#"bellwire_http_requests_total{route="/v1/notifications/{service}/{id}",status="200"} 1"#,
        r#"bellwire_http_requests_total{route="unknown",status="404"} 1"#,
    ] {
        assert!(page.lines().any(|it| it == line), "{line} is not in\n{page}");
    }
    rig.stop().await;
}

#[tokio::test]
async fn without_the_api_role_only_monitoring_is_served() {
    let rig = Rig::start(&[Role::Route], Limits::default()).await;
    for path in ["/healthz", "/readyz", "/metrics"] {
        eventually(async || rig.get("", path).await.status() == 200).await;
    }
    problem(rig.send(SHOP, request("a")).await, 404).await;
    problem(rig.get(ADMIN, "/openapi.json").await, 404).await;
    rig.stop().await;
}

#[tokio::test]
async fn the_description_defines_every_schema_that_it_refers_to() {
    let rig = Rig::api_alone(Limits::default()).await;
    let document = answer(rig.get("", "/openapi.json").await, 200).await;
    assert_eq!(document["servers"][0]["url"], "https://notify.example.com");
    let text = document.to_string();
    let references: Vec<_> = text.split(r##""$ref":"#"##).skip(1).collect();
    assert!(references.iter().any(|it| it.starts_with("/components/schemas/SendRequest")));
    for reference in references {
        let (pointer, _) = reference.split_once('"').unwrap();
        assert!(document.pointer(pointer).is_some(), "{pointer}");
    }
    rig.stop().await;
}
