//! Events leave a queue only once they are durable, and what is not proven stays on it.

use super::kit::*;

scenario!(on_the_sandbox);
scenario!(on_moto on embedded);
scenario!(while_the_log_refuses on kafka);

fn on_the_sandbox(rig: &mut Rig) {
    use_sqs(rig, false);
    let (node, queue) = (rig.serve(), &rig.sandbox.sns().queue_url);
    let callbacks = Callbacks { fail_every: Some(4), ..Callbacks::default() };
    node.send(order(rig, 0));
    let unsigned = failure(rig, 0, "EndpointDisabled").message;
    let altered = signed(rig, "amazon", &failure(rig, 0, "Throttled")).body;
    for forged in [unsigned, altered.replace("Throttled", "EndpointDisabled")] {
        rig.sandbox.enqueue(queue, forged).unwrap();
    }
    rig.script(Sns, Behaviour { callbacks: Some(callbacks), ..Behaviour::default() });
    node.send(requests(1..=100, |n| order(rig, n)));

    assert_eq!(node.await_settled(126).summary(), "101 accepted, 25 failed dead_address");
    eventually("the genuine ones to be deleted", || rig.sandbox.counters().callbacks.deleted == 25);
    let config = rig.write_config("a");
    rig.sandbox.redeliver_queued();
    let report = run(rig.command(&["check", "--config"]).arg(config), "").success();
    assert!(report.contains("push-events holds about"), "{report}");
    assert_eq!(next_message(rig, &node, 0, true), "accepted");
    assert_eq!(rig.sandbox.counters().callbacks.deleted, 25);
}

fn on_moto(rig: &mut Rig) {
    let moto = Moto::start();
    let call = |service: &str, form: &[(&str, &str)]| {
        let scope =
            format!("AWS4-HMAC-SHA256 Credential=test/20300101/us-east-1/{service}/aws4_request");
        let form = reqwest::Url::parse_with_params("form:", form).unwrap();
        let call = Client::new(&moto.url, None).call("POST", "/").header("authorization", &scope);
        let call = call.header("content-type", "application/x-www-form-urlencoded");
        call.body(form.query().unwrap()).reply().expect(200).text
    };
    let (topic, queue) =
        ("arn:aws:sns:us-east-1:123456789012:events", format!("{}/123456789012/q", moto.url));
    call("sns", &[("Action", "CreateTopic"), ("Name", "events")]);
    call("sqs", &[("Action", "CreateQueue"), ("QueueName", "q")]);
    // moto's envelopes carry a fixed signature, so only bare events can come through it.
    call(
        "sns",
        &[
            ("Action", "Subscribe"),
            ("TopicArn", topic),
            ("Protocol", "sqs"),
            ("Endpoint", "arn:aws:sqs:us-east-1:123456789012:q"),
            ("Attributes.entry.1.key", "RawMessageDelivery"),
            ("Attributes.entry.1.value", "true"),
        ],
    );
    use_sns(rig);
    let events = format!("topics = ['{topic}']\nqueues = ['{queue}']\nraw = true\nreaders = 2");
    let node = rig.configure(&format!("[providers.amazon.events]\n{events}")).serve();

    node.send(requests(0..15, |n| order(rig, n)));
    for number in 0..15 {
        let event = failure(rig, number, "InvalidPlatformToken").message;
        call("sns", &[("Action", "Publish"), ("TopicArn", topic), ("Message", &event)]);
    }
    assert_eq!(node.await_settled(30).summary(), "15 accepted, 15 failed dead_address");
    eventually("the queue to be empty", || {
        ["ApproximateNumberOfMessages", "ApproximateNumberOfMessagesNotVisible"].iter().all(
            |name| {
                let form = [
                    ("Action", "GetQueueAttributes"),
                    ("QueueUrl", &queue),
                    ("AttributeName.1", name),
                ];
                call("sqs", &form).contains("<Value>0</Value>")
            },
        )
    });
}

fn while_the_log_refuses(rig: &mut Rig) {
    use_sqs(rig, true);
    // The client then refuses a large record, as it would any with the brokers away.
    let node = rig.configure("kafka.properties = { 'message.max.bytes' = '100000' }").serve();
    node.send(order(rig, 1));
    node.await_status("orders", "n1", Status::Accepted);
    let event = failure(rig, 1, "EndpointDisabled").message + &" ".repeat(200_000);
    rig.sandbox.enqueue(&rig.sandbox.sns().queue_url, event).unwrap();
    eventually("the write to fail", || node.process.stderr().contains("the log is unavailable"));
    node.stop();
    assert_eq!(rig.sandbox.counters().callbacks.deleted, 0);

    let node = rig.unset("kafka.properties").serve();
    eventually("it to be deleted", || {
        rig.sandbox.redeliver_queued();
        std::thread::sleep(Duration::from_secs(1));
        rig.sandbox.counters().callbacks.deleted == 1
    });
    node.await_status("orders", "n1", Status::Failed);
}
