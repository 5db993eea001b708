//! Access tokens for a service account.

use std::{fs, time::Duration};

use bellwire_connectors::providers::fcm::FcmSettings;
use bellwire_sandbox::{Answer, OAuth, Rule, Script};
use bellwire_schemas::{Millis, Reason, Span, Verdict};
use serde_json::Value;
use tokio::{
    net::TcpListener,
    time::{sleep, timeout},
};

use crate::rig::*;

fn script_oauth(rig: &Rig, oauth: OAuth) {
    rig.sandbox.set_script(Script { oauth, ..Script::default() }).unwrap();
}

fn refusing() -> OAuth {
    OAuth { answer: Some(Answer::new(400, "invalid_grant")), ..OAuth::default() }
}

#[tokio::test]
async fn a_revoked_token_is_renewed_once_for_all_the_requests_that_carried_it() {
    let rig = Rig::start();
    let mut fcm = rig.fcm().caller();
    assert_accepted(&fcm.send_all(&alerts(50)).await);
    assert_eq!(rig.sandbox.counters().oauth_tokens, 1);

    rig.sandbox.revoke_oauth_tokens();
    assert_eq!(fcm.send_all(&alerts(50)).await, vec![Verdict::Resend; 50]);
    assert_accepted(&fcm.send_all(&alerts(50)).await);
    assert_eq!(rig.sandbox.counters().oauth_tokens, 2);
}

#[tokio::test]
async fn endless_401s_are_a_misconfiguration_and_cost_one_token_a_minute() {
    let rig = Rig::start();
    rig.follow(Rule::new(Answer::new(401, "UNAUTHENTICATED")));
    let mut fcm = rig.fcm().caller();
    for (ahead, resends, tokens) in [(0, 1, 2), (30, 0, 2)] {
        fcm.clock = Some(Millis::now() + Duration::from_secs(ahead));
        assert_eq!(fcm.send_past_resends().await, (resends, misconfigured("UNAUTHENTICATED")));
        assert_eq!(rig.sandbox.counters().oauth_tokens, tokens);
    }
    fcm.clock = Some(Millis::now() + Duration::from_secs(61));
    assert_eq!(fcm.send_one().await, Verdict::Resend);
}

#[tokio::test]
async fn a_token_is_renewed_before_it_expires() {
    let rig = Rig::start();
    script_oauth(&rig, OAuth { expires_in_s: Some(6), ..OAuth::default() });
    let mut fcm = rig.fcm().caller();
    let renewed = async {
        while rig.sandbox.counters().oauth_tokens < 2 {
            assert_accepted(&[fcm.send_one().await]);
            sleep(Duration::from_millis(100)).await;
        }
    };
    timeout(PATIENCE, renewed).await.unwrap();
    assert_accepted(&[fcm.send_one().await]);
}

#[tokio::test]
async fn a_refused_key_holds_messages_until_it_is_accepted_again() {
    let rig = Rig::start();
    script_oauth(&rig, refusing());
    let mut fcm = rig.fcm().caller();
    let verdicts = fcm.send_all(&alerts(100)).await;
    assert!(verdicts.iter().all(|it| matches!(it, Verdict::Misconfigured(_))), "{verdicts:?}");
    assert_eq!(rig.sandbox.counters().fcm.requests, 0);

    script_oauth(&rig, OAuth::default());
    fcm.send_until_accepted().await;
}

#[tokio::test]
async fn a_token_endpoint_that_hangs_or_is_closed_is_an_outage() {
    let rig = Rig::start();
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mut key: Value = serde_json::from_slice(&fs::read(rig.fcm().key_file).unwrap()).unwrap();
    key["token_uri"] = format!("http://{}/token", silent.local_addr().unwrap()).into();
    let settings = FcmSettings {
        key_file: rig.write("elsewhere.json", key.to_string()),
        timeout: Some(Span(Duration::from_secs(2))),
        ..rig.fcm()
    };
    for (listener, cause) in [(Some(silent), "token_uri: timed out"), (None, "refused")] {
        let verdict = settings.clone().caller().send_one().await;
        let Verdict::Retry { fault, .. } = verdict else { panic!("{verdict:?}") };
        assert!(
            fault.reason == Reason::ProviderUnreachable && fault.detail.contains(cause),
            "{fault:?}"
        );
        drop(listener);
    }
}
