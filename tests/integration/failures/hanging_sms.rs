//! Push goes on while the SMS provider answers nothing.

use bellwire_sandbox::Provider::Twilio;

use crate::support::*;

scenario!(push_goes_on on embedded);

fn push_goes_on(rig: &mut Rig) {
    rig.configure(&rig.sandbox.twilio().toml("texts")).set("providers.texts.timeout", "5m");
    rig.set("categories.order_update.channels", vec!["push", "sms"]);
    rig.script(Twilio, Behaviour::rules([Rule::new(Action::Ignore)]));
    let node = rig.serve();
    node.send(requests(0..1000, |n| order_to(n, "sms", phone(n))));
    eventually("texts to hang", || rig.sandbox.counters().twilio.requests >= 30);

    node.send(requests(1000..2000, Request::order));
    assert_eq!(node.await_settled(1000).summary(), "1000 accepted");
    rig.assert_accepted_once(1000..2000);
}
