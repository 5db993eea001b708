//! Connections and streams, under the faults of real servers.

use std::{future::poll_fn, num::NonZeroUsize, task::Poll, time::Duration};

use bellwire_connectors::providers::{apns::ApnsSettings, fcm::FcmSettings};
use bellwire_sandbox::{Action, Answer, Behaviour, Fault, Rule};
use bellwire_schemas::{Lane, Millis, Reason, Span, Verdict};
use tokio::{
    io::{copy, copy_bidirectional, sink},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};

use crate::rig::*;

const SHORT_TIMEOUT: Duration = Duration::from_secs(2);

fn one_connection(rig: &Rig) -> FcmSettings {
    FcmSettings { connections: NonZeroUsize::new(1), ..rig.fcm() }
}

fn impatient(rig: &Rig) -> FcmSettings {
    FcmSettings { timeout: Some(Span(SHORT_TIMEOUT)), ..one_connection(rig) }
}

#[tokio::test]
async fn goaway_resends_only_the_streams_above_the_one_it_names() {
    let rig = Rig::start();
    rig.follow(
        Rule::new(Action::GoAway { open: 100, processed: 50, wait_ms: Some(9000) }).times(1),
    );
    let (mut fcm, message) = (one_connection(&rig).caller(), alerts(100));

    let verdicts = fcm.send_all(&message).await;
    assert_accepted(&verdicts[..50]);
    assert_eq!(verdicts[50..], vec![Verdict::Resend; 50]);

    assert_accepted(&fcm.send_all(&remainder(&message, &verdicts)).await);
    let seen = rig.sandbox.counters().fcm;
    assert_eq!((seen.distinct_addresses, seen.repeated_addresses, seen.connections), (100, 0, 2));
}

#[tokio::test]
async fn a_cold_burst_keeps_to_a_stream_limit_that_is_announced_late() {
    let rig = Rig::start();
    rig.behave(Behaviour {
        max_streams: Some(100),
        settings_delay_ms: 300,
        latency_ms: 100,
        ..Behaviour::default()
    });
    let apns = ApnsSettings { connections: NonZeroUsize::new(1), ..rig.apns() };
    assert_accepted(&apns.caller().send_all(&alerts(500)).await);
    assert_accepted(&one_connection(&rig).caller().send_all(&alerts(500)).await);

    let counters = rig.sandbox.counters();
    for seen in [counters.apns, counters.fcm] {
        assert_eq!((seen.requests, seen.refused_streams, seen.connections), (500, 0, 1));
        assert!((2..=100).contains(&seen.peak_streams), "{seen:?}");
    }
}

#[tokio::test]
async fn connections_grow_with_demand_up_to_the_bound() {
    let rig = Rig::start();
    rig.behave(Behaviour { max_streams: Some(10), latency_ms: 100, ..Behaviour::default() });
    let mut fcm = FcmSettings { connections: NonZeroUsize::new(5), ..rig.fcm() }.caller();
    let connections = || rig.sandbox.counters().fcm.connections;
    assert_eq!(connections(), 0);

    for _ in 0..3 {
        assert_accepted(&fcm.send_all(&alerts(10)).await);
    }
    assert_eq!(connections(), 1);
    assert_accepted(&fcm.send_all(&alerts(600)).await);
    assert_eq!(connections(), 5);

    rig.sandbox.reset();
    assert_accepted(&fcm.send_all(&alerts(10)).await);
    let received = rig.sandbox.received();
    assert!(received.iter().all(|it| it.connection == received[0].connection));
}

#[tokio::test]
async fn warming_opens_every_connection_and_sends_nothing() {
    let rig = Rig::start();
    FcmSettings { connections: NonZeroUsize::new(3), ..rig.fcm() }.caller().warm().await;
    let seen = rig.sandbox.counters();
    assert_eq!((seen.fcm.connections, seen.fcm.requests, seen.oauth_tokens), (3, 0, 1));
}

