//! Signed tokens and client certificates.

use std::{collections::BTreeMap, fs, num::NonZeroUsize, process::Command, time::Duration};

use bellwire_connectors::providers::apns::ApnsSettings;
use bellwire_sandbox::{Answer, Behaviour, Provider, Rule};
use bellwire_schemas::{Millis, Secret, Verdict};
use openssl::pkcs12::Pkcs12;

use crate::rig::*;

#[tokio::test]
async fn over_three_hours_no_connection_keeps_a_token_too_long_or_changes_it_too_soon() {
    let rig = Rig::start();
    rig.behave(Behaviour { max_streams: Some(2), ..Behaviour::default() });
    let mut apns = ApnsSettings { connections: NonZeroUsize::new(4), ..rig.apns() }.caller();
    apns.warm().await;

    // Only a burst reaches the later connections. Some come just before a renewal and just after.
    let bursts = [19, 21, 39, 41, 49, 51, 59, 70, 99, 101, 175, 180];
    for minute in 0..=180 {
        let ahead = Duration::from_mins(minute);
        rig.sandbox.set_clock_offset(Provider::Apns, ahead.as_secs() as i64);
        apns.clock = Some(Millis::now() + ahead);
        assert_accepted(
            &apns.send_all(&alerts(if bursts.contains(&minute) { 8 } else { 1 })).await,
        );
    }

    let mut first_uses = BTreeMap::<u64, BTreeMap<i64, i64>>::new();
    for request in rig.sandbox.received() {
        let issued_at = request.token_issued_at.unwrap();
        assert!(request.clock - issued_at < 3600);
        first_uses.entry(request.connection).or_default().entry(issued_at).or_insert(request.clock);
    }
    assert_eq!(first_uses.len(), 4);
    for tokens in first_uses.values() {
        assert!(tokens.len() >= 3, "{tokens:?}");
        assert!(tokens.values().is_sorted_by(|old, new| *new - *old >= 20 * 60), "{tokens:?}");
    }
    let mut issued: Vec<_> = first_uses.values().flat_map(BTreeMap::keys).collect();
    issued.sort();
    assert!(issued.is_sorted_by(|old, new| old == new || *new - *old >= 20 * 60), "{issued:?}");
}

#[tokio::test]
async fn a_refused_token_is_renewed_once_on_a_new_connection() {
    for reason in ["ExpiredProviderToken", "UnrelatedKeyIdInToken"] {
        let rig = Rig::start();
        rig.follow(Rule::new(Answer::new(403, reason)).times(1));
        let mut apns = rig.apns().caller();
        assert_eq!(apns.send_one().await, Verdict::Resend);
        apns.clock = Some(Millis::now() + Duration::from_secs(5));
        assert_accepted(&[apns.send_one().await]);

        let [refused, accepted] = &rig.sandbox.received()[..] else { panic!("two were sent") };
        assert!(refused.token_issued_at < accepted.token_issued_at);
        assert_ne!(refused.connection, accepted.connection);
    }
}

#[tokio::test]
async fn a_clock_that_is_hours_behind_is_a_misconfiguration() {
    let rig = Rig::start();
    rig.sandbox.set_clock_offset(Provider::Apns, 2 * 3600);
    let mut apns = rig.apns().caller();
    assert_eq!(apns.send_past_resends().await, (1, misconfigured("ExpiredProviderToken")));
    assert_eq!(apns.send_past_resends().await, (0, misconfigured("ExpiredProviderToken")));
}

#[tokio::test]
async fn a_wrong_key_is_a_misconfiguration_and_gets_one_stream_at_a_time() {
    let rig = Rig::start();
    let mut apns = ApnsSettings { key_id: Some("OTHERKEY01".into()), ..rig.apns() }.caller();
    assert_eq!(apns.send_all(&alerts(30)).await, vec![misconfigured("InvalidProviderToken"); 30]);
    let seen = rig.sandbox.counters().apns;
    assert_eq!((seen.peak_streams, seen.refused_streams), (1, 0));
}

#[tokio::test]
async fn a_certificate_works_as_pkcs12_as_pem_and_as_keychain_exports_it() {
    let rig = Rig::start();
    let account = rig.sandbox.apns();
    let archive = Pkcs12::from_der(&fs::read(&account.certificate_file).unwrap()).unwrap();
    let parts = archive.parse2(account.certificate_password).unwrap();
    let key = parts.pkey.unwrap().private_key_to_pem_pkcs8().unwrap();
    let pem = rig.write("apns.pem", [parts.cert.unwrap().to_pem().unwrap(), key].concat());
    // Another process, so that only the code under test can have loaded the old ciphers here.
    let mut export = Command::new("openssl");
    export.args(["pkcs12", "-export", "-legacy", "-passout", "pass:old", "-in"]).arg(&pem);
    let keychain = rig.write("keychain.p12", export.output().unwrap().stdout);

    let files = [
        (account.certificate_file.clone(), Some(account.certificate_password)),
        (pem, None),
        (keychain, Some("old")),
    ];
    for (file, password) in files {
        let settings = ApnsSettings {
            certificate_file: Some(file),
            certificate_password: password.map(Secret::new),
            ..rig.apns_by_certificate()
        };
        assert_accepted(&settings.caller().send_all(&alerts(20)).await);
    }
    assert!(rig.sandbox.received().iter().all(|it| it.token_issued_at.is_none()));
}

#[tokio::test]
async fn a_certificate_that_either_side_does_not_trust_is_a_misconfiguration() {
    let (rig, stranger) = (Rig::start(), Rig::start());
    let certificate_file = stranger.apns_by_certificate().certificate_file;
    let cases = [
        ApnsSettings { certificate_file, ..rig.apns_by_certificate() },
        ApnsSettings { ca_file: None, ..rig.apns() },
    ];
    for settings in cases {
        let verdict = settings.caller().send_one().await;
        let is_tls = matches!(&verdict, Verdict::Misconfigured(it) if it.detail.starts_with("TLS"));
        assert!(is_tls, "{verdict:?}");
    }
    assert_eq!(rig.sandbox.counters().apns.requests, 0);
}
