//! Opening and checking a provider, with good settings and bad.

use std::{fs, num::NonZeroUsize, time::Duration};

use bellwire_connectors::providers::{ProviderSettings, apns::ApnsSettings, fcm::FcmSettings};
use bellwire_sandbox::{Behaviour, Fault, Received};
use bellwire_schemas::{Channel, Rate, Secret, Span};
use serde_json::{Value, json};

use crate::rig::*;

#[test]
fn a_kind_gives_its_channel_and_default_rate() {
    let read = |table: Value| serde_json::from_value::<ProviderSettings>(table);
    let fcm = read(json!({"kind": {"fcm": {"key_file": "k.json"}}})).unwrap();
    assert_eq!((fcm.channel(), fcm.rate()), (Channel::Fcm, "600000/m".parse().unwrap()));
    let apns = read(json!({"kind": {"apns": {"topic": "t"}}})).unwrap();
    assert_eq!((apns.channel(), apns.rate()), (Channel::Apns, Rate::MAX));
    let slow = read(json!({"rate": "5/s", "kind": {"fcm": {"key_file": "k.json"}}})).unwrap();
    assert_eq!(slow.rate(), Rate::per_second(5.0));
    let misspelt = read(json!({"kind": {"apns": {"topic": "t", "keyfile": "k"}}})).unwrap_err();
    assert!(misspelt.to_string().contains("unknown field `keyfile`"));
}

#[test]
fn opening_needs_no_runtime_or_network_and_names_what_is_wrong() {
    let rig = Rig::start();
    let (apns, certificate, fcm) = (|| rig.apns(), || rig.apns_by_certificate(), || rig.fcm());
    for good in [apns().settings(), certificate().settings(), fcm().settings()] {
        good.open().unwrap();
    }
    assert_eq!(rig.sandbox.counters(), Default::default());

    let (junk, missing) = (rig.write("junk", "hunter2"), rig.dir.path().join("missing"));
    let key: Value = fs::read_to_string(fcm().key_file).unwrap().parse().unwrap();
    let rsa = rig.write("rsa.p8", key["private_key"].as_str().unwrap());
    let key_with = |field: &str, value: Value| {
        let mut key = key.clone();
        key[field] = value;
        FcmSettings { key_file: rig.write(field, key.to_string()), ..fcm() }
    };
    let at = |url: &str| FcmSettings { endpoint: url.parse().ok(), ..fcm() };
    let wrong_password = Some(Secret::new("hunter2"));

    let apns_cases = [
        (ApnsSettings { key_file: Some(missing.clone()), ..apns() }, "missing: No such file"),
        (ApnsSettings { key_file: Some(junk.clone()), ..apns() }, "not a P-256 private key"),
        (ApnsSettings { key_file: Some(rsa), ..apns() }, "not a P-256 private key"),
        (ApnsSettings { team_id: None, ..apns() }, "`team_id`"),
        (ApnsSettings { key_file: None, ..apns() }, "one of `key_file` and `certificate_file`"),
        (ApnsSettings { key_file: apns().key_file, ..certificate() }, "not both"),
        (ApnsSettings { topic: "my app".into(), ..apns() }, "bundle id"),
        (ApnsSettings { certificate_password: wrong_password, ..certificate() }, "does not open"),
        (ApnsSettings { certificate_file: Some(junk.clone()), ..certificate() }, "neither"),
        (ApnsSettings { certificate_file: apns().ca_file, ..certificate() }, "no private key"),
    ];
    let fcm_cases = [
        (FcmSettings { key_file: junk.clone(), ..fcm() }, "not a service account's key"),
        (key_with("private_key", json!("hunter2")), "not an RSA key"),
        (key_with("token_uri", json!("not a url")), "`token_uri`"),
        (key_with("project_id", json!(null)), "set `project_id`"),
        (FcmSettings { project_id: Some("a/../b".into()), ..fcm() }, "not a Firebase project id"),
        (FcmSettings { ca_file: Some(junk), ..fcm() }, "no PEM certificate"),
        (FcmSettings { ca_file: Some(missing), ..fcm() }, "ca_file"),
        (FcmSettings { timeout: Some(Span(Duration::MAX)), ..fcm() }, "at most 5m"),
        (FcmSettings { connections: Some(NonZeroUsize::MAX), ..fcm() }, "at most 4096"),
        (at("http://127.0.0.1:1"), "https://"),
        (at("https://me:hunter2@127.0.0.1:1"), "no user name"),
    ];
    let apns_cases = apns_cases.map(|(bad, cause)| (bad.settings(), cause));
    let fcm_cases = fcm_cases.map(|(bad, cause)| (bad.settings(), cause));
    for (bad, cause) in apns_cases.into_iter().chain(fcm_cases) {
        let error = format!("{:#}", bad.open().err().expect(cause));
        assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
    }
}

#[tokio::test]
async fn check_proves_the_credentials_and_notifies_nobody() {
    let rig = Rig::start();
    for good in [rig.apns().settings(), rig.apns_by_certificate().settings(), rig.fcm().settings()]
    {
        good.check().await.unwrap();
    }
    let is_dry_run = |it: &Received| it.body.contains(r#""validate_only":true"#);
    let received = rig.sandbox.received();
    assert_eq!(received.len(), 3);
    assert!(received.iter().all(|it| !it.accepted() || is_dry_run(it)), "{received:?}");

    let fails_with = async |bad: ProviderSettings, cause: &str| {
        let error = format!("{:#}", bad.check().await.unwrap_err());
        assert!(error.contains(cause), "{error}");
    };
    let other = || Some("other".to_owned());
    fails_with(ApnsSettings { team_id: other(), ..rig.apns() }.settings(), "InvalidProviderToken")
        .await;
    fails_with(ApnsSettings { topic: "a.b".into(), ..rig.apns() }.settings(), "TopicDisallowed")
        .await;
    fails_with(FcmSettings { project_id: other(), ..rig.fcm() }.settings(), "PERMISSION_DENIED")
        .await;
    rig.behave(Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
    fails_with(rig.apns().settings(), "could not be reached").await;
    fails_with(rig.fcm().settings(), "could not be reached").await;
}
