//! An audience past a limit stops the command or the call, however far it would have unpacked.

use std::io::{self, Write};

use flate2::{Compression, write::GzEncoder};

use super::kit::*;
use crate::campaigns::kit::creation;

scenario!(just_past_each on embedded);

type OfSize<'a> = &'a dyn Fn(usize) -> String;

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = GzEncoder::new(Vec::new(), Compression::default());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

/// Whether `campaign create` succeeded under the cap, and its errors.
fn stage(rig: &Rig, node: &Node, name: &str, audience: &[u8]) -> (bool, String) {
    let (input, mut feed) = io::pipe().unwrap();
    let mut command = creation(node, name);
    command.args(["--audience", "-"]).envs([Process::CAPPABLE]).stdin(input);
    let mut process = Process::spawn(&mut command, &rig.folder().join(name));
    // It holds the pipe's other end.
    drop(command);
    process.cap_memory(HEADROOM);
    // A refusal closes the pipe.
    let _ = feed.write_all(audience);
    drop(feed);
    (process.await_exit().success(), process.stderr())
}

fn just_past_each(rig: &mut Rig) {
    let node = serve_capped(rig, HEADROOM);
    let row = format!("u1,{}", token(1));
    let columns = |count: usize| {
        let names: String = (2..count).map(|n| format!(",c{n}")).collect();
        format!("user,apns{names}\n{row}{}\n", ",x".repeat(count - 2))
    };
    let named = |length| format!("user,apns,{}\n{row},x\n", "n".repeat(length));
    let long =
        |length: usize| format!("user,apns,note\n{row},{}\n", "x".repeat(length - row.len() - 1));
    let limits: [(usize, OfSize, &str); 3] = [
        (256, &columns, "256"),
        (128, &named, "limit of 128 bytes"),
        (256 << 10, &long, "limit of 256 KiB"),
    ];
    for (most, audience, cause) in limits {
        let (staged, said) = stage(rig, &node, &format!("in-{most}"), audience(most).as_bytes());
        assert!(staged, "{said}");
        let (staged, said) = stage(rig, &node, "past", audience(most + 1).as_bytes());
        assert!(!staged && said.lines().last().unwrap().contains(cause), "not `{cause}`: {said}");
    }

    // Each unpacks to one row of 4 GiB.
    let endless = gzip(&"x".repeat(MIB)).repeat(4096);
    for (number, start) in
        ["user,apns\n", "user,apns\n\"", "{\"user\": \"", "[{\"user\": \""].iter().enumerate()
    {
        let (staged, said) =
            stage(rig, &node, &format!("packed-{number}"), &[&gzip(start)[..], &endless].concat());
        assert!(!staged && said.contains("256 KiB"), "{start}: {said}");
    }

    let spec = json!({"service": "marketing", "category": "promotion", "content": {"body": "Hi"}});
    let call = node
        .call("PUT", "/v1/campaigns/wide")
        .body(format!("{spec}\n{}", "x".repeat((256 << 10) + 1)));
    assert_refused(call.reply(), 413, "at most 262144 bytes");
    assert_sends_only_what_follows(rig, &node);
}
