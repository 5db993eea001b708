//! Each limit on a call: what is just within it is taken, and what is just past it is refused by name.

use std::{io::Write, net::TcpStream};

use super::kit::*;

scenario!(just_past_each on embedded);
scenario!(the_cap_bites on embedded);

/// The largest size that is allowed, the answer beyond it, and a body of any size.
type Limit = (usize, u16, &'static str, fn(usize) -> String);

/// It is scheduled, so that what is taken is not sent.
fn later() -> Request {
    Request::order(1).with("send_at", seconds_from_now(3600))
}

fn with(field: &str, value: impl serde::Serialize) -> String {
    later().with(field, value).0.to_string()
}

const LIMITS: [Limit; 9] = [
    (16 * MIB, 413, "the body is at most 16777216 bytes", |size| {
        let request = later().0.to_string();
        " ".repeat(size - request.len()) + &request
    }),
    (10_000, 413, "at most 10000 requests", |count| later().0.to_string().repeat(count)),
    (1_000_000, 413, "a request is at most 1000000 bytes", |size| {
        let request = later().0.to_string();
        format!("{{{}{}", " ".repeat(size - request.len()), &request[1..])
    }),
    (512 << 10, 413, "content: at most 512 KiB", |size| {
        with("content", json!({"body": "x".repeat(size)}))
    }),
    (1000, 422, "at most 1000 addresses", |count| {
        with("to.apns", (0..count as u64).map(token).collect::<Vec<_>>())
    }),
    (4096, 422, "an address is at most 4096 bytes", |size| with("to.fcm", ["f".repeat(size)])),
    (256, 422, "id: at most 256 bytes", |size| with("id", "i".repeat(size))),
    (28, 422, "ttl: at most 28 days", |days| with("ttl", format!("{days}d"))),
    (127, 400, "recursion limit", |depth| nested(later(), depth - 2)),
];

fn just_past_each(rig: &mut Rig) {
    let node = serve_capped(rig, HEADROOM);
    let post = |path, body: String| node.call("POST", path).body(body).reply();
    for (most, status, cause, body) in LIMITS {
        let within = post("/v1/notifications", body(most));
        assert_eq!(within.status, 202, "short of `{cause}`: {}", within.text);
        assert_refused(post("/v1/notifications", body(most + 1)), status, cause);
    }
    assert_refused(post("/v1/notifications", nested(later(), 400_000)), 400, "recursion limit");
    let stranger = json!({"user": "u".repeat(257)}).to_string();
    assert_refused(post("/v1/suppressions", stranger), 422, "user: at most 256 bytes");
    let distant = with("send_at", seconds_from_now(367 * 86_400));
    assert_refused(post("/v1/notifications", distant), 422, "at most a year ahead");
    for (path, most) in
        [("/v1/suppressions", 32 << 10), ("/callbacks/ios", 32 << 10), ("/reports", 8 << 10)]
    {
        assert_refused(post(path, " ".repeat(most + 1)), 413, &format!("at most {most} bytes"));
    }
    let devices = json!({"user": "u1", "fcm": (0..501).map(fcm_token).collect::<Vec<_>>()});
    assert_refused(node.post("/v1/contacts", devices), 422, "at most 500 addresses");
    assert_sends_only_what_follows(rig, &node);
}

/// Bodies that are within the limits need more than this node is left.
fn the_cap_bites(rig: &mut Rig) {
    let mut node = serve_capped(rig, 32 << 20);
    let head = format!(
        "POST /v1/notifications HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {ADMIN_KEY}\r\n\
         Content-Length: {}\r\n\r\n",
        16 * MIB
    );
    let begin = |_| {
        let mut upload = TcpStream::connect(node.url.strip_prefix("http://")?).ok()?;
        upload.write_all(head.as_bytes()).ok().map(|()| upload)
    };
    let _open: Vec<_> = (0..8).map(begin).collect();
    assert!(!node.process.await_exit().success());
    assert!(node.process.stderr().contains("memory allocation of"));
}
