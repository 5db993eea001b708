//! Only what SNS signed for one of our topics is believed or stored, and an envelope cannot send
//! Bellwire to another host.

use std::{io::ErrorKind, net::TcpListener};

use bellwire_sandbox::SignatureVersion;

use super::kit::*;

scenario!(genuine_and_forged);

fn edited(callback: &Callback, field: &str, value: &str) -> Callback {
    let mut envelope: Value = callback.body.parse().unwrap();
    envelope[field] = value.into();
    Callback { body: envelope.to_string(), ..callback.clone() }
}

fn genuine_and_forged(rig: &mut Rig) {
    use_sns(rig);
    let (node, sns) = (rig.serve(), rig.sandbox.sns());
    let sign = |envelope: &Envelope| signed(rig, "amazon", envelope);
    node.send(requests(1..=3, |n| order(rig, n)));

    let bystander = TcpListener::bind("127.0.0.1:0").unwrap();
    let elsewhere = format!("https://{}", bystander.local_addr().unwrap());
    let death = failure(rig, 3, "InvalidPlatformToken");
    let (genuine, other_topic) = (sign(&death), format!("{}-too", sns.topic_arn));
    let invitation = sign(&Envelope::subscription_confirmation(&sns.topic_arn));
    for forged in [
        edited(
            &genuine,
            "SigningCertURL",
            &sns.signing_cert_url.replace(&sns.endpoint, &elsewhere),
        ),
        edited(&genuine, "SigningCertURL", &sns.signing_cert_url.replace(".pem", "0.pem")),
        edited(&genuine, "SignatureVersion", "2"),
        edited(&genuine, "Signature", ""),
        edited(&sign(&failure(rig, 3, "Throttled")), "Message", &death.message),
        edited(&invitation, "SubscribeURL", &elsewhere),
        Callback { body: death.message.clone(), ..genuine.clone() },
        sign(&Envelope { topic_arn: other_topic.clone(), ..death }),
        sign(&Envelope::subscription_confirmation(&other_topic)),
    ] {
        assert_eq!(post(rig, &node, &forged), 403, "{}", forged.body);
    }
    bystander.set_nonblocking(true).unwrap();
    assert_eq!(bystander.accept().unwrap_err().kind(), ErrorKind::WouldBlock);

    let dead = sign(&failure(rig, 1, "EndpointDisabled"));
    let signature_version = SignatureVersion::V2;
    let bad = sign(&Envelope { signature_version, ..failure(rig, 2, "InvalidNotification") });
    for callback in [&invitation, &dead, &dead, &bad] {
        assert_eq!(post(rig, &node, callback), 204);
    }
    let counters = rig.sandbox.counters().callbacks;
    assert_eq!((counters.confirmations, counters.certificate_fetches), (1, 1));
    for id in ["n1", "n2"] {
        node.await_status("orders", id, Status::Failed);
    }
    let fates = [1, 2, 3].map(|number| next_message(rig, &node, number, true));
    assert_eq!(fates, ["suppressed dead_address", "accepted", "accepted"]);
    let receipts = node.await_receipts(|all| all.count(Status::Failed) >= 2);
    assert_eq!(receipts.of("n1").story(), ["accepted", "failed dead_address"]);
    assert_eq!(receipts.of("n2").story(), ["accepted", "failed bad_payload"]);

    if rig.deployment == Deployment::Kafka {
        let stored = rig.kafka().tap("callbacks.sns").take(3).into_iter();
        let mut stored: Vec<_> =
            stored.map(|it| String::from_utf8(it.value.unwrap()).unwrap()).collect();
        stored.sort_by_key(|body| *body == bad.body);
        assert_eq!(stored, [&*dead.body, &dead.body, &bad.body]);
    }
}
