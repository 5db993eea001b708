//! A bulk category goes no faster than its pace, which is 1,000 a second unless it says otherwise.

use crate::support::*;

scenario!(no_faster);

/// A busy machine can only make these slower, so the bounds hold on any.
fn no_faster(rig: &mut Rig) {
    let node = rig.configure("[categories.digest]\nlane = 'bulk'\npace = '20/s'").serve();
    // Many addresses to a request, so that the pace is the limit even in a debug build.
    let to_many = |n| {
        let tokens: Vec<_> = (n * 500..(n + 1) * 500).map(token).collect();
        Request::promotion(n).with("to.apns", tokens)
    };
    let digest = |n| Request::promotion(n).with("category", "digest").on_fcm(&[&fcm_token(n)]);
    let start = Millis::now();
    node.send([requests(0..6, to_many), requests(0..60, digest)].concat());
    rig.await_accepted(3060);

    let counters = rig.sandbox.counters();
    for provider in [counters.apns, counters.fcm] {
        let took = Millis(provider.last_arrival_us.unwrap() as i64 / 1000).since(start);
        assert!(took >= Duration::from_millis(2500), "three seconds' worth went in {took:?}");
    }
}