#[tokio::test]
async fn other_lanes_leave_a_tenth_of_the_streams_to_urgent() {
    assert_eq!(room_by_lane(1).await, [90, 90, 100]);
}

#[tokio::test]
async fn other_lanes_leave_one_connection_in_eight_to_urgent() {
    assert_eq!(room_by_lane(8).await, [630, 630, 800]);
}

/// How many are in flight once bulk, normal and urgent have each taken all that they can.
async fn room_by_lane(connections: usize) -> [usize; 3] {
    let rig = Rig::start();
    let mut fcm = FcmSettings { connections: NonZeroUsize::new(connections), ..rig.fcm() }.caller();
    fcm.warm().await;
    let (provider, message) = (&mut fcm.provider, alerts(1));
    let payload = provider.prepare(&message).unwrap();
    let to = addressee(&message, 0, fcm.channel, &fcm.links);

    let mut in_flight = Vec::new();
    poll_fn(|cx| {
        Poll::Ready([Lane::Bulk, Lane::Normal, Lane::Urgent].map(|lane| {
            while in_flight.len() < 1000 && provider.poll_ready(cx, lane) == Poll::Ready(Ok(())) {
                in_flight.push(provider.send(&payload, &to, Millis::now()).unwrap());
            }
            in_flight.len()
        }))
    })
    .await
}

#[tokio::test]
async fn large_bodies_get_through_the_servers_windows() {
    let rig = Rig::start();
    let mut message = alerts(5000);
    message.content.body = Some("x".repeat(3900));
    let apns = ApnsSettings { connections: NonZeroUsize::new(1), ..rig.apns() };
    assert_accepted(&apns.caller().send_all(&message).await);
    assert_eq!(rig.sandbox.counters().apns.distinct_addresses, 5000);
}

#[tokio::test]
async fn ignored_streams_time_out_and_free_their_slots() {
    let rig = Rig::start();
    // Two are ignored, so the slots that they held are needed for the rest.
    let rules = [0, 100].map(|number| Rule::new(Action::Ignore).address(device(number)).times(1));
    rig.behave(Behaviour { max_streams: Some(2), ..Behaviour::rules(rules) });
    let (mut fcm, message) = (impatient(&rig).caller(), alerts(200));

    let verdicts = fcm.send_all(&message).await;
    let left = remainder(&message, &verdicts);
    assert_eq!(left.recipients, [0, 100].map(device).map(recipient));
    assert_eq!(retry_reason(&verdicts[0]), Some(Reason::Timeout));
    assert_eq!(retry_reason(&verdicts[100]), Some(Reason::Timeout));

    assert_accepted(&fcm.send_all(&left).await);
    let seen = rig.sandbox.counters().fcm;
    assert_eq!((seen.accepted, seen.refused_streams, seen.connections), (200, 0, 1));
}

#[tokio::test]
async fn a_connection_that_answers_pings_but_no_stream_is_replaced() {
    let rig = Rig::start();
    rig.follow(Rule::new(Action::SilenceConnection).after(1).times(1));
    let mut fcm = impatient(&rig).caller();
    assert_accepted(&[fcm.send_one().await]);

    for verdict in fcm.send_all(&alerts(10)).await {
        assert_eq!(retry_reason(&verdict), Some(Reason::Timeout));
    }
    assert_accepted(&fcm.send_all(&alerts(10)).await);
    assert_eq!(rig.sandbox.counters().fcm.connections, 2);
}

