use futures_util::stream;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::TcpStream,
};

use super::*;
use crate::{LARGEST_BODY, limits::SMALL_BODY};

const BULK: usize = 4 * SMALL_BODY;

fn padded(size: usize) -> String {
    let text = request("a").to_string();
    " ".repeat(size - text.len()) + &text
}

/// Writes the headers of a call that sends `length` bytes.
async fn begin_upload(rig: &Rig, length: usize) -> TcpStream {
    let mut stream = TcpStream::connect(rig.address).await.unwrap();
    let head = format!(
        "POST /v1/notifications HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\
         Authorization: Bearer {SHOP}\r\nContent-Length: {length}\r\n\r\n"
    );
    stream.write_all(head.as_bytes()).await.unwrap();
    stream
}

/// Returns once the server is waiting for the body.
async fn hold_bulk_upload(rig: &Rig) -> TcpStream {
    let stream = begin_upload(rig, BULK).await;
    let left = rig.api.limits.body_memory - BULK;
    eventually(async || rig.api.body_memory.available_permits() == left).await;
    stream
}

/// Reads until the server closes the connection. Empty if it said nothing.
async fn status_of(mut stream: TcpStream) -> String {
    let mut text = String::new();
    timeout(PATIENCE, stream.read_to_string(&mut text)).await.unwrap().unwrap();
    text.split(' ').nth(1).unwrap_or_default().to_owned()
}

#[tokio::test]
async fn a_body_past_the_limit_is_refused_however_it_is_sent() {
    let rig = Rig::api_alone(Limits::default()).await;
    assert_eq!(status_of(begin_upload(&rig, LARGEST_BODY + 1).await).await, "413");

    let mut reads_only_after_writing = begin_upload(&rig, LARGEST_BODY + 1).await;
    reads_only_after_writing.write_all(padded(LARGEST_BODY + 1).as_bytes()).await.unwrap();
    assert_eq!(status_of(reads_only_after_writing).await, "413");

    let chunks = stream::iter([padded(LARGEST_BODY), " ".into()].map(std::io::Result::Ok));
    let chunked = rig.keyless(Method::POST, "/v1/notifications").bearer_auth(SHOP);
    problem(chunked.body(reqwest::Body::wrap_stream(chunks)).send().await.unwrap(), 413).await;

    answer(rig.send(SHOP, padded(LARGEST_BODY)).await, 202).await;
    rig.stop().await;
}

#[tokio::test]
async fn headers_past_the_limit_are_refused() {
    let rig = Rig::api_alone(Limits::default()).await;
    for (kibibytes, status) in [(63, "200"), (65, "431")] {
        let mut stream = TcpStream::connect(rig.address).await.unwrap();
        let cookie = "x".repeat(kibibytes << 10);
        let head =
            format!("GET /healthz HTTP/1.1\r\nConnection: close\r\nCookie: {cookie}\r\n\r\n");
        stream.write_all(head.as_bytes()).await.unwrap();
        assert_eq!(status_of(stream).await, status);
    }
    rig.stop().await;
}

#[tokio::test]
async fn large_bodies_cannot_lock_out_a_small_one() {
    let rig = Rig::api_alone(Limits { body_memory: BULK, ..Limits::default() }).await;
    let held = hold_bulk_upload(&rig).await;
    let parsers = rig.api.parsers.acquire_many(rig.api.limits.parsers as u32).await.unwrap();

    let refused = rig.send(SHOP, padded(SMALL_BODY + 1)).await;
    assert_eq!(refused.headers()["retry-after"], "1");
    problem(refused, 503).await;
    answer(rig.send(SHOP, padded(SMALL_BODY)).await, 202).await;

    drop((held, parsers));
    eventually(async || rig.send(SHOP, padded(SMALL_BODY + 1)).await.status() == 202).await;
    rig.stop().await;
}

#[tokio::test]
async fn callers_that_stall_lose_their_connection() {
    let brief = Duration::from_millis(300);
    let limits =
        Limits { header_timeout: brief, body_timeout: brief, connections: 1, ..Limits::default() };
    let rig = Rig::api_alone(limits).await;
    let silent = TcpStream::connect(rig.address).await.unwrap();
    assert_eq!(status_of(begin_upload(&rig, BULK).await).await, "408");
    // The second connection was served only after the first had been closed.
    assert_eq!(silent.try_read(&mut [0]).unwrap(), 0);
    assert_eq!(rig.api.body_memory.available_permits(), limits.body_memory);
    rig.stop().await;
}

#[tokio::test]
async fn receipt_streams_are_bounded_for_each_key_and_in_all() {
    let rig = Rig::api_alone(Limits { streams: 2, streams_per_key: 1, ..Limits::default() }).await;
    let follow = async |key| rig.get(key, "/v1/receipts?follow=true").await;
    let shop = follow(SHOP).await;
    problem(follow(SHOP).await, 503).await;
    let auth = follow(AUTH).await;
    assert_eq!([shop.status(), auth.status()], [200, 200]);
    problem(follow(ADMIN).await, 503).await;

    drop(shop);
    eventually(async || follow(SHOP).await.status() == 200).await;
    rig.stop().await;
}

#[tokio::test]
async fn a_stop_lets_a_call_in_progress_finish() {
    let rig = Rig::api_alone(Limits::default()).await;
    let mut upload = hold_bulk_upload(&rig).await;
    rig.api.stop.cancel();
    eventually(async || TcpStream::connect(rig.address).await.is_err()).await;
    upload.write_all(padded(BULK).as_bytes()).await.unwrap();
    assert_eq!(status_of(upload).await, "202");
    rig.stop().await;
}

#[tokio::test]
async fn a_stop_does_not_wait_for_ever() {
    let rig = Rig::api_alone(Limits { drain_timeout: Duration::ZERO, ..Limits::default() }).await;
    let upload = hold_bulk_upload(&rig).await;
    rig.stop().await;
    assert_eq!(status_of(upload).await, "");
}
