//! At their most talkative, logs hold no key, message text or address, even where a provider's
//! error repeats them.

use bellwire_sandbox::Provider::{Smtp, Twilio};

use super::collector::*;
use crate::{callbacks::kit::PUBLIC_URL, support::*};

scenario!(as_text on kafka);
scenario!(as_json on embedded);

const TEXT: &str = "Confidential";

fn as_text(rig: &mut Rig) {
    let log = log_of_a_bad_day(rig, &[]);
    assert!(log.contains("DEBUG") && log.contains("ERROR"), "{log}");
}

fn as_json(rig: &mut Rig) {
    let log = log_of_a_bad_day(rig, &["--json"]);
    let lines: Vec<Value> = log.lines().map(|line| line.parse().unwrap()).collect();
    assert!(lines.iter().all(|it| it["timestamp"].is_string() && it["fields"].is_object()));
    for level in ["DEBUG", "WARN", "ERROR"] {
        assert!(lines.iter().any(|line| line["level"] == level), "{log}");
    }
}

fn log_of_a_bad_day(rig: &mut Rig, flags: &[&str]) -> String {
    let collector = Collector::start(rig);
    rig.configure(&(rig.sandbox.smtp().toml("mail") + &rig.sandbox.twilio().toml("texts")))
        .set("categories.order_update.channels", vec!["push", "sms", "email"])
        .set("server.public_url", PUBLIC_URL)
        .set("telemetry.sample", true);
    let mut serve = rig.command(&["serve", "--config"]);
    serve.arg(rig.write_config("a")).args(flags).env("BELLWIRE_LOG", "warn,bellwire=trace");
    let mut process = Process::spawn(&mut serve, &rig.folder().join("a"));
    let node = wait_for("the node to listen", || {
        let said = process.stdout();
        let url = said.strip_suffix('\n')?.split(['"', ' ']).find(|it| it.starts_with("http"))?;
        Some(Client::new(url, Some(ADMIN_KEY)))
    });

    let mut secrets = meet_every_answer(rig, &node);
    secrets.extend(send_what_is_refused(rig, &node));
    secrets.extend([TEXT, ADMIN_KEY, rig.key_of("orders"), COLLECTOR_KEY].map(String::from));
    secrets.push(rig.sandbox.twilio().auth_token.clone());
    let metrics = node.get("/metrics").text;
    assert!(process.terminate().success());

    let (log, spans) = (process.stderr(), collector.0.stdout());
    assert!(log.contains("refuses its settings") && spans.contains("send mail"), "{log}");
    for line in [&log, &spans, &metrics].into_iter().flat_map(|text| text.lines()) {
        assert!(!secrets.iter().any(|secret| line.contains(secret)), "{line}");
    }
    log
}

/// Gives the addresses.
fn meet_every_answer(rig: &Rig, node: &Client) -> Vec<String> {
    // Each refuses the content, the address and its settings, fails, and asks for a pause.
    let answers = [
        (
            Apns,
            "400 BadExpirationDate,410 Unregistered,403 BadCertificate,500 InternalServerError,429 TooManyRequests",
        ),
        (
            Fcm,
            "400 INVALID_ARGUMENT,404 UNREGISTERED,403 PERMISSION_DENIED,500 INTERNAL,429 QUOTA_EXCEEDED",
        ),
        (Twilio, "400 21617,400 21211,401 20003,500 20500,429 20429"),
        (Smtp, "554 5.6.0,550 5.1.1,554 5.7.1,451 4.3.0,550 5.4.5"),
    ];
    let (mut rules, mut addresses) = (bellwire_sandbox::Script::default(), Vec::new());
    let mut rounds = vec![Vec::new(); 6];
    for (provider, answers) in answers {
        let mut refusals = Vec::new();
        let answers = answers.split(',').map(|it| it.split_once(' '));
        for (round, answer) in rounds.iter_mut().zip([None].into_iter().chain(answers)) {
            let n = 1000 + addresses.len() as u64;
            let (address, request) = match provider {
                Apns => (token(n), Request::order(n)),
                Fcm => (fcm_token(n), Request::order(n).on_fcm(&[&fcm_token(n)])),
                Twilio => (phone(n), order_to(n, "sms", phone(n))),
                _ => (mailbox(n), order_to(n, "email", mailbox(n))),
            };
            refusals.extend(answer.map(|(status, code)| {
                let answer = Answer::new(status.parse().unwrap(), code);
                Rule::new(answer.message(format!("{address}: {TEXT}"))).address(&address).times(1)
            }));
            round.push(request.with("content", json!({"title": TEXT, "body": TEXT})));
            addresses.push(address);
        }
        rules = rules.and(provider, Behaviour::rules(refusals));
    }
    rig.sandbox.set_script(rules).unwrap();
    for round in rounds {
        node.with_key(rig.key_of("orders")).send(&round);
        let ids = || round.iter().map(|request| request.0["id"].as_str().unwrap());
        node.await_receipts(|all| ids().all(|id| !all.of(id).is_empty()));
    }
    addresses
}

/// Gives what must not be logged of it.
fn send_what_is_refused(rig: &Rig, node: &Client) -> [String; 3] {
    let (wrong_key, address) = ("wrong-key-0123456789abcdef0123456789", mailbox(7));
    let sound = Request::order(7).with("content.body", TEXT);
    node.with_key(wrong_key).post("/v1/notifications", &sound).expect(401);
    let bad = [
        sound.clone().with("category", "unheard_of"),
        sound.clone().with("to.apns", &address),
        sound.clone().with("content", TEXT),
        sound.clone().with("ttl", TEXT),
    ];
    for request in &bad {
        assert_eq!(node.post("/v1/notifications", request).status / 100, 4);
    }
    node.call("POST", "/v1/notifications").body(format!("{{{TEXT}")).reply();
    node.anonymous().call("POST", "/callbacks/texts/x").body(format!("To={address}")).reply();
    node.suppress(json!({"channel": "email", "address": address}));
    if rig.deployment == Deployment::Kafka {
        let letters = bad.map(Letter::from).into_iter().chain([Letter::of(TEXT)]);
        rig.kafka().produce("send.normal", letters);
        rig.kafka().tap("dead").take(5);
    }
    [wrong_key.into(), address, token(7)]
}