#[tokio::test]
async fn pings_keep_a_quiet_connection_and_close_one_that_has_died() {
    let rig = Rig::start();
    let relay = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let endpoint = format!("https://{}", relay.local_addr().unwrap()).parse().ok();
    let limit = Duration::from_secs(1);
    let settings = FcmSettings { timeout: Some(Span(limit)), ..one_connection(&rig) };
    let mut healthy = settings.clone().caller();
    let mut relayed = FcmSettings { endpoint, ..settings }.caller();
    healthy.warm().await;

    let connect = async || {
        let (near, _) = relay.accept().await.unwrap();
        (near, TcpStream::connect(rig.sandbox.address()).await.unwrap())
    };
    let (mut near, _far) = {
        let mut warming = Box::pin(relayed.warm());
        let (mut near, mut far) = tokio::select! {
            pair = connect() => pair,
            () = &mut warming => panic!("it did not go through the relay"),
        };
        tokio::select! {
            _ = copy_bidirectional(&mut near, &mut far) => panic!("the connection ended"),
            () = warming => (near, far),
        }
    };
    // The relay now swallows everything, as a NAT gateway does once it has forgotten a connection.
    timeout(PATIENCE, copy(&mut near, &mut sink())).await.expect("it stayed open").unwrap();

    sleep(limit).await;
    assert_accepted(&[healthy.send_one().await]);
    assert_eq!(rig.sandbox.counters().fcm.connections, 2);
}

#[tokio::test]
async fn a_refused_stream_is_resent_but_not_for_ever() {
    let rig = Rig::start();
    let mut apns = rig.apns().caller();
    for refusal in [Action::Refuse, Action::GoAway { open: 1, processed: 0, wait_ms: None }] {
        rig.follow(Rule::new(refusal.clone()).times(1));
        let (resends, verdict) = apns.send_past_resends().await;
        assert!(resends == 1 && is_accepted(&verdict), "{resends} resends, then {verdict:?}");

        rig.follow(Rule::new(refusal));
        let (resends, verdict) = apns.send_past_resends().await;
        assert_eq!((resends, retry_reason(&verdict)), (3, Some(Reason::ProviderUnreachable)));

        rig.behave(Behaviour::default());
        apns.send_until_accepted().await;
    }
}

#[tokio::test]
async fn a_request_that_may_have_been_processed_is_a_retry_and_not_a_resend() {
    let rig = Rig::start();
    let mut apns = rig.apns().caller();
    let cases = [
        (Action::Reset, Reason::ProviderError),
        (Action::DropConnection, Reason::ProviderUnreachable),
    ];
    for (action, reason) in cases {
        rig.follow(Rule::new(action).times(1));
        assert_eq!(retry_reason(&apns.send_one().await), Some(reason));
        assert_accepted(&[apns.send_one().await]);
    }
}

#[tokio::test]
async fn an_outage_is_reported_without_hammering_the_server_and_ends_by_itself() {
    let cases = [
        (Fault::Down, Reason::ProviderUnreachable),
        (Fault::Hang, Reason::ProviderUnreachable),
        (Fault::FailTls, Reason::ProviderMisconfigured),
    ];
    for (fault, reason) in cases {
        let rig = Rig::start();
        rig.behave(Behaviour { fault: Some(fault), ..Behaviour::default() });
        let mut apns = ApnsSettings { timeout: Some(Span(SHORT_TIMEOUT)), ..rig.apns() }.caller();
        for verdict in apns.send_all(&alerts(1000)).await {
            let (Verdict::Retry { fault, not_before: Some(_) } | Verdict::Misconfigured(fault)) =
                &verdict
            else {
                panic!("{verdict:?}");
            };
            assert_eq!(fault.reason, reason);
        }
        assert!(rig.sandbox.counters().apns.connections <= 3);

        rig.behave(Behaviour::default());
        apns.send_until_accepted().await;
    }
}

#[tokio::test]
async fn a_long_reply_is_cut_off_and_the_connection_goes_on() {
    let rig = Rig::start();
    let page = Answer { status: 502, body: Some("<p>".repeat(100_000)), ..Answer::default() };
    rig.follow(Rule::new(page).times(100));
    let mut fcm = one_connection(&rig).caller();
    for verdict in fcm.send_all(&alerts(100)).await {
        assert!(matches!(&verdict, Verdict::Retry { fault, .. } if fault.detail == "HTTP 502"));
    }
    assert_accepted(&fcm.send_all(&alerts(100)).await);
    assert_eq!(rig.sandbox.counters().fcm.connections, 1);
}
