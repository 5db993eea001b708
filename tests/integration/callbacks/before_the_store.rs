//! A callback waits for its acceptance to be stored, across restarts and outages, but not for ever.

use super::kit::*;

scenario!(it_waits_across_a_restart);
scenario!(it_waits_for_the_store on kafka);
scenario!(a_stranger_is_given_up_and_still_suppresses);

fn it_waits_across_a_restart(rig: &mut Rig) {
    use_sqs(rig, true);
    fail_on_queue(rig, Some(2), 0);
    let node = rig.node("a").roles("api,route,deliver,callbacks,receipts").start();
    node.send(requests(0..100, |n| order(rig, n)));
    eventually("the events to be taken", || rig.sandbox.counters().callbacks.deleted == 50);
    assert_eq!(node.await_settled(100).summary(), "100 accepted");
    node.stop();
    lose_disk(rig, "a");
    assert_eq!(rig.serve().await_settled(150).summary(), "100 accepted, 50 failed dead_address");
}

fn it_waits_for_the_store(rig: &mut Rig) {
    use_sqs(rig, true);
    let store = Proxy::to(&test_variable("CQL"));
    store.cut();
    fail_on_queue(rig, Some(2), 0);
    let node = rig.use_cql().set("store.nodes", vec![store.address.to_string()]).serve();
    node.send(requests(0..100, |n| order(rig, n)));
    eventually("a look-up to fail", || node.process.stderr().contains("callbacks wait"));
    store.mend();
    assert_eq!(node.await_settled(150).summary(), "100 accepted, 50 failed dead_address");
}

fn a_stranger_is_given_up_and_still_suppresses(rig: &mut Rig) {
    use_sns(rig);
    let node = rig.set("callbacks.match_for", "1s").serve();
    let event = Envelope::delivery_failure(&arn(rig, 1), "unheard-of", "EndpointDisabled");
    let noise = Envelope::notification(&event.topic_arn, "Hello");
    let [event, noise] = [event, noise].map(|it| signed(rig, "amazon", &it));
    assert_eq!([&noise, &event].map(|it| post(rig, &node, it)), [204, 204]);
    eventually("the mark", || next_message(rig, &node, 1, true) == "suppressed dead_address");
    assert_eq!(node.receipts().count(Status::Failed), 0);

    if rig.deployment == Deployment::Kafka {
        let dead = rig.kafka().tap("dead").take(2);
        for (callback, reason) in [(event, "unmatched"), (noise, "unreadable")] {
            let letter = dead.iter().find(|it| it.headers["bellwire.reason"] == reason).unwrap();
            assert_eq!(letter.value.as_deref(), Some(callback.body.as_bytes()));
        }
    }
}
