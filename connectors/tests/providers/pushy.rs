//! The APNs client against a server that others wrote: Pushy's validating mock.

use std::{env, fs, net::SocketAddr, process::Stdio};

use bellwire_connectors::providers::apns::ApnsSettings;
use bellwire_schemas::{Message, Verdict};
use openssl::pkey::PKey;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, BufReader},
    process::{Child, Command},
    time::timeout,
};

use crate::rig::*;

const LIVE: usize = 0;
const DEAD: usize = 1;
const DIED_AT: i64 = 1_700_000_000_123;

/// It trusts the keys that the rig's sandbox made, and ends when the child is dropped.
async fn start_pushy(rig: &Rig) -> (Child, SocketAddr) {
    let account = rig.sandbox.apns();
    let signing_key = PKey::private_key_from_pem(&fs::read(&account.key_file).unwrap()).unwrap();
    rig.write("AuthKey.pub", signing_key.public_key_to_pem().unwrap());
    let server = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
    rig.write("pushy.pem", server.cert.pem());
    rig.write("pushy.key", server.signing_key.serialize_pem());

    let tool =
        |name| env::var(name).unwrap_or_else(|_| panic!("{name} is unset; run scripts/test"));
    let mut child = Command::new(tool("BELLWIRE_TEST_JAVA"))
        .args(["-Djava.net.preferIPv4Stack=true", "-cp", &tool("BELLWIRE_TEST_PUSHY_CLASSPATH")])
        .arg("tests/PushyServer.java")
        .arg(rig.dir.path())
        .args([account.team_id, account.key_id, account.topic])
        .args([device(LIVE), device(DEAD), DIED_AT.to_string()])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let line = timeout(PATIENCE, lines.next_line()).await.unwrap().unwrap();
    let address: SocketAddr = line.expect("Pushy did not start").parse().unwrap();
    assert!(address.ip().is_loopback());
    (child, address)
}

fn to(address: String, count: usize) -> Message {
    alerts(1).for_recipients(vec![recipient(address); count])
}

#[tokio::test]
async fn pushy_accepts_our_requests_and_we_understand_its_answers() {
    let rig = Rig::start();
    let (_pushy, address) = start_pushy(&rig).await;
    let at_pushy = |settings| ApnsSettings {
        endpoint: format!("https://{address}").parse().ok(),
        ca_file: Some(rig.dir.path().join("pushy.pem")),
        ..settings
    };

    for settings in [rig.apns(), rig.apns_by_certificate()] {
        let mut apns = at_pushy(settings).caller();
        let verdicts = apns.send_all(&to(device(LIVE), 1000)).await;
        assert_accepted(&verdicts);
        assert!(
            matches!(&verdicts[0], Verdict::Accepted(it) if it.provider_id.as_ref().unwrap().len() == 36)
        );

        let contents = [
            json!({"silent": true, "data": {"order": "1042"}}),
            json!({"body": "Đã giao", "badge": 1, "collapse_key": "k".repeat(100)}),
            json!({"body": "x".repeat(4076)}),
        ];
        for content in contents {
            assert_accepted(&apns.send_all(&message(content)).await);
        }

        let answers = [
            (to(device(DEAD), 1), dead("Unregistered", Some(DIED_AT))),
            (to(device(2), 1), bad_address("DeviceTokenNotForTopic")),
            (to("abcd".into(), 1), bad_address("BadDeviceToken")),
            (
                message(json!({"body": "b", "apns": {"headers": {"apns-priority": 7}}})),
                bad_payload("BadPriority"),
            ),
        ];
        for (message, verdict) in answers {
            assert_eq!(apns.send_all(&message).await, [verdict]);
        }
    }

    let other_key = rcgen::KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).unwrap();
    let other_key = rig.write("other.p8", other_key.serialize_pem());
    let mut forger = at_pushy(ApnsSettings { key_file: Some(other_key), ..rig.apns() }).caller();
    assert_eq!(forger.send_one().await, misconfigured("InvalidProviderToken"));
}
