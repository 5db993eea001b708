//! A backlog far beyond every buffer waits on disk, and is all sent in the end.

use crate::support::*;

scenario!(memory_stays_flat);

const WAVE: u64 = 100;
const BALLAST: u64 = 40_000;

fn memory_stays_flat(rig: &mut Rig) {
    rig.configure("[providers.ios]\nrate = '2000/s'\nconnections = 1\ntimeout = '3s'");
    let stall = Behaviour::rules([Rule::new(Action::Ignore).after(1)]);
    rig.script(Apns, Behaviour { max_streams: Some(30), ..stall });
    let node = rig.serve();
    // A silent push carries its body through the pipeline, and leaves it out of the payload.
    let heavy = |n| Request::order(n).with("content", json!({"silent": true, "body": "BALLAST"}));
    let ballast = "x".repeat(BALLAST as usize);
    let memory_after = |waves: std::ops::Range<u64>| {
        for wave in waves {
            let numbers = wave * WAVE..(wave + 1) * WAVE;
            let body = ndjson(&requests(numbers.clone(), heavy)).replace("BALLAST", &ballast);
            node.call("POST", "/v1/notifications").body(body).reply().expect(202);
            node.await_status("orders", &format!("n{}", numbers.end - 1), Status::Queued);
        }
        node.process.resident_memory()
    };
    // The first 240 MB fill the caches of the state files.
    let (warm, last) = (memory_after(0..60), memory_after(60..90));
    assert!(last < warm + 30 * WAVE * BALLAST / 2, "it grew from {warm} to {last} bytes");

    rig.heal();
    assert_eq!(node.await_settled(90 * WAVE as usize).endings(), "9000 accepted");
    rig.await_accepted(90 * WAVE);
}
