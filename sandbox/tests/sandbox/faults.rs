use std::time::{Duration, Instant};

use bellwire_sandbox::{
    Action, Answer, Behaviour, Fault, Outcome,
    Provider::{self, Apns, Fcm},
    RateLimit, Rule, Script,
};
use h2::Reason;

use crate::client::{Client, Fixture, Reply, device, eventually, finish};

/// Opens `count` streams at once.
async fn burst(
    sandbox: &Fixture,
    client: &Client,
    provider: Provider,
    count: usize,
) -> Vec<Result<Reply, h2::Error>> {
    let streams: Vec<_> =
        (0..count).map(|number| sandbox.begin(client, provider, &device(number))).collect();
    let mut replies = Vec::new();
    for stream in streams {
        replies.push(finish(stream).await);
    }
    replies
}

fn outcomes(sandbox: &Fixture) -> Vec<Outcome> {
    sandbox.received().iter().map(|request| request.outcome).collect()
}

#[tokio::test]
async fn rules_answer_in_each_providers_own_format() {
    let gone = Answer { timestamp_ms: Some(1234), ..Answer::new(410, "ExpiredToken") };
    let sandbox =
        Fixture::scripted(Apns, Behaviour::rules([Rule::new(gone).address(device(7)).times(1)]));
    let client = sandbox.connect(Apns).await;
    for (number, text) in [(6, ""), (7, r#"{"reason":"ExpiredToken","timestamp":1234}"#), (7, "")] {
        assert_eq!(sandbox.send(&client, Apns, &device(number)).await.unwrap().text, text);
    }

    let html = Answer {
        status: 502,
        body: Some("<html>".into()),
        retry_after_s: Some(30),
        ..Answer::default()
    };
    let reworded = Answer::new(404, "UNREGISTERED").message("NotRegistered");
    let rules = [Rule::new(html).prefix("html"), Rule::new(reworded).prefix("gone")];
    sandbox.set_script(Script::of(Fcm, Behaviour::rules(rules))).unwrap();
    let client = sandbox.connect(Fcm).await;
    let reply = sandbox.send(&client, Fcm, "html-1").await.unwrap();
    assert_eq!(
        (reply.status, reply.text.as_str(), reply.headers["retry-after"].as_bytes()),
        (502, "<html>", &b"30"[..])
    );
    let reply = sandbox.send(&client, Fcm, "gone-1").await.unwrap();
    assert_eq!(
        (reply.verdict().as_str(), &reply.json()["error"]["message"]),
        ("404 UNREGISTERED", &"NotRegistered".into())
    );
}

#[tokio::test]
async fn latency_delays_replies_and_the_rate_limit_refuses_the_excess() {
    let rate_limit = Some(RateLimit { per_second: 0, burst: Some(3), retry_after_s: Some(2) });
    let sandbox =
        Fixture::scripted(Fcm, Behaviour { latency_ms: 50, rate_limit, ..Behaviour::default() });
    let client = sandbox.connect(Fcm).await;
    let start = Instant::now();
    let replies: Vec<_> = burst(&sandbox, &client, Fcm, 4).await.into_iter().flatten().collect();
    assert!(start.elapsed() >= Duration::from_millis(50));
    assert_eq!(
        replies.iter().map(Reply::verdict).collect::<Vec<_>>(),
        ["200", "200", "200", "429 QUOTA_EXCEEDED"]
    );
    assert_eq!(replies[3].headers["retry-after"], "2");
}

#[tokio::test]
async fn go_away_processes_the_streams_up_to_the_one_that_it_names() {
    for (provider, open, wait_ms) in [(Apns, 100, 60_000), (Fcm, 100, 60_000), (Fcm, 101, 1000)] {
        let go_away = Action::GoAway { open, processed: 50, wait_ms: Some(wait_ms) };
        let sandbox = Fixture::scripted(provider, Behaviour::rules([Rule::new(go_away).times(1)]));
        let mut client = sandbox.connect(provider).await;
        client.ping().await.unwrap();

        let replies = burst(&sandbox, &client, provider, 100).await;
        assert!(
            replies[..50].iter().all(|reply| reply.as_ref().is_ok_and(|reply| reply.status == 200)),
            "{replies:?}"
        );
        assert!(
            replies[50..].iter().all(|reply| reply.as_ref().is_err_and(h2::Error::is_go_away)),
            "{replies:?}"
        );
        assert_eq!(
            outcomes(&sandbox),
            [[Outcome::Answered; 50], [Outcome::Unprocessed; 50]].concat()
        );
        assert_eq!(
            sandbox
                .send(&sandbox.connect(provider).await, provider, &device(1))
                .await
                .unwrap()
                .status,
            200
        );
    }
}

#[tokio::test]
async fn late_settings_are_enforced() {
    for (provider, allowed) in [(Apns, 1), (Fcm, 20)] {
        let behaviour =
            Behaviour { max_streams: Some(20), settings_delay_ms: 1000, ..Behaviour::default() };
        let sandbox = Fixture::scripted(provider, behaviour);
        let client = sandbox.connect(provider).await;
        let replies = burst(&sandbox, &client, provider, 60).await;
        let refused = replies.iter().filter_map(|reply| reply.as_ref().err()?.reason());
        assert_eq!(refused.collect::<Vec<_>>(), vec![Reason::REFUSED_STREAM; 60 - allowed]);

        client.await_stream_limit(20).await;
        assert!(burst(&sandbox, &client, provider, 500).await.iter().all(Result::is_ok));
        let counters =
            if provider == Apns { sandbox.counters().apns } else { sandbox.counters().fcm };
        assert_eq!((counters.refused_streams, counters.peak_streams), (60 - allowed as u64, 20));
    }
}

#[tokio::test]
async fn an_open_connection_learns_of_a_new_stream_limit() {
    let sandbox = Fixture::start();
    let client = sandbox.connect(Fcm).await;
    client.await_stream_limit(100).await;
    sandbox
        .set_script(Script::of(Fcm, Behaviour { max_streams: Some(7), ..Behaviour::default() }))
        .unwrap();
    client.await_stream_limit(7).await;
}

#[tokio::test]
async fn an_ignored_stream_holds_its_slot_until_the_client_resets_it() {
    let rules = Behaviour::rules([Rule::new(Action::Ignore).times(1)]);
    let sandbox = Fixture::scripted(Fcm, Behaviour { max_streams: Some(1), ..rules });
    let mut client = sandbox.connect(Fcm).await;
    let ignored = sandbox.begin(&client, Fcm, "first");
    eventually(|| outcomes(&sandbox) == [Outcome::Ignored]).await;
    client.ping().await.unwrap();
    drop(ignored);
    assert_eq!(sandbox.send(&client, Fcm, "second").await.unwrap().status, 200);
}

#[tokio::test]
async fn a_silenced_connection_answers_only_pings_while_others_work() {
    let sandbox =
        Fixture::scripted(Fcm, Behaviour::rules([Rule::new(Action::SilenceConnection).times(1)]));
    let mut silent = sandbox.connect(Fcm).await;
    let _streams = ["a", "b"].map(|address| sandbox.begin(&silent, Fcm, address));
    eventually(|| outcomes(&sandbox) == [Outcome::Ignored; 2]).await;
    silent.ping().await.unwrap();
    assert_eq!(sandbox.send(&sandbox.connect(Fcm).await, Fcm, "c").await.unwrap().status, 200);
    assert_eq!(
        sandbox.received().iter().map(|request| request.connection).collect::<Vec<_>>(),
        [1, 1, 2]
    );
}

#[tokio::test]
async fn streams_are_reset_and_connections_dropped() {
    let rules = [Action::Reset, Action::Refuse, Action::DropConnection]
        .map(|action| Rule::new(action).times(1));
    let sandbox = Fixture::scripted(Apns, Behaviour::rules(rules));
    let client = sandbox.connect(Apns).await;
    for reason in [Some(Reason::INTERNAL_ERROR), Some(Reason::REFUSED_STREAM), None] {
        assert_eq!(sandbox.send(&client, Apns, &device(1)).await.unwrap_err().reason(), reason);
    }
    assert_eq!(outcomes(&sandbox), [Outcome::Reset, Outcome::Unprocessed, Outcome::Dropped]);
}

#[tokio::test]
async fn a_connection_fault_strikes_one_provider_until_it_is_lifted() {
    let sandbox = Fixture::start();
    let fault = |fault| {
        sandbox.set_script(Script::of(Apns, Behaviour { fault, ..Behaviour::default() })).unwrap()
    };
    let mut open = sandbox.connect(Apns).await;

    fault(Some(Fault::FailTls));
    let error = sandbox.try_connect(Apns, None).await.err().unwrap();
    assert!(error.to_string().contains("alert"), "{error}");
    open.ping().await.unwrap();

    fault(Some(Fault::Hang));
    assert!(
        tokio::time::timeout(Duration::from_millis(200), sandbox.try_connect(Apns, None))
            .await
            .is_err()
    );
    eventually(|| sandbox.counters().apns.connections == 3).await;

    fault(Some(Fault::Down));
    assert!(sandbox.try_connect(Apns, None).await.is_err());
    assert!(open.ping().await.is_err());
    assert_eq!(sandbox.send(&sandbox.connect(Fcm).await, Fcm, "phone").await.unwrap().status, 200);

    fault(None);
    assert_eq!(
        sandbox.send(&sandbox.connect(Apns).await, Apns, &device(1)).await.unwrap().status,
        200
    );
    assert_eq!((sandbox.counters().apns.connections, sandbox.counters().fcm.connections), (5, 1));
}
