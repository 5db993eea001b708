use std::sync::{Arc, Mutex};

use axum::{Json, Router, http::StatusCode, routing};
use serde_json::Value;

use super::*;

/// Sends `count` requests, each followed by a blank line, to a server that gives these answers and
/// then 202. Returns the result, and the first id of each call.
async fn send(count: usize, answers: Vec<(u16, Value)>) -> (Result<usize>, Vec<Value>) {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let seen = calls.clone();
    let answer = async move |Json(batch): Json<Vec<Value>>| {
        let mut seen = seen.lock().unwrap();
        let (status, body) = answers.get(seen.len()).cloned().unwrap_or((202, Value::Null));
        seen.push(batch[0]["id"].clone());
        (StatusCode::from_u16(status).unwrap(), Json(body))
    };
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let client = Client::new(&format!("http://{}", listener.local_addr().unwrap()), "k").unwrap();
    let router = Router::new().route("/v1/notifications", routing::post(answer));
    tokio::spawn(axum::serve(listener, router).into_future());

    let (sender, items) = tokio::sync::mpsc::channel(count);
    let text: String = (1..=count).map(|id| format!("{{\"id\": {id}}}\n\n")).collect();
    // Read in full beforehand, so that a busy machine cannot cut a batch short.
    input::split(text.as_bytes(), |item| Ok(sender.try_send(Ok(item))?)).unwrap();
    drop(sender);
    let result = send_all(&client, "f", Batches(items), None).await;
    (result, calls.lock().unwrap().clone())
}

#[tokio::test]
async fn a_batch_that_meets_a_503_is_sent_again() {
    let (result, calls) = send(2500, vec![(202, Value::Null), (503, Value::Null)]).await;
    assert_eq!(result.unwrap(), 2500);
    assert_eq!(calls, [1, 1001, 1001, 2001]);
}

#[tokio::test]
async fn a_refusal_names_the_line_of_the_file_and_what_went_before() {
    let problem = json!({ "index": 4, "detail": "request 4: to: wrong at line 1 column 9" });
    let (result, calls) = send(2500, vec![(202, Value::Null), (422, problem)]).await;
    let error = result.unwrap_err().to_string();
    let expected = "f, line 2009 (request 1005): to: wrong. The first 1000 were accepted";
    assert!(error.starts_with(expected), "{error}");
    assert_eq!(calls, [1, 1001]);
}

#[tokio::test]
async fn a_failed_call_is_not_said_to_have_taken_nothing() {
    let error = send(1, vec![(502, Value::Null)]).await.0.unwrap_err().to_string();
    assert!(error.contains("502 Bad Gateway. Requests confirmed: 0"), "{error}");
}
