//! A relay answers 450 above its rate: the rate falls, and every mail arrives in the end.

use bellwire_sandbox::{Provider::Smtp, RateLimit};

use crate::support::*;

scenario!(the_rate_falls on embedded);

fn the_rate_falls(rig: &mut Rig) {
    let rate_limit = Some(RateLimit { per_second: 10, ..RateLimit::default() });
    rig.script(Smtp, Behaviour { rate_limit, ..Behaviour::default() });
    let node = by_mail(rig).serve();
    node.send(requests(0..80, |n| order_to(n, "email", mailbox(n))));
    let receipts = node.await_settled(80);
    assert_eq!(receipts.endings(), "80 accepted");
    assert!(receipts.iter().any(|it| it.reason == Some(Reason::Throttled)));
    assert_once_each(rig.accepted(), (0..80).map(mailbox));

    // At an unchanged rate, each round of ten acceptances would draw a refusal for all that wait.
    let refused = rig.sandbox.counters().smtp.requests - 80;
    assert!(refused < 80, "{refused} refusals");
}
