//! A caller's trace continues to the provider, and tracing never holds a message up.

use std::collections::{BTreeMap, BTreeSet};

use super::collector::*;
use crate::support::*;

scenario!(from_http_callers);
scenario!(from_kafka_producers on kafka);
scenario!(sampled on embedded);
scenario!(with_a_dead_collector on embedded);
scenario!(checked on embedded);

/// The trace and the span of the caller who sends request `number`.
fn caller(number: u64) -> (String, String) {
    (format!("c{number:031}"), format!("d{number:015}"))
}

fn traceparent(number: u64) -> String {
    let (trace, span) = caller(number);
    format!("00-{trace}-{span}-01")
}

fn unsampled(number: u64) -> String {
    traceparent(number).replace("-01", "-00")
}

fn send_with(node: &Node, traceparent: &str, body: impl serde::Serialize) {
    let call = node.call("POST", "/v1/notifications").header("traceparent", traceparent);
    call.json(body).reply().expect(202);
}

/// Every fifth of the first 20 is refused once.
fn refuse_some(rig: &Rig) {
    let busy = |n| Rule::new(Answer::new(503, "ServiceUnavailable")).address(token(n)).times(1);
    rig.script(Apns, Behaviour::rules((0..20).step_by(5).map(busy)));
}

/// Due together and on one partition, so that they share a batch.
fn together(at: Millis) -> impl Fn(u64) -> Request {
    move |number| Request::order(number).with("to.user", "u").with("send_at", at)
}

/// Each of the requests, and no other, has its calls under its own caller's span.
#[track_caller]
fn assert_continued(spans: &[Span], requests: u64) {
    let traced: BTreeSet<_> = spans.iter().map(|span| span.request().to_owned()).collect();
    assert_eq!(traced, (0..requests).map(|n| format!("n{n}")).collect());
    for number in 0..requests {
        let (id, (trace, parent)) = (format!("n{number}"), caller(number));
        let mut calls: Vec<_> =
            spans.iter().filter(|it| it.request() == id && it.name == "send ios").collect();
        calls.sort_by_key(|call| call.start);
        let errors: Vec<_> = calls.iter().map(|call| call.error.as_deref()).collect();
        let refused = number < 20 && number % 5 == 0;
        assert_eq!(errors, &[Some("provider_error"), None][usize::from(!refused)..], "{id}");

        for call in calls {
            let route = spans.iter().find(|span| span.id == call.parent).unwrap();
            assert_eq!((&call.trace, &route.trace, &route.parent), (&trace, &trace, &parent));
            assert_eq!((&*route.name, route.request()), ("route normal", &*id));
            assert_eq!((&*route.kind, &*call.kind), ("SPAN_KIND_CONSUMER", "SPAN_KIND_CLIENT"));
            assert!(route.start <= call.start && call.start <= call.end, "{route:?} {call:?}");
            assert_eq!(call.service, "bellwire");
            let expected = [
                ("category", "order_update"),
                ("channel", "apns"),
                ("id", &id),
                ("lane", "normal"),
                ("provider", "ios"),
                ("service", "orders"),
            ];
            let expected = expected.map(|(key, text)| (format!("bellwire.{key}"), text.into()));
            assert_eq!(call.attributes, BTreeMap::from(expected));
        }
    }
}

fn from_http_callers(rig: &mut Rig) {
    let collector = Collector::start(rig);
    refuse_some(rig);
    let (node, order) = (rig.serve(), together(seconds_from_now(2)));
    (0..20).for_each(|n| send_with(&node, &traceparent(n), order(n)));
    send_with(&node, &unsampled(20), order(20));
    send_with(&node, "not a trace", order(21));
    node.send(order(22));
    assert_eq!(node.await_settled(23).endings(), "23 accepted");
    node.stop();
    assert_continued(&collector.spans(), 20);
}

fn from_kafka_producers(rig: &mut Rig) {
    let collector = Collector::start(rig);
    refuse_some(rig);
    let (route, deliver) = (rig.node("a").roles("api,route"), rig.node("b").roles("deliver"));
    let (route, deliver, order) = (route.start(), deliver.start(), together(seconds_from_now(2)));
    let letter = |number, traceparent| Letter {
        headers: [("traceparent".into(), traceparent)].into(),
        // Two in three are forwarded to the partition that owns the person.
        ..Letter::from(order(number)).on_partition(number as i32 % 3)
    };
    let letters = (0..100).map(|n| letter(n, traceparent(n))).chain([letter(101, unsampled(101))]);
    rig.kafka().produce("send.normal", letters);
    send_avro(rig, &["--traceparent", &traceparent(100)], &[Request::order(100)]);
    assert_eq!(route.await_settled(102).endings(), "102 accepted");
    [route, deliver].into_iter().for_each(Node::stop);
    assert_continued(&collector.spans(), 101);
}

fn sampled(rig: &mut Rig) {
    let collector = Collector::start(rig);
    let node = rig.set("telemetry.sample", 0.25).serve();
    node.send(requests(0..400, Request::order));
    send_with(&node, &unsampled(0), requests(0..100, Request::login_code));
    node.await_settled(500);
    node.stop();

    let spans = collector.spans();
    assert!(spans.iter().all(|span| span.attributes["bellwire.lane"] == "normal"));
    let roots: Vec<_> = spans.iter().filter(|span| span.parent.is_empty()).collect();
    // Seven standard deviations either way.
    assert!((40..=160).contains(&roots.len()), "{} of 400 were sampled", roots.len());
    assert_eq!(roots.iter().map(|it| &it.trace).collect::<BTreeSet<_>>().len(), roots.len());
    for root in roots {
        assert!(spans.iter().any(|it| it.parent == root.id && it.request() == root.request()));
    }
}

fn with_a_dead_collector(rig: &mut Rig) {
    let mut collector = Collector::start(rig);
    collector.0.freeze();
    rig.set("telemetry.sample", true);
    let node = rig.node("a").env("OTEL_BSP_SCHEDULE_DELAY", "100").start();
    // More spans than the exporter has room for.
    node.send(requests(0..2000, Request::order));
    assert_eq!(node.await_settled(2000).endings(), "2000 accepted");
    eventually("a warning", || node.process.stderr().contains("collector does not answer"));
    node.get("/readyz").expect(200);

    collector.0.thaw();
    let mut next = 2000;
    eventually("new requests to be traced", || {
        node.send(Request::login_code(next));
        next += 1;
        collector.spans().iter().any(|span| span.name == "route urgent")
    });
    drop(collector);
    assert_eq!(story_of(&node, Request::order(next), 1), ["accepted"]);
    node.stop();
}

fn checked(rig: &mut Rig) {
    let collector = Collector::start(rig);
    let check = |rig: &Rig| run(rig.command(&["check", "--config"]).arg(rig.write_config("a")), "");
    assert!(check(rig).success().contains("the collector takes traces"));
    assert!(collector.spans().is_empty());
    for (key, value, complaint) in [
        ("headers.x-api-key", "wrong-secret", "it answered 401"),
        ("headers.x-api-key", "broken\nsecret", "telemetry.headers.x-api-key"),
        ("otlp", "http://me:secret@127.0.0.1", "not in the URL"),
        ("otlp", "localhost:4318", "expected an http or https URL"),
    ] {
        let said = check(rig.set(&format!("telemetry.{key}"), value)).failure();
        assert!(said.contains(complaint) && !said.contains("secret"), "{said}");
    }
}
