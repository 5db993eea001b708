//! Urgent messages do not wait for a provider that is down or silent. Others do.

use super::setup::*;
use crate::{callbacks::kit, support::*};

scenario!(when_the_provider_is_down on embedded);
scenario!(when_nothing_accepts_it on kafka);
scenario!(not_to_a_number_that_said_stop on embedded);

/// Gives the reason why the login code gave up on push.
fn only_the_code_falls_back(rig: &mut Rig, trouble: Behaviour) -> Option<Reason> {
    rig.script(Apns, trouble);
    let node = push_then_sms(rig).set("providers.ios.timeout", "2s").serve();
    node.send(Request::order(1).with("to.sms", phone(1)));
    node.await_receipts(|all| all.count(Status::Deferred) > 0);
    node.send(Request::login_code(2).with("to.sms", phone(2)));
    let mut code = endings(&node, "n2", 2);
    code.sort();
    assert_eq!(code, ["apns failed", "sms accepted"]);

    rig.heal();
    assert_eq!(endings(&node, "n1", 1), ["apns accepted"]);
    assert_eq!(rig.accepted(), [phone(2), token(1)]);
    node.receipts().iter().find(|it| it.status == Status::Failed)?.reason
}

fn when_the_provider_is_down(rig: &mut Rig) {
    let down = Behaviour { fault: Some(Fault::Down), ..Behaviour::default() };
    assert_eq!(only_the_code_falls_back(rig, down), Some(Reason::ProviderUnreachable));
}

fn when_nothing_accepts_it(rig: &mut Rig) {
    let silent = Behaviour::rules([Rule::new(Action::Ignore)]);
    assert_eq!(only_the_code_falls_back(rig, silent), Some(Reason::Timeout));
}

fn not_to_a_number_that_said_stop(rig: &mut Rig) {
    let node = push_then_sms(rig).set("server.public_url", kit::PUBLIC_URL).serve();
    let url = format!("{}/callbacks/texts", kit::PUBLIC_URL);
    assert_eq!(kit::post(rig, &node, &rig.sandbox.twilio_inbound(&url, &phone(1), "STOP")), 200);
    rig.script(Apns, Behaviour { fault: Some(Fault::Down), ..Behaviour::default() });
    node.send(Request::login_code(1).with("to.sms", phone(1)));
    node.await_receipts(|all| all.count(Status::Deferred) > 0);
    rig.heal();
    assert_eq!(endings(&node, "n1", 1), ["apns accepted"]);
}
