use super::*;
use crate::MOST_REQUESTS;

#[tokio::test]
async fn every_layout_is_taken_and_is_queued_at_once() {
    let rig = Rig::api_alone(Limits::default()).await;
    let layouts: [fn(Value, Value) -> String; 4] = [
        |a, b| format!("{a}\n{b}\n"),
        |a, b| format!("[{a},{b}]"),
        |a, b| format!("\u{feff}{a}\r\n\r\n{b}\r\n"),
        |a, b| format!("{a:#}{b:#}"),
    ];
    for (n, layout) in layouts.into_iter().enumerate() {
        let body = layout(request(&format!("a{n}")), request(&format!("b/{n}")));
        assert_eq!(answer(rig.send(SHOP, body).await, 202).await, json!({"accepted": 2}));
        for id in [format!("a{n}"), format!("b%2F{n}")] {
            let found = rig.get(SHOP, &format!("/v1/notifications/shop/{id}")).await;
            let found = answer(found, 200).await;
            assert_eq!([&found["status"], &found["category"]], ["queued", "news"]);
        }
    }
    rig.stop().await;
}

#[tokio::test]
async fn one_bad_request_is_named_and_none_of_its_call_is_sent() {
    let rig = Rig::routing().await;
    let bad = |field, value: Value| with(request("b"), field, value).to_string();
    let cases = [
        (bad("category", json!("nwes")), 422, json!("category")),
        (bad("to", json!({"sms": "soon"})), 422, json!("to.sms")),
        (bad("content", json!({"titel": "x"})), 422, json!("content.titel")),
        (bad("id", json!("x".repeat(1_000_000))), 413, Value::Null),
        ("{\"id\": oops}".into(), 400, Value::Null),
    ];
    for (second, status, field) in cases {
        let body = format!("{}\n{second}", unroutable("refused"));
        let problem = problem(rig.send(SHOP, body).await, status).await;
        assert_eq!([&problem["index"], &problem["field"]], [&json!(1), &field]);
        let start = format!("request 1: {}", field.as_str().unwrap_or_default());
        assert!(problem["detail"].as_str().unwrap().starts_with(&start), "{problem}");
    }
    problem(rig.send(SHOP, "").await, 400).await;

    // One user's requests are routed in order, so the refused ones would have come first.
    rig.settle("shop", unroutable("last")).await;
    assert_eq!(streamed(rig.get(SHOP, "/v1/receipts").await).await, ["shop/last"]);
    problem(rig.get(SHOP, "/v1/notifications/shop/refused").await, 404).await;
    rig.stop().await;
}

#[tokio::test]
async fn a_full_batch_is_taken_and_one_more_is_not() {
    let rig = Rig::api_alone(Limits::default()).await;
    let batch = |size| (0..size).map(|n| request(&format!("n{n}"))).collect::<Value>();
    problem(rig.send(SHOP, batch(MOST_REQUESTS + 1)).await, 413).await;
    let accepted = answer(rig.send(SHOP, batch(MOST_REQUESTS)).await, 202).await;
    assert_eq!(accepted["accepted"], MOST_REQUESTS);
    assert_eq!(answer(rig.send(SHOP, batch(0)).await, 202).await["accepted"], 0);
    assert_eq!(rig.api.body_memory.available_permits(), rig.api.limits.body_memory);
    rig.stop().await;
}
