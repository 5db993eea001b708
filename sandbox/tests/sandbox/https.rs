//! Faults of the port that the HTTP/1.1 providers have in common, shown on Twilio's.

use std::time::{Duration, Instant};

use bellwire_sandbox::{Action, Behaviour, Fault, Outcome, Provider::Twilio, Rule};
use http::Version;

use crate::{
    client::{Fixture, eventually, fetch},
    twilio::text,
};

fn fault(fault: Fault) -> Behaviour {
    Behaviour { fault: Some(fault), ..Behaviour::default() }
}

#[tokio::test]
async fn a_fault_strikes_one_provider_until_the_script_changes() {
    let sandbox = Fixture::start();
    let client = sandbox.https();
    for (kind, client) in [(Fault::Down, &client), (Fault::FailTls, &sandbox.https())] {
        assert_eq!(
            text(&sandbox, &sandbox.https(), &[]).send().await.unwrap().version(),
            Version::HTTP_11
        );
        sandbox.behave(Twilio, fault(kind));
        assert!(text(&sandbox, client, &[]).send().await.is_err());
        assert_eq!(fetch(client.get(&sandbox.sns().signing_cert_url)).await.status, 200);
        sandbox.behave(Twilio, Behaviour::default());
        assert_eq!(fetch(text(&sandbox, client, &[])).await.status, 201);
    }
}

#[tokio::test]
async fn a_hang_holds_open_connections_and_new_ones() {
    let sandbox = Fixture::start();
    let client = sandbox.https();
    fetch(text(&sandbox, &client, &[])).await;
    sandbox.behave(Twilio, fault(Fault::Hang));
    let held =
        [&client, &sandbox.https()].map(|client| tokio::spawn(text(&sandbox, client, &[]).send()));
    eventually(|| {
        sandbox.counters().twilio.connections == 2 && sandbox.last().outcome == Outcome::Ignored
    })
    .await;
    assert!(!held.iter().any(|request| request.is_finished()));
    sandbox.behave(Twilio, Behaviour::default());
    for request in held {
        assert!(request.await.unwrap().is_err());
    }
}

#[tokio::test]
async fn rules_end_connections_with_and_without_a_reply() {
    let actions = [Action::HangUp, Action::Reset, Action::DropConnection, Action::Ignore];
    let sandbox = Fixture::scripted(
        Twilio,
        Behaviour::rules(actions.map(|action| Rule::new(action).times(1))),
    );
    let client = sandbox.https();
    assert_eq!(fetch(text(&sandbox, &client, &[])).await.status, 201);
    for _ in 0..2 {
        assert!(text(&sandbox, &client, &[]).send().await.is_err());
    }
    let ignored = tokio::spawn(text(&sandbox, &client, &[]).send());
    eventually(|| sandbox.received().len() == 4).await;
    assert!(!ignored.is_finished());
    let seen: Vec<_> =
        sandbox.received().iter().map(|request| (request.connection, request.outcome)).collect();
    assert_eq!(
        seen,
        [(1, Outcome::Answered), (2, Outcome::Reset), (3, Outcome::Dropped), (4, Outcome::Ignored)]
    );
}

#[tokio::test]
async fn latency_delays_the_reply() {
    let sandbox = Fixture::scripted(Twilio, Behaviour { latency_ms: 300, ..Behaviour::default() });
    let (request, start) = (text(&sandbox, &sandbox.https(), &[]), Instant::now());
    assert_eq!(fetch(request).await.status, 201);
    assert!(start.elapsed() >= Duration::from_millis(300));
}
