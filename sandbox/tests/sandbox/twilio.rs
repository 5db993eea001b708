use std::collections::BTreeMap;

use bellwire_sandbox::{Answer, Behaviour, Credentials, Provider::Twilio, RateLimit, Rule};
use reqwest::{Client, RequestBuilder};

use crate::client::{Fixture, fetch};

pub const PHONE: &str = "+84901234567";

fn unsigned(sandbox: &Fixture, client: &Client, changes: &[(&str, &str)]) -> RequestBuilder {
    let account = sandbox.twilio();
    let mut form = BTreeMap::from([("To", PHONE), ("From", account.from), ("Body", "Hello")]);
    form.extend(changes.iter().copied());
    client
        .post(format!(
            "{}/2010-04-01/Accounts/{}/Messages.json",
            account.endpoint, account.account_sid
        ))
        .form(&form)
}

/// A valid request, but for the changes to its form.
pub fn text(sandbox: &Fixture, client: &Client, changes: &[(&str, &str)]) -> RequestBuilder {
    unsigned(sandbox, client, changes)
        .basic_auth(sandbox.twilio().account_sid, Some(&sandbox.twilio().auth_token))
}

async fn verdict(request: RequestBuilder) -> String {
    let reply = fetch(request).await;
    format!("{} {}", reply.status, reply.json()["code"])
}

#[tokio::test]
async fn an_accepted_text_has_a_sid_and_its_segments() {
    let sandbox = Fixture::start();
    let body = "ơ&".repeat(36);
    let reply = fetch(text(&sandbox, &sandbox.https(), &[("Body", &body)])).await;
    let (message, request) = (reply.json(), sandbox.last());
    assert_eq!((reply.status, message["num_segments"].as_str()), (201, Some("2")));
    assert!(request.accepted());
    assert_eq!(message["sid"].as_str(), request.reply_id.as_deref());
    assert_eq!((&*request.address, request.content), (PHONE, Some(body)));
}

#[tokio::test]
async fn checks_the_credentials_and_the_form() {
    let sandbox = Fixture::start();
    let client = sandbox.https();
    let wrong =
        unsigned(&sandbox, &client, &[]).basic_auth(sandbox.twilio().account_sid, Some("other"));
    assert_eq!(verdict(wrong).await, "401 20003");
    for (change, expected) in [
        (("To", "0901234567"), "400 21211"),
        (("To", "+9991234567"), "400 21614"),
        (("From", PHONE), "400 21606"),
        (("MessagingServiceSid", "MG2"), "400 21701"),
        (("Body", ""), "400 21602"),
        (("Body", &*"a".repeat(1601)), "400 21617"),
        (("ValidityPeriod", "36001"), "400 90007"),
        (("ValidityPeriod", "36000"), "201 null"),
        (("StatusCallback", "/status"), "400 21609"),
    ] {
        assert_eq!(verdict(text(&sandbox, &client, &[change])).await, expected);
    }
    assert_eq!(
        verdict(text(&sandbox, &client, &[]).body(vec![b'a'; (1 << 20) + 1])).await,
        "413 20413"
    );
}

#[tokio::test]
async fn scripted_errors_have_twilios_shape() {
    let sandbox = Fixture::start();
    for (behaviour, expected) in [
        (Behaviour::rules([Rule::new(Answer::new(400, "21610"))]), "400 21610"),
        (Behaviour { rate_limit: Some(RateLimit::default()), ..Behaviour::default() }, "429 20429"),
        (
            Behaviour { credentials: Some(Credentials::Revoked), ..Behaviour::default() },
            "401 20003",
        ),
    ] {
        sandbox.behave(Twilio, behaviour);
        assert_eq!(verdict(text(&sandbox, &sandbox.https(), &[])).await, expected);
    }
}
