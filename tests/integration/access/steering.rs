//! No address, envelope or redirect brings a connection to a host that the settings do not allow.

use std::{
    io::{BufRead, BufReader, ErrorKind, Write},
    net::TcpListener,
    process::Command,
    thread,
};

use bellwire_sandbox::{
    Provider::{Webpush, Wns},
    Script,
};

use crate::callbacks::kit::*;

scenario!(by_addresses_and_redirects on embedded);
scenario!(by_envelopes on embedded);

const REDIRECTS: [u16; 5] = [301, 302, 303, 307, 308];

/// A loopback port that must get no connection, and its `host:port`.
fn bystander() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let address = listener.local_addr().unwrap().to_string();
    (listener, address)
}

fn by_addresses_and_redirects(rig: &mut Rig) {
    let (bystander, elsewhere) = bystander();
    rig.configure(&rig.sandbox.wns().toml("windows"));
    rig.configure(&rig.sandbox.webpush().toml("web"));
    let node = rig.set("categories.order_update.channels", vec!["wns", "webpush"]).serve();
    let subscription = rig.sandbox.webpush_subscription("laptop");
    let to_browser = |number, endpoint: &str| {
        order_to(number, "webpush", [json!({"endpoint": endpoint, "keys": subscription.keys})])
    };

    let allowed = subscription.endpoint.split('/').nth(2).unwrap();
    let plain = format!("https://{elsewhere}/a");
    let disguised = [
        format!("http://{elsewhere}/a"),
        format!("https://{allowed}@{elsewhere}/a"),
        format!("https://notify.windows.com@{elsewhere}/a"),
    ];
    let foreign = [
        plain.replace("127.0.0.1", "localhost"),
        format!("https://{elsewhere}\\@{allowed}/a"),
        format!("https://{elsewhere}#@{allowed}/a"),
        format!("https://{elsewhere}/.notify.windows.com"),
        plain.clone(),
    ];
    for url in disguised.iter().chain(&foreign) {
        let reply = node.post("/v1/notifications", order_to(0, "wns", [url])).expect(422);
        assert!(reply.text.contains("notify.windows.com"), "{}", reply.text);
    }
    for url in &disguised {
        node.post("/v1/notifications", to_browser(0, url)).expect(422);
    }
    // An address is blamed only once the provider has taken another.
    assert_eq!(story_of(&node, to_browser(0, &subscription.endpoint), 1), ["accepted"]);
    for (url, number) in foreign.iter().zip(1..) {
        assert_eq!(story_of(&node, to_browser(number, url), 1), ["failed bad_address"], "{url}");
    }

    let headers = [("location".to_owned(), plain)];
    for (status, number) in REDIRECTS.into_iter().zip((100..).step_by(2)) {
        let moved = Answer { status, headers: headers.clone().into(), ..Answer::default() };
        let moved = Behaviour::rules([Rule::new(moved)]);
        rig.sandbox.set_script(Script::of(Wns, moved.clone()).and(Webpush, moved)).unwrap();
        let name = format!("device{status}");
        let window = order_to(number, "wns", [rig.sandbox.wns().channel_uri(&name)]);
        let browser = order_to(number + 1, "webpush", [rig.sandbox.webpush_subscription(&name)]);
        node.send([window, browser]);
        for provider in [Wns, Webpush] {
            eventually("a redirect", || {
                let received = rig.sandbox.received();
                received.iter().any(|it| it.provider == provider && it.status == Some(status))
            });
        }
    }
    assert_eq!(rig.accepted(), ["laptop"]);
    assert_eq!(bystander.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}

/// Serves each of the replies once, in order. Gives its URL.
fn serve_in_turn(replies: Vec<String>) -> (String, thread::JoinHandle<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = thread::spawn(move || {
        for reply in replies {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().map(Result::unwrap).find(String::is_empty);
            stream.write_all(reply.as_bytes()).unwrap();
        }
    });
    (url, server)
}

/// SNS's server is one of the test's, so to the node the sandbox is a foreign host as well.
fn by_envelopes(rig: &mut Rig) {
    let ((bystander, elsewhere), sns) = (bystander(), rig.sandbox.sns().clone());
    let mut curl = Command::new("curl");
    curl.args(["--fail", "--noproxy", "*", &sns.signing_cert_url, "--cacert"]).arg(&sns.ca_file);
    let certificate = run(&mut curl, "").success();
    let reply = |status: u16, body: &str| {
        format!(
            "HTTP/1.1 {status} X\r\nLocation: http://{elsewhere}/\r\nConnection: close\r\n\
             Content-Length: {}\r\n\r\n{body}",
            body.len()
        )
    };
    let replies = REDIRECTS.map(|status| reply(status, "")).into_iter();
    let (home, server) = serve_in_turn(replies.chain([reply(200, &certificate)]).collect());
    use_sns(rig);
    let node = rig.set("providers.amazon.events.endpoint", &*home).serve();

    let invitation = signed(rig, "amazon", &Envelope::subscription_confirmation(&sns.topic_arn));
    let assert_refused = |certificate_host: &str, cause: &str| {
        // The signature does not cover this field.
        let url = sns.signing_cert_url.replace(&sns.endpoint, certificate_host);
        let body = invitation.body.replace(&sns.signing_cert_url, &url);
        let reply = node.anonymous().call("POST", "/callbacks/amazon").body(body).reply();
        assert!(reply.status == 403 && reply.text.contains(cause), "{url}: {reply:?}");
    };
    let foreign = "not at its topic's SNS server";
    assert_refused(&format!("http://{elsewhere}"), foreign);
    assert_refused(&format!("{home}@{elsewhere}"), foreign);
    REDIRECTS.iter().for_each(|_| assert_refused(&home, "does not serve"));
    // Now the signature is good, and the `SubscribeURL` that it covers is still not visited.
    assert_refused(&home, foreign);
    eventually("the certificate to have been fetched", || server.is_finished());
    assert_eq!(rig.sandbox.counters().callbacks.confirmations, 0);
    assert_eq!(bystander.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
}
